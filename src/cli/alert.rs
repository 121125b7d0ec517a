//! `vulnlake alert`

use anyhow::Result;
use clap::Subcommand;

use super::page::Page;
use super::{Context, Exit};
use crate::job::alerts::AlertName;
use crate::job::dependabot::change::{Change, Outcome, change};

const REASONS: [&str; 5] = ["fix_started", "inaccurate", "no_bandwidth", "not_used", "tolerable_risk"];

/// Dismiss or reopen a Dependabot alert on GitHub, and record the answer
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Example:\n  vulnlake alert dismiss 'acme/web#42' --reason not_used --comment 'Only in tests'"
)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Close an alert without a fix
    Dismiss {
        #[arg(value_name = "OWNER/REPO#NUMBER")]
        alert: AlertName,
        /// GitHub requires one
        #[arg(long, value_parser = REASONS, ignore_case = true)]
        reason: String,
        /// At most 280 characters
        #[arg(long, value_name = "TEXT")]
        comment: Option<String>,
    },
    /// Open a dismissed alert again
    Reopen {
        #[arg(value_name = "OWNER/REPO#NUMBER")]
        alert: AlertName,
    },
}

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let (alert, wanted, state) = match args.command {
        Command::Dismiss { alert, reason, comment } => {
            (alert, Change::Dismiss { reason: reason.to_lowercase(), comment }, "dismissed")
        }
        Command::Reopen { alert } => (alert, Change::Reopen, "open"),
    };
    let mut page = Page::default();
    page.line(&match change(&context.lake, &context.config, &alert, &wanted).await? {
        Outcome::Changed => format!("{alert} is now {state}"),
        Outcome::AlreadySo => format!("{alert} was already {state}"),
    });
    page.print()?;
    Ok(Exit::Done)
}

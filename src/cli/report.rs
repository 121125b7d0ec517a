//! `vulnlake report`

use std::path::PathBuf;

use anyhow::{Context as _, Result};

use super::as_of::AsOf;
use super::{Context, Exit, note};
use crate::job::report::{Period, report};
use crate::query::Session;

/// Write a dashboard as one self-contained HTML page
///
/// It shows what to fix first, exposure and SLA breaches by team and over time, what was closed and
/// how fast, coverage, suppressions, the health of syncing, and this week's advisory changes.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  vulnlake report --out payments.html --team payments --period 30d")]
pub struct Args {
    /// The file to write; one that is there is replaced
    #[arg(long, short, value_name = "FILE")]
    out: PathBuf,
    /// The days that the charts and the closed counts cover: a length such as 30d or 6months, a
    /// first day, or FIRST..LAST
    #[arg(long, default_value = "90d")]
    period: Period,
    /// Only this team's repositories and projects; `unowned` is those of none
    #[arg(long)]
    team: Option<String>,
    #[command(flatten)]
    as_of: AsOf,
}

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let pseudonyms = context.config.publish.pseudonyms()?;
    let session = Session::new(&context.lake, args.as_of.snapshot(&context.lake).await?)?;
    let page = report(&session, args.period, args.team.as_deref(), pseudonyms).await?;
    std::fs::write(&args.out, page).with_context(|| {
        format!("cannot write {}; give --out a file in a folder that exists", args.out.display())
    })?;
    note(&format!("Wrote {}, from commit {}", args.out.display(), session.snapshot().number));
    Ok(Exit::Done)
}

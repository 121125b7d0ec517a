//! `vulnlake show`

mod advisory;
mod alert;

use anyhow::Result;

use super::as_of::AsOf;
use super::page::Format;
use super::{Context, Exit};
use crate::query::Session;

/// Show one advisory or alert, with its history
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  vulnlake show CVE-2021-44228\n  vulnlake show acme/web#42")]
pub struct Args {
    /// Any id of an advisory, in any letter case, or an alert as owner/repo#42
    id: String,
    #[arg(long, short, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    as_of: AsOf,
}

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let session = Session::new(&context.lake, args.as_of.snapshot(&context.lake).await?)?;
    match args.id.parse() {
        Ok(name) => alert::show(&session, &name, args.format).await?,
        Err(_) => advisory::show(&session, &args.id, args.format).await?,
    }
    Ok(Exit::Done)
}

//! `vulnlake show`

mod advisory;

use anyhow::Result;

use super::page::Format;
use super::{Context, Exit};

/// Show one advisory, by any of its ids, with its history
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  vulnlake show CVE-2021-44228")]
pub struct Args {
    /// An advisory id, in any letter case
    id: String,
    #[arg(long, short, value_enum, default_value_t)]
    format: Format,
}

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let session = context.session().await?;
    advisory::show(&session, &args.id, args.format).await?;
    Ok(Exit::Done)
}

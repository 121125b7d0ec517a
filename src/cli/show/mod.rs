//! `vulnlake show`

mod advisory;
mod alert;
mod package;

use anyhow::Result;

use super::as_of::AsOf;
use super::page::Format;
use super::{Context, Exit};
use crate::inventory::purl::is_purl;
use crate::query::Session;

/// Show one advisory or alert with its history, or the projects that ship a package
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Examples:\n  vulnlake show CVE-2021-44228\n  vulnlake show acme/web#42\n  vulnlake show pkg:npm/lodash"
)]
pub struct Args {
    /// Any id of an advisory, in any letter case, an alert as owner/repo#42, or a purl
    id: String,
    #[arg(long, short, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    as_of: AsOf,
}

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let session = Session::new(&context.lake, args.as_of.snapshot(&context.lake).await?)?;
    match args.id.parse() {
        _ if is_purl(&args.id) => package::show(&session, &args.id, args.format).await?,
        Ok(name) => alert::show(&session, &name, args.format).await?,
        Err(_) => advisory::show(&session, &args.id, args.format).await?,
    }
    Ok(Exit::Done)
}

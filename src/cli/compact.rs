//! `vulnlake compact`

use anyhow::Result;
use indicatif::HumanBytes;

use super::page::Page;
use super::{Context, Exit};
use crate::job::compact::{Report, Tally, compact};
use crate::text::grouped;

/// Merge small files, delete the files that are no longer needed, and publish
///
/// Run it daily. It is safe beside writers, readers and another `compact`, and changes no answer.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  vulnlake compact --dry-run")]
pub struct Args {
    /// Say what would be done, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Leave published/ as it is
    #[arg(long)]
    no_publish: bool,
}

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let report =
        compact(&context.lake, &context.config.compact, &context.config.retention, args.dry_run).await?;
    page(&report, args.dry_run).print()?;
    if args.no_publish { Ok(Exit::Done) } else { super::publish::tables(context, args.dry_run).await }
}

fn files(tally: Tally) -> String {
    let noun = if tally.files == 1 { "file" } else { "files" };
    format!("{} {noun} ({})", grouped(tally.files), HumanBytes(tally.bytes))
}

fn page(Report { moved, dropped_bodies, expiry }: &Report, is_dry_run: bool) -> Page {
    let mut page = Page::default();
    let (merged, deleted) = if is_dry_run { ("Would merge", "Would delete") } else { ("Merged", "Deleted") };
    page.line(if moved.is_empty() { "Nothing to merge" } else { merged });
    page.rows(moved.iter().map(|(table, (old, new))| {
        [table.clone(), files(*old), if is_dry_run { String::new() } else { format!("into {}", files(*new)) }]
    }));
    if *dropped_bodies > 0 {
        let dropped = if is_dry_run { "Would drop" } else { "Dropped" };
        page.line(&format!(
            "{dropped} the raw bodies of {} old alert observations",
            grouped(*dropped_bodies)
        ));
    }
    page.line(&format!("{deleted} {}; {} in the grace period", files(expiry.deleted), files(expiry.waiting)));
    if expiry.foreign.files > 0 {
        page.line(&format!(
            "Kept {} from before the first commit, which the log does not name",
            files(expiry.foreign)
        ));
    }
    page
}

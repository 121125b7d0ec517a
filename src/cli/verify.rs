//! `vulnlake verify`

use anyhow::Result;

use super::page::{self, Format, Page};
use super::{Context, Exit};
use crate::job::verify::{Proof, Report, verify};
use crate::text::grouped;

/// How many problems are named one by one, except in JSON.
const NAMED: usize = 50;

/// Check the log, every file and hash, and the tables against the evidence
///
/// It needs only read access. Exits 1 if anything is wrong, and says what.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  vulnlake verify --expect \"$(cat hash-of-last-audit.txt)\"")]
pub struct Args {
    /// A hash that `status` once printed. Proves that the history up to it is unchanged
    #[arg(long, value_name = "HASH", value_parser = hash)]
    expect: Option<String>,
    #[arg(long, short, value_enum, default_value_t)]
    format: Format,
}

fn hash(text: &str) -> Result<String, &'static str> {
    let bytes = hex::decode(text.trim()).ok().filter(|bytes| bytes.len() == 32);
    bytes.map(hex::encode).ok_or("give all 64 hex digits of the hash that `vulnlake status` printed")
}

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let report = verify(&context.lake, args.expect.as_deref()).await?;
    match args.format {
        Format::Json => page::print_json(&report)?,
        Format::Text => summary(&report).print()?,
    }
    Ok(if report.problems.is_empty() { Exit::Done } else { Exit::SomethingFailed })
}

fn summary(report: &Report) -> Page {
    let mut page = Page::default();
    let tables = if report.is_compared { ", and the tables against the evidence" } else { "" };
    let (commits, files, bodies) = (grouped(report.commit), grouped(report.files), grouped(report.bodies));
    page.line(&format!("Checked {commits} commits, {files} files, {bodies} raw bodies{tables}"));
    super::reprocess::skipped(&mut page, report.skipped);
    report.notes.iter().for_each(|note| page.line(&format!("note: {note}")));
    report.problems.iter().take(NAMED).for_each(|problem| page.line(&format!("problem: {problem}")));
    if report.problems.len() > NAMED {
        page.line(&format!("{} more problems; --format json lists all", report.problems.len() - NAMED));
    }
    super::reprocess::differences(&mut page, &report.differences);
    match report.proof {
        Some(Proof { commit, rows_through }) if rows_through == commit => page.line(&format!("History up to commit {commit} is unchanged")),
        Some(Proof { commit, rows_through }) => page.line(&format!(
            "The log up to commit {commit} is unchanged, and so are the rows of the first {rows_through} commits. Later rows \
             were merged before a seal under this hash covered them; take the hash just after `vulnlake compact`"
        )),
        None => {}
    }
    if report.problems.is_empty() {
        page.line(&format!("The lake is sound at hash {}", report.hash));
    }
    page
}

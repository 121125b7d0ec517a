//! `vulnlake import`

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::Result;
use indicatif::{HumanBytes, ProgressBar};

use super::page::Page;
use super::{Context, Exit, note};
use crate::input::Input;
use crate::job::import::{Progress, Report, import};
use crate::text::grouped;

/// How many skipped files, and how many records set aside, are named one by one.
const NAMED: usize = 10;

/// Import files, folders or standard input as one commit
///
/// Each file's kind is read from its content: OSV (zip, JSON, NDJSON), NVD 2.0 feeds, API pages and
/// `cve` objects, GitHub's REST advisories, CVE List v5, KEV (JSON, CSV), EPSS, logs of alert
/// observations, saved Dependabot alerts and webhook payloads, and an owners sheet (CSV with
/// the columns `repository` and `team`); plain, gzipped or zipped.
/// Exits 1 if a record had to be set aside; the rest is committed.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  vulnlake import all.zip nvdcve-2.0-2026.json.gz feeds/")]
pub struct Args {
    /// Files and folders, read in this order; `-` is standard input
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    /// GitHub's id of the repository that saved alerts are from, when they do not name it
    #[arg(long, value_name = "ID")]
    repository_id: Option<i64>,
}

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let inputs =
        args.paths.into_iter().map(|path| Input { repository_id: args.repository_id, ..Input::path(path) });
    let progress = Arc::new(Progress::default());
    let bar = ProgressBar::new_spinner();
    let display = tokio::spawn(display(bar.clone(), progress.clone()));
    let report = import(&context.lake, inputs.collect(), progress).await;
    display.abort();
    bar.finish_and_clear();

    let report = report.map_err(|error| error.context("the import failed"))?;
    explain(&report);
    let mut page = Page::default();
    match report.commit {
        Some(commit) => page.line(&format!("Commit {commit}: {}", report.total())),
        None => page.line(&format!("Nothing to commit: {}", report.total())),
    }
    page.print()?;
    Ok(if report.set_aside.is_empty() { Exit::Done } else { Exit::SomethingFailed })
}

/// Draws nothing unless stderr is a terminal.
async fn display(bar: ProgressBar, progress: Arc<Progress>) {
    while !bar.is_hidden() {
        let (records, bytes) =
            (grouped(progress.records.load(Relaxed)), HumanBytes(progress.bytes.load(Relaxed)));
        let doing = if progress.is_read.load(Relaxed) { "computing the tables" } else { "reading" };
        bar.set_message(format!("{records} records, {bytes}: {doing}"));
        bar.tick();
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

fn explain(report: &Report) {
    for file in report.skipped.iter().take(NAMED) {
        note(&format!("skipped {file}"));
    }
    if report.skipped.len() > NAMED {
        note(&format!("skipped {} more files", report.skipped.len() - NAMED));
    }
    report.notes.iter().for_each(|text| note(text));
    for record in report.set_aside.iter().take(NAMED) {
        let what = record.source_id.as_deref().unwrap_or("a record");
        note(&format!("{}: set aside {what}: {}", record.place, record.error));
    }
    if !report.set_aside.is_empty() {
        note(
            "What was set aside is kept as evidence. To list it: vulnlake sql \"select * from parse_error\"",
        );
    }
}

//! `vulnlake reprocess`

use anyhow::Result;

use super::page::{self, Format, Page};
use super::{Context, Exit};
use crate::job::reprocess::{Difference, Options, Report, Scope, reprocess};
use crate::text::grouped;

/// Parse the stored evidence again, and commit what differs
///
/// Run it after an upgrade that fixes a parser, or to rebuild a lost or damaged derived file. It
/// uses no network, and leaves earlier history as it is.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  vulnlake reprocess osv --dry-run")]
pub struct Args {
    /// Parse only this source's evidence [default: all]
    #[arg(value_enum, ignore_case = true)]
    source: Option<Scope>,
    /// Show the differences by field, with examples, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Go on without lost files that hold only history. --as-of then refuses what they covered
    #[arg(long)]
    abandon_history: bool,
    #[arg(long, short, value_enum, default_value_t)]
    format: Format,
}

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let options = Options {
        scope: args.source,
        is_dry_run: args.dry_run,
        may_abandon: args.abandon_history,
        ..Options::default()
    };
    let report = reprocess(&context.lake, options).await?;
    match args.format {
        Format::Json => page::print_json(&report)?,
        Format::Text => summary(&report).print()?,
    }
    Ok(Exit::Done)
}

fn summary(report: &Report) -> Page {
    let mut page = Page::default();
    let outcome = match report.commit {
        _ if !report.has_differences() => "nothing differs".into(),
        Some(commit) => format!("commit {commit} holds the differences"),
        None => "this was a dry run, and nothing was written".to_owned(),
    };
    page.line(&format!("Parsed {} documents again: {outcome}", grouped(report.documents)));
    skipped(&mut page, report.skipped);
    if report.is_fold_discarded {
        page.line("The stored alert tables have to be folded again");
    }
    if report.is_exposure_discarded {
        page.line("The stored rows of exposure are given up; `vulnlake compact` stores them again");
    }
    page.section("Lost or damaged files, taken out", report.repaired.iter().map(|path| [path.clone()]));
    differences(&mut page, &report.differences);
    page.section(
        "New rows in the stored tables",
        report.written.iter().map(|(table, rows)| [table.clone(), grouped(*rows)]),
    );
    page
}

pub fn skipped(page: &mut Page, count: u64) {
    if count > 0 {
        page.line(&format!("Skipped {} observations whose bodies retention dropped", grouped(count)));
    }
}

pub fn differences(page: &mut Page, differences: &[Difference]) {
    for Difference { table, field, count, examples } in differences {
        let rows = examples.iter().map(|example| {
            [
                example.key.clone(),
                example.values.as_ref().map(|(old, new)| format!("{old} -> {new}")).unwrap_or_default(),
            ]
        });
        page.section(&format!("{table} {field}: {}", grouped(*count)), rows);
    }
}

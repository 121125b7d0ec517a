//! `vulnlake scan`

mod sarif;
mod table;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use itertools::Itertools;

use super::{Context, Exit, explain, note, page};
use crate::inventory::document::File;
use crate::inventory::lifecycle::OPEN;
use crate::inventory::purl::is_purl;
use crate::inventory::sbom::Sbom;
use crate::job::findings::Coverage;
use crate::job::inventory::StatementFile;
use crate::job::scan::{Found, SEVERITIES, Scan, Subject, scan};
use crate::lake::row::Rows;
use crate::query::output;
use crate::text::grouped;
use crate::time;

/// How many components are named for each reason, unless all are asked for.
const NAMED: usize = 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    #[default]
    Table,
    Csv,
    Json,
    Ndjson,
    Sarif,
}

/// Match SBOMs against the lake, without writing to it
///
/// Reads CycloneDX (JSON and XML), SPDX 2 JSON, and lists of purls. What could not be checked, and how
/// old the lake's data is, go to standard error. Exits 1 if nothing in a file could be checked.
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Examples:\n  vulnlake scan bom.json --fail-on high --vex vex.json\n  vulnlake scan pkg:npm/lodash@4.17.20"
)]
pub struct Args {
    /// Files or purls; `-` is standard input
    #[arg(required = true, value_name = "SBOM")]
    sboms: Vec<String>,
    #[arg(long, short, value_enum, default_value_t)]
    format: Format,
    /// An OpenVEX or CycloneDX VEX document, or an ignore list; may be repeated
    #[arg(long, visible_alias = "ignore", value_name = "FILE")]
    vex: Vec<PathBuf>,
    /// Exit 3 if an open finding is this severe or worse, is unscored, or is malware
    #[arg(long, value_name = "SEVERITY", ignore_case = true, value_parser = PossibleValuesParser::new(SEVERITIES))]
    fail_on: Option<String>,
    /// Let unscored findings pass --fail-on. Malware never does
    #[arg(long, requires = "fail_on")]
    allow_unscored: bool,
    /// Exit 3 if any component could not be checked
    #[arg(long)]
    fail_on_unchecked: bool,
    /// Exit 3 if the lake's data for a scanned ecosystem is older than this, such as 48h
    #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
    fail_if_older_than: Option<Duration>,
    /// Name every component that could not be checked
    #[arg(long)]
    all_unchecked: bool,
}

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let files = read_statements(&args.vex)?;
    let (subjects, errors): (Vec<_>, Vec<_>) =
        args.sboms.iter().unique().map(|name| read(name)).partition_result();
    let errors = errors.iter().map(explain).collect_vec();
    errors.iter().for_each(|error| note(&format!("error: {error}")));
    if subjects.is_empty() {
        return Ok(Exit::SomethingFailed);
    }
    let scan = scan(&context.lake, &subjects, &files).await?;
    let summary = summary(&scan);
    let objections = args.objections(&scan);
    let unchecked = scan.coverage.iter().filter(|coverage| !coverage.has_checked_any);
    let failures =
        unchecked.map(|coverage| format!("nothing in {} could be checked", coverage.name)).collect_vec();

    match args.format {
        Format::Table => table::print(&scan.findings, subjects.len() > 1),
        Format::Csv => print_rows(scan.findings, output::Format::Csv),
        Format::Json => print_rows(scan.findings, output::Format::Json),
        Format::Ndjson => print_rows(scan.findings, output::Format::Ndjson),
        Format::Sarif => page::print_json(&sarif::log(&scan, &[&errors[..], &failures].concat())),
    }?;
    scan.coverage.iter().for_each(|coverage| note_unchecked(coverage, args.all_unchecked));
    summary.iter().for_each(|line| note(line));
    objections.iter().for_each(|line| note(line));
    failures.iter().for_each(|failure| note(&format!("error: {failure}")));
    Ok(match (errors.is_empty() && failures.is_empty(), objections.is_empty()) {
        (false, _) => Exit::SomethingFailed,
        (true, false) => Exit::Matched,
        (true, true) => Exit::Done,
    })
}

fn read(name: &str) -> Result<Subject> {
    let file = if is_purl(name) {
        File { name: name.into(), bytes: name.into() }
    } else {
        File::read(Path::new(name))?
    };
    Ok(Subject { name: name.into(), sbom: file.parse(Sbom::parse)? })
}

pub(super) fn read_statements(paths: &[PathBuf]) -> Result<Vec<StatementFile>> {
    let files: Vec<_> = paths.iter().map(|path| StatementFile::read(path)).try_collect()?;
    for one in files.iter().filter(|one| one.statements.is_empty()) {
        note(&format!("{} holds no statement, so it suppresses nothing", one.file.name));
    }
    Ok(files)
}

impl Args {
    /// Why the `--fail-...` flags match, if they do.
    fn objections(&self, scan: &Scan) -> Vec<String> {
        let mut objections = Vec::new();
        if let Some(severity) = &self.fail_on {
            let least = SEVERITIES.iter().position(|known| known.eq_ignore_ascii_case(severity));
            let failing = scan.findings.iter().filter(|found| found.status == OPEN).filter(|found| {
                found.is_malware || found.rank().map_or(!self.allow_unscored, |rank| Some(rank) >= least)
            });
            let failing = counted(failing);
            objections
                .extend((!failing.is_empty()).then(|| format!("--fail-on {severity} matched: {failing}")));
        }
        if self.fail_on_unchecked && scan.coverage.iter().any(|coverage| !coverage.unchecked.is_empty()) {
            objections.push("--fail-on-unchecked matched".into());
        }
        if let Some(limit) = self.fail_if_older_than {
            let stale = scan
                .freshness
                .iter()
                .filter(|(_, time)| age(**time) > limit)
                .map(|(name, _)| name)
                .join(", ");
            objections.extend((!stale.is_empty()).then(|| format!("--fail-if-older-than matched: {stale}")));
        }
        objections
    }
}

fn age(time: time::Time) -> Duration {
    (time::now() - time).to_std().unwrap_or_default()
}

fn kind(found: &Found) -> &str {
    if found.is_malware { "malware" } else { found.severity.as_deref().unwrap_or("unscored") }
}

/// `2 critical, 1 unscored`, for findings that are sorted.
fn counted<'a>(findings: impl Iterator<Item = &'a Found>) -> String {
    findings
        .map(kind)
        .dedup_with_count()
        .map(|(count, kind)| format!("{} {kind}", grouped(count as u64)))
        .join(", ")
}

fn summary(scan: &Scan) -> Vec<String> {
    let (open, suppressed): (Vec<_>, Vec<_>) = scan.findings.iter().partition(|found| found.status == OPEN);
    let total: usize = scan.coverage.iter().map(|coverage| coverage.component_count).sum();
    let checked = total - scan.coverage.iter().map(Coverage::unchecked_count).sum::<usize>();
    let kinds = if open.is_empty() { String::new() } else { format!(" ({})", counted(open.iter().copied())) };
    let [checked, total, open, suppressed] =
        [checked, total, open.len(), suppressed.len()].map(|n| grouped(n as u64));
    let counts = format!(
        "Components checked: {checked} of {total}. Findings: {open} open{kinds}, {suppressed} suppressed."
    );
    let ages = scan.freshness.iter().map(|(ecosystem, time)| {
        let age = indicatif::HumanDuration(age(*time));
        format!("The lake's {ecosystem} data is {age} old ({}).", time::show(*time))
    });
    ages.chain([counts]).collect()
}

pub(super) fn note_unchecked(coverage: &Coverage, names_all: bool) {
    for (gap, components) in &coverage.unchecked {
        let named = if names_all { components.len() } else { NAMED };
        let mut text = format!("{}: {} not checked: {gap}", coverage.name, grouped(components.len() as u64));
        text.extend(components.iter().take(named).map(|component| format!("\n  {component}")));
        if components.len() > named {
            text += &format!("\n  and {} more; `scan --all-unchecked` names them", components.len() - named);
        }
        note(&text);
    }
}

fn print_rows(findings: Vec<Found>, format: output::Format) -> Result<()> {
    let batch = Rows::batch(findings)?;
    let mut sink = output::sink(format, batch.schema(), None, page::stdout())?;
    sink.write(&batch)?;
    sink.finish()
}

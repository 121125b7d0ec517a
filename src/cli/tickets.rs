//! `vulnlake tickets`

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use itertools::Itertools;

use super::page::Page;
use super::{Context, Exit, note, tell};
use crate::job::tickets::{self, Action, Options, Report};
use crate::text::{self, grouped};
use crate::ticket::links;
use crate::ticket::tables::System;

const LARGEST_SHEET_MIB: u64 = 256;

/// Bring tickets in Jira or GitHub Issues in line with alerts
///
/// An open alert gets a ticket, which is closed for the true reason when the alert is. It is safe to
/// repeat, to interrupt and to run twice at once. It needs [tickets.jira] in the config, with
/// JIRA_API_TOKEN and for Jira Cloud JIRA_EMAIL, or [tickets.github] with GITHUB_TOKEN.
#[derive(Debug, clap::Args)]
#[command(
    args_conflicts_with_subcommands = true,
    after_help = "Examples:\n  vulnlake tickets --dry-run\n  vulnlake tickets --max-create 200\n  vulnlake tickets import links.csv"
)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// Print the plan. Nothing is sent or stored
    #[arg(long)]
    dry_run: bool,
    /// Create at most this many tickets, worst first
    #[arg(long, value_name = "COUNT", default_value_t = 50)]
    max_create: usize,
    /// Recheck every ticket, not only those that changed. This finds deleted ones, and happens daily anyway
    #[arg(long)]
    full: bool,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Link alerts to the tickets that they already have
    Import {
        /// CSV with the columns `alert` (owner/repo#42) and `ticket` (SEC-12 or owner/repo#12), or their links
        file: PathBuf,
    },
}

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    if let Some(Command::Import { file }) = &args.command {
        return import(context, file).await;
    }
    let options = Options { max_creations: args.max_create, is_full: args.full };
    let reports = if args.dry_run {
        tickets::dry_run(&context.lake, &context.config, options).await?
    } else {
        tickets::run(&context.lake, &context.config, options).await?
    };
    let mut page = Page::default();
    for (system, report) in &reports {
        page.line(&format!("{system}: {}", summary(report, args.dry_run)));
        page.rows(
            report.steps.iter().map(|step| [verb(step.action), step.alert.clone(), step.ticket.clone()]),
        );
        remark(*system, report, args.max_create);
    }
    page.print()?;
    let is_whole = reports.values().all(|report| report.problems.is_empty() && report.objections.is_empty());
    Ok(if is_whole { Exit::Done } else { Exit::SomethingFailed })
}

fn verb(action: Action) -> String {
    match action {
        Action::Create => "create".into(),
        Action::Close(reason) => format!("close as {reason}"),
        Action::Reopen => "reopen".into(),
        Action::Label => "label".into(),
        Action::Check => "check".into(),
    }
}

fn summary(report: &Report, is_plan: bool) -> String {
    let count = |is: &dyn Fn(Action) -> bool| report.steps.iter().filter(|step| is(step.action)).count();
    let tense = |planned, past| if is_plan { planned } else { past };
    let counts = [
        (count(&|action| action == Action::Create), tense("to create", "created")),
        (count(&|action| matches!(action, Action::Close(_))), tense("to close", "closed")),
        (count(&|action| action == Action::Reopen), tense("to reopen", "reopened")),
        (count(&|action| action == Action::Label), tense("to label", "labelled")),
        (count(&|action| action == Action::Check), "to check"),
        (report.adopted, "adopted"),
        (report.waiting, "waiting for a lease to end"),
        (report.over_limit, "over the limit"),
        (report.objections.values().sum(), "not filed"),
        (report.diverged.len(), "diverged"),
        (report.problems.len(), "FAILED"),
    ];
    let told = counts.iter().filter(|(count, _)| *count > 0);
    let text = told.map(|(count, what)| format!("{} {what}", grouped(*count as u64))).join(", ");
    if text.is_empty() { "nothing to change".into() } else { text }
}

fn remark(system: System, report: &Report, limit: usize) {
    let more = "; see the table ticket_outbox";
    tell(system.word(), &report.diverged, more);
    if report.over_limit > 0 {
        let count = grouped(report.over_limit as u64);
        note(&format!(
            "{system}: {count} more need a ticket, but a run creates at most {limit}; --max-create raises that"
        ));
    }
    for (objection, count) in &report.objections {
        note(&format!("error: {system}: {count} not filed: {objection}"));
    }
    tell(&format!("error: {system}"), &report.problems, more);
}

async fn import(context: &Context, file: &Path) -> Result<Exit> {
    let (name, sheet) = (file.display(), text::read_file(file, LARGEST_SHEET_MIB)?);
    let links = links::read(sheet.as_bytes()).with_context(|| name.to_string())?;
    let linked = tickets::link::link(&context.lake, &context.config.tickets, &links).await?;
    tell("replaced, and no longer tracked", &linked.replaced, "");
    tell(&format!("error: {name}"), &linked.set_aside, "");
    let mut page = Page::default();
    page.line(&format!(
        "{} linked, {} unchanged, {} set aside",
        linked.new,
        linked.unchanged,
        linked.set_aside.len()
    ));
    page.print()?;
    Ok(if linked.set_aside.is_empty() { Exit::Done } else { Exit::SomethingFailed })
}

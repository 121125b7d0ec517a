//! An alert and its timeline, laid out for people.

use anyhow::Result;
use itertools::Itertools;
use serde_json::Value;

use crate::cli::page::{self, Format, Page};
use crate::job::alerts::{self, AlertName, Step};
use crate::query::Session;
use crate::time;

/// A longer timeline shows only the steps that changed something, and its last steps.
const STEPS_SHOWN: usize = 50;

/// Each line of facts, and the columns of the projection that make it up.
const FACTS: [(&str, &[&str]); 10] = [
    ("Lifecycle", &["lifecycle", "missing_reason"]),
    ("Severity", &["severity"]),
    ("Advisory", &["ghsa_id", "cve_id"]),
    ("Package", &["ecosystem", "package_name", "manifest_path", "scope"]),
    ("Fixed in", &["fixed_version"]),
    ("Created", &["created_at"]),
    ("Fixed", &["fixed_at"]),
    ("Dismissed", &["dismissed_at", "dismissed_by", "dismissed_reason", "dismissed_comment"]),
    ("Assignees", &["assignees"]),
    ("Link", &["html_url"]),
];

fn words(value: &Value) -> Vec<&str> {
    value
        .as_array()
        .map_or_else(|| value.as_str().into_iter().collect(), |items| items.iter().flat_map(words).collect())
}

pub async fn show(session: &Session, name: &AlertName, format: Format) -> Result<()> {
    let alert = alerts::alert(session, name).await?;
    if format == Format::Json {
        return page::print_json(&alert);
    }
    let text = |columns: &[&str]| {
        columns.iter().filter_map(|name| alert.fields.get(*name)).flat_map(words).join(", ")
    };
    let mut page = Page::default();
    page.line(format!("{}#{}  {}", text(&["repository_name"]), name.number, text(&["summary"])).trim_end());
    page.rows(
        FACTS
            .iter()
            .map(|(label, columns)| [label.to_string(), text(columns)])
            .filter(|[_, text]| !text.is_empty()),
    );

    let first_shown = alert.timeline.len().saturating_sub(STEPS_SHOWN);
    let shown = alert
        .timeline
        .iter()
        .enumerate()
        .filter(|(index, step)| *index >= first_shown || step.lifecycle != step.lifecycle_before);
    let rows: Vec<_> = shown.map(|(_, step)| row(step)).collect();
    let left_out = alert.timeline.len() - rows.len();
    page.section("Timeline, in log order", rows);
    if left_out > 0 {
        page.line(&format!("  {left_out} earlier observations changed nothing; --format json lists them"));
    }
    page.print()
}

fn row(step: &Step) -> [String; 4] {
    let what = step.action_name.as_ref().or(step.github_state.as_ref());
    let effect = match (&step.disposition, &step.lifecycle_before, &step.lifecycle) {
        (Some(disposition), ..) => format!("ignored: {disposition}"),
        _ if step.is_late == Some(true) => "ignored: already withdrawn".into(),
        (_, before, Some(after)) if before.as_ref() != Some(after) => {
            before.iter().chain([after]).join(" → ")
        }
        _ => step.detail.clone().unwrap_or_default(),
    };
    let evidence = [
        Some(format!("commit {}", step.lake_commit)),
        step.delivery_id.as_ref().map(|id| format!("delivery {id:.13}")),
        step.payload_sha256.as_ref().map(|hash| format!("body {hash:.8}")),
    ];
    [
        time::show(step.observed_at),
        [&step.kind].into_iter().chain(what).join(" "),
        effect,
        evidence.iter().flatten().join(", "),
    ]
}

//! An advisory, laid out for people.

use anyhow::{Result, ensure};
use itertools::Itertools;

use crate::advisory::range::Range;
use crate::cli::page::{self, Format, Page};
use crate::job::inventory::show::Finding;
use crate::job::show::{self, Advisory, Affected, Alert, Change};
use crate::query::Session;
use crate::time;

/// Longer lists are cut; `--format json` has them whole.
const VERSIONS_SHOWN: usize = 6;
const ENTRIES_SHOWN: usize = 40;

pub async fn show(session: &Session, id: &str, format: Format) -> Result<()> {
    let advisories = show::advisories(session, id).await?;
    ensure!(!advisories.is_empty(), "the lake has no advisory {id}; `vulnlake status` shows what it holds");
    if format == Format::Json {
        return page::print_json(&advisories);
    }
    let mut page = Page::default();
    if advisories.len() > 1 {
        page.line(&format!("{id} belongs to {} advisories.", advisories.len()));
    }
    for advisory in &advisories {
        if advisories.len() > 1 {
            page.line("");
        }
        lay_out(&mut page, advisory);
    }
    page.print()
}

fn lay_out(page: &mut Page, advisory: &Advisory) {
    let canonical = &advisory.canonical;
    page.line(
        format!("{}  {}", canonical.canonical_id, canonical.summary.as_deref().unwrap_or_default())
            .trim_end(),
    );
    page.rows(facts(advisory).into_iter().filter_map(|(name, value)| Some([name.into(), value?])));
    page.section("Description", advisory.description.iter().map(|text| [text.trim().to_owned()]));
    add_list(page, "Affected", &advisory.affected, affected);
    add_list(page, "Projects", &advisory.findings, finding);
    add_list(page, "Alerts", &advisory.alerts, alert);
    let records = advisory.records.iter().map(|record| {
        let gives = if record.gives.is_empty() {
            String::new()
        } else {
            format!("gives {}", record.gives.join(", "))
        };
        [
            record.source.clone(),
            record.source_id.clone(),
            record.status.clone(),
            time::show(record.modified_at),
            gives,
        ]
    });
    page.section("Records", records);
    page.section("History", advisory.history.iter().map(change));
    let cited = advisory.nvd_history.iter().map(|change| {
        let id = Some(change.change_id.clone());
        [change.created_at.map(time::show), change.event_name.clone(), change.source_identifier.clone(), id]
            .map(Option::unwrap_or_default)
    });
    page.section("NVD's change history", cited);
}

fn add_list<T, const N: usize>(page: &mut Page, heading: &str, items: &[T], row: fn(&T) -> [String; N]) {
    page.section(heading, items.iter().take(ENTRIES_SHOWN).map(row));
    if items.len() > ENTRIES_SHOWN {
        page.line(&format!("  and {} more; --format json lists them", items.len() - ENTRIES_SHOWN));
    }
}

fn finding(finding: &Finding) -> [String; 5] {
    [
        finding.project.clone(),
        finding.purl.clone(),
        finding.status.clone(),
        format!("since {}", time::show(finding.closed_at.unwrap_or(finding.first_seen_at))),
        finding.fixed_version.as_ref().map(|fix| format!("fixed in {fix}")).unwrap_or_default(),
    ]
}

fn alert(alert: &Alert) -> [String; 4] {
    let repository = alert.repository_name.clone().unwrap_or_else(|| alert.repository_id.to_string());
    [
        format!("{repository}#{}", alert.alert_number),
        alert.lifecycle.clone(),
        alert.package_name.clone().unwrap_or_default(),
        alert.manifest_path.clone().unwrap_or_default(),
    ]
}

fn facts(advisory: &Advisory) -> [(&'static str, Option<String>); 9] {
    let Advisory { canonical, records, epss, kev, .. } = advisory;
    let list = |items: &[String]| (!items.is_empty()).then(|| items.join(", "));
    let remarks = [
        (canonical.has_conflict, "; its CVE is rejected, yet a record lives"),
        (canonical.is_malware, "; malware"),
    ];
    let status =
        canonical.status.clone() + &remarks.iter().filter(|(holds, _)| *holds).map(|(_, text)| text).join("");
    let rater = records.iter().find(|record| record.gives.iter().any(|field| field == "severity"));
    let severity = canonical.severity.as_ref().zip(rater).map(|(severity, record)| {
        let score = canonical.cvss_score.map_or("(a label)".into(), |score| format!("{score:.1}"));
        let provider = canonical
            .cvss_provider
            .as_ref()
            .map(|provider| format!(", scored by {provider}"))
            .unwrap_or_default();
        format!("{severity} {score}, from {} {}{provider}", record.source, record.source_id)
    });
    let kev = kev.as_ref().map(|kev| {
        let dates = [("added", kev.date_added), ("due", kev.due_date)];
        let dates = dates.into_iter().filter_map(|(name, date)| Some(format!(", {name} {}", date?))).join("");
        format!(
            "known exploited{dates}{}",
            if kev.is_used_by_ransomware { ", used by ransomware" } else { "" }
        )
    });
    let epss = epss.as_ref().map(|epss| {
        format!(
            "{}{}",
            epss.epss_score,
            epss.score_date.map(|date| format!(" on {date}")).unwrap_or_default()
        )
    });
    [
        ("Status", Some(status)),
        ("Severity", severity.or(Some("not rated".into()))),
        ("Vector", canonical.cvss_vector.clone()),
        ("KEV", kev),
        ("EPSS", epss),
        ("Weaknesses", list(&canonical.cwe_ids)),
        ("Aliases", list(&canonical.aliases)),
        ("Published", canonical.published_at.map(time::show)),
        ("Modified", Some(time::show(canonical.latest_modified_at))),
    ]
}

fn affected(entry: &Affected) -> [String; 4] {
    let ranges: Vec<Range> = serde_json::from_str(&entry.ranges).unwrap_or_default();
    let mut bounds = ranges.iter().map(range).join("; ");
    if bounds.is_empty() {
        let rest = entry.versions.len().saturating_sub(VERSIONS_SHOWN);
        let more = (rest > 0).then(|| format!("and {rest} more"));
        bounds = entry.versions.iter().take(VERSIONS_SHOWN).chain(&more).join(", ");
    }
    let record =
        if entry.is_live { entry.source_id.clone() } else { format!("{} (withdrawn)", entry.source_id) };
    [
        entry.ecosystem.clone().unwrap_or_default(),
        entry.package_name.clone().unwrap_or_default(),
        bounds,
        record,
    ]
}

fn range(range: &Range) -> String {
    let mut text = if &*range.kind == "GIT" {
        "commits".into()
    } else {
        range.constraint.as_deref().unwrap_or_default().to_owned()
    };
    for event in &range.events {
        let signs = [
            (">=", &event.introduced),
            ("<", &event.fixed),
            ("<=", &event.last_affected),
            ("<", &event.limit),
        ];
        for (sign, version) in
            signs.into_iter().filter_map(|(sign, version)| Some((sign, version.as_deref()?)))
        {
            let joint = match (text.as_str(), sign) {
                ("", _) => "",
                ("commits", _) => " ",
                (_, ">=") => "; ",
                _ => ", ",
            };
            let shown = if &*range.kind == "GIT" { version.get(..10).unwrap_or(version) } else { version };
            text += &format!("{joint}{sign} {shown}");
        }
    }
    text + &range.first_patched.as_ref().map(|version| format!(" (patched in {version})")).unwrap_or_default()
}

fn change(change: &Change) -> [String; 4] {
    let cause = (change.cause != "upstream").then(|| format!("by {}", change.cause));
    let details = change.changed_fields.iter().chain(&change.successor_id).chain(&cause).join(", ");
    [
        time::show(change.changed_at),
        format!("commit {}", change.lake_commit),
        change.change_type.clone(),
        details,
    ]
}

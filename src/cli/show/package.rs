//! The tracked projects that ship a package or have an advisory, laid out for people.

use anyhow::Result;
use itertools::Itertools;

use crate::cli::page::{self, Format, Page};
use crate::inventory::lifecycle::OPEN;
use crate::job::inventory::show::{self, Finding, Shipment};
use crate::query::Session;
use crate::text::grouped;
use crate::time;

/// Longer lists are cut; `--format json` has them whole.
const ADVISORIES_SHOWN: usize = 3;
const FINDINGS_SHOWN: usize = 40;

pub async fn show(session: &Session, purl: &str, format: Format) -> Result<()> {
    let shipments = show::shipments(session, purl).await?;
    if format == Format::Json {
        return page::print_json(&shipments);
    }
    let mut page = Page::default();
    let projects = shipments.iter().map(|one| &one.project).dedup().count();
    page.line(&format!("Tracked projects that ship {purl}: {}", grouped(projects as u64)));
    page.rows(shipments.iter().map(|one| [one.project.clone(), one.purl.clone().unwrap_or_default(), standing(one)]));
    page.print()
}

fn standing(shipment: &Shipment) -> String {
    let (open, suppressed): (Vec<_>, Vec<_>) = shipment.findings.iter().partition(|finding| finding.status == OPEN);
    let more = (open.len() > ADVISORIES_SHOWN).then(|| "…".to_owned());
    let ids = open.iter().take(ADVISORIES_SHOWN).map(|finding| &finding.canonical_id).chain(&more).join(", ");
    let parts = [
        (!open.is_empty()).then(|| format!("{} open: {ids}", open.len())),
        (!suppressed.is_empty()).then(|| format!("{} suppressed", suppressed.len())),
        shipment.unchecked_reason.as_ref().map(|reason| format!("not checked: {reason}")),
    ];
    parts.into_iter().flatten().join("; ")
}

/// The section of an advisory's page.
pub fn add_projects(page: &mut Page, findings: &[Finding]) {
    let rows = findings.iter().take(FINDINGS_SHOWN).map(|finding| {
        [
            finding.project.clone(),
            finding.purl.clone(),
            finding.status.clone(),
            format!("since {}", time::show(finding.closed_at.unwrap_or(finding.first_seen_at))),
            finding.fixed_version.as_ref().map(|fix| format!("fixed in {fix}")).unwrap_or_default(),
        ]
    });
    page.section("Projects", rows);
    if findings.len() > FINDINGS_SHOWN {
        page.line(&format!("  and {} more; --format json lists them", findings.len() - FINDINGS_SHOWN));
    }
}

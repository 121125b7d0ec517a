//! The tracked projects that ship a package, laid out for people.

use anyhow::Result;
use itertools::Itertools;

use crate::cli::page::{self, Format, Page};
use crate::inventory::lifecycle::OPEN;
use crate::job::inventory::show::{self, Shipment};
use crate::query::Session;
use crate::text::grouped;

/// Longer lists are cut; `--format json` has them whole.
const ADVISORIES_SHOWN: usize = 3;

pub async fn show(session: &Session, purl: &str, format: Format) -> Result<()> {
    let shipments = show::shipments(session, purl).await?;
    if format == Format::Json {
        return page::print_json(&shipments);
    }
    let mut page = Page::default();
    let projects = shipments.iter().map(|one| &one.project).dedup().count();
    page.line(&format!("Tracked projects that ship {purl}: {}", grouped(projects as u64)));
    page.rows(
        shipments
            .iter()
            .map(|one| [one.project.clone(), one.purl.clone().unwrap_or_default(), standing(one)]),
    );
    page.print()
}

fn standing(shipment: &Shipment) -> String {
    let (open, suppressed): (Vec<_>, Vec<_>) =
        shipment.findings.iter().partition(|finding| finding.status == OPEN);
    let more = (open.len() > ADVISORIES_SHOWN).then(|| "…".to_owned());
    let ids = open.iter().take(ADVISORIES_SHOWN).map(|finding| &finding.canonical_id).chain(&more).join(", ");
    let parts = [
        (!open.is_empty()).then(|| format!("{} open: {ids}", open.len())),
        (!suppressed.is_empty()).then(|| format!("{} suppressed", suppressed.len())),
        shipment.unchecked_reason.as_ref().map(|reason| format!("not checked: {reason}")),
    ];
    parts.into_iter().flatten().join("; ")
}

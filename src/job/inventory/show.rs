//! Which projects ship a package, and which have an advisory.

use anyhow::{Context, Result};
use datafusion::prelude::{Expr, col, lit};
use serde::{Deserialize, Serialize};

use crate::inventory::tables::FINDING;
use crate::inventory::vex::Selector;
use crate::query::{KeySet, Session, output};
use crate::time::Time;

#[derive(Debug, Deserialize, Serialize)]
pub struct Shipment {
    pub project: String,
    pub purl: Option<String>,
    pub ecosystem: Option<String>,
    pub package_name: String,
    pub version: Option<String>,
    pub unchecked_reason: Option<String>,
    /// Those that have not ended.
    #[serde(default)]
    pub findings: Vec<Finding>,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct Finding {
    pub project: String,
    pub purl: String,
    pub canonical_id: String,
    pub status: String,
    pub fixed_version: Option<String>,
    pub first_seen_at: Time,
    pub closed_at: Option<Time>,
}

/// The open ones first.
pub async fn findings_of_advisory(session: &Session, canonical_id: &str) -> Result<Vec<Finding>> {
    findings(session, col("canonical_id").eq(lit(canonical_id))).await
}

async fn findings(session: &Session, condition: Expr) -> Result<Vec<Finding>> {
    if session.snapshot().current_files(&FINDING).next().is_none() {
        return Ok(Vec::new());
    }
    let query =
        "select project, purl, package_name, canonical_id, status, fixed_version, first_seen_at, closed_at
                 from finding order by closed_at is not null, status, project, purl, canonical_id";
    output::deserialize(&session.sql(query).await?.filter(condition)?.collect().await?)
}

/// Every version of the package unless the purl has one. A distro's source package finds its binaries.
pub async fn shipments(session: &Session, purl: &str) -> Result<Vec<Shipment>> {
    let selector = Selector::from_purl(purl);
    let selector =
        selector.with_context(|| format!("{purl} is not a purl such as pkg:npm/lodash@4.17.20"))?;
    let name = selector.name.as_deref().unwrap_or_default();
    let query = "select project, purl, ecosystem, package_name, version, unchecked_reason
                 from inventory_component where package_name = $1 or lookup_name = $1 order by project, purl";
    let mut shipments: Vec<Shipment> = session.rows(query, &[name.into()]).await?;
    shipments.retain(|one| selector.matches(one.ecosystem.as_deref(), name, one.version.as_deref()));
    let names = KeySet::of_bytes(shipments.iter().map(|one| &one.package_name));
    for finding in findings(session, names.holds(col("package_name")).and(col("closed_at").is_null())).await?
    {
        let place = (&finding.project, Some(&finding.purl));
        if let Ok(index) = shipments.binary_search_by(|one| (&one.project, one.purl.as_ref()).cmp(&place)) {
            shipments[index].findings.push(finding);
        }
    }
    Ok(shipments)
}

//! Scanning SBOMs without tracking them. The result says what was not checked as plainly as what was found.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::{Context, Result};
use arrow::array::AsArray;
use arrow::datatypes::Float64Type;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use serde::Deserialize;

use super::findings::{Coverage, ecosystems, matcher};
use super::inventory::StatementFile;
use crate::advisory::id::is_cve;
use crate::advisory::tables::{CANONICAL, EPSS_SCORE};
use crate::inventory::lifecycle::{Hit, OPEN, SUPPRESSED};
use crate::inventory::sbom::Sbom;
use crate::inventory::tables::ComponentRow;
use crate::inventory::vex::{Origin, Rules, Scope};
use crate::lake::{Lake, VERSION};
use crate::query::{KeySet, Lookup, output};
use crate::time::{self, Time};
use crate::{column, row};

/// From the least to the worst.
pub const SEVERITIES: [&str; 5] = ["none", "low", "medium", "high", "critical"];

const FACTS: &[&str] = &[VERSION, "aliases", "summary", "severity", "cvss_score", "is_kev", "is_malware"];

/// An SBOM, with the name that its findings carry as their project.
#[derive(Debug)]
pub struct Subject {
    pub name: String,
    pub sbom: Sbom,
}

row! {
    /// The columns of the `finding` view. Those that only tracking can know are NULL.
    #[derive(Debug)]
    pub struct Found {
        /// The file or purl that was scanned.
        project: String,
        /// The package URL.
        purl: String,
        /// The ecosystem.
        ecosystem: String,
        /// The package.
        package_name: String,
        /// Its version.
        version: String,
        /// The advisory.
        canonical_id: String,
        /// `open` or `suppressed`.
        status: &'static str,
        /// The advisory's severity.
        severity: Option<String>,
        /// The nearest fix.
        fixed_version: Option<String>,
        /// The advisory's CVSS score.
        cvss_score: Option<f64>,
        /// Whether KEV lists it.
        is_kev: bool,
        /// Its EPSS score.
        epss_score: Option<f64>,
        /// Whether the package is malicious.
        is_malware: bool,
        /// The advisory's title.
        summary: Option<String>,
        /// Its other ids.
        aliases: Vec<String>,
        /// The records that match.
        source_ids: Vec<String>,
        /// Who suppresses it.
        suppressed_by: Option<String>,
        /// Why.
        suppressed_reason: Option<String>,
        /// Until when.
        suppressed_until: Option<Time>,
        /// NULL.
        finding_id: Option<String>,
        /// NULL.
        first_seen_at: Option<Time>,
        /// NULL.
        opened_at: Option<Time>,
        /// NULL.
        closed_at: Option<Time>,
        /// NULL.
        closed_reason: Option<String>,
    }
}

impl Found {
    /// The place of its severity in [`SEVERITIES`]. None if it is unscored.
    pub fn rank(&self) -> Option<usize> {
        SEVERITIES.iter().position(|severity| Some(*severity) == self.severity.as_deref())
    }
}

#[derive(Debug)]
pub struct Scan {
    /// The worst first, and the suppressed last.
    pub findings: Vec<Found>,
    pub coverage: Vec<Coverage>,
    /// Up to when the lake knows each ecosystem that was checked.
    pub freshness: BTreeMap<String, Time>,
}

#[derive(Deserialize)]
struct Facts {
    version: i64,
    aliases: Vec<String>,
    summary: Option<String>,
    severity: Option<String>,
    cvss_score: Option<f64>,
    is_kev: bool,
    is_malware: bool,
}

pub async fn scan(lake: &Lake, subjects: &[Subject], files: &[StatementFile]) -> Result<Scan> {
    let lookup = &Lookup::new(lake, lake.snapshot().await?);
    let rows = subjects.iter().map(|Subject { name, sbom }| {
        sbom.components.iter().map(|component| ComponentRow::new(0, name, component)).collect_vec()
    });
    let rows = rows.collect_vec();
    let matches = matcher::find(lookup, rows.iter().flatten().filter_map(ComponentRow::release)).await?;
    let hits = matches.values().flat_map(|matches| &matches.hits).collect_vec();
    let (facts, epss) = tokio::try_join!(facts(lookup, &hits), epss_scores(lookup, &hits))?;

    let now = time::now();
    let rules = subjects.iter().flat_map(|Subject { name, sbom }| {
        let statements = [&sbom.statements].into_iter().chain(files.iter().map(|file| &file.statements));
        let origins = statements.map(|statements| Origin {
            statements,
            file_name: None,
            received_at: now,
            added_by: None,
        });
        Scope::new(name, sbom).rules(0, origins)
    });
    let rules = rules.collect_vec();
    let ids = hits.iter().filter(|_| !rules.is_empty()).filter_map(|hit| {
        let ids = facts.get(&hit.advisory)?.aliases.iter().chain([&hit.canonical_id]);
        Some((hit.advisory, ids.map(|id| id.to_uppercase()).collect_vec()))
    });
    let (ids, rules): (HashMap<_, _>, _) = (ids.collect(), Rules::new(&rules));

    let mut findings = Vec::new();
    for component in rows.iter().flatten() {
        for hit in component
            .release()
            .and_then(|release| matches.get(&release))
            .into_iter()
            .flat_map(|all| &all.hits)
        {
            let facts =
                facts.get(&hit.advisory).with_context(|| format!("the lake lacks {}", hit.canonical_id))?;
            let suppression = ids.get(&hit.advisory).and_then(|ids| rules.suppression(component, ids, now));
            findings.push(Found {
                project: component.project.into(),
                purl: component.purl.unwrap_or_default().into(),
                ecosystem: component.ecosystem.unwrap_or_default().into(),
                package_name: component.package_name.into(),
                version: component.package_version.unwrap_or_default().into(),
                canonical_id: hit.canonical_id.clone(),
                status: if suppression.is_some() { SUPPRESSED } else { OPEN },
                severity: facts.severity.clone(),
                fixed_version: hit.fixed_version.clone(),
                cvss_score: facts.cvss_score,
                is_kev: facts.is_kev,
                epss_score: epss.get(&hit.canonical_id).copied(),
                is_malware: facts.is_malware,
                summary: facts.summary.clone(),
                aliases: facts.aliases.clone(),
                source_ids: hit.source_ids.clone(),
                suppressed_by: suppression.and_then(|suppression| suppression.by).map(Into::into),
                suppressed_reason: suppression.map(|suppression| suppression.reason.into()),
                suppressed_until: suppression.and_then(|suppression| suppression.until),
                finding_id: None,
                first_seen_at: None,
                opened_at: None,
                closed_at: None,
                closed_reason: None,
            });
        }
    }
    // The bits of a number that is not negative rise with it.
    findings.sort_by_cached_key(|found| {
        let scores = [found.cvss_score, found.epss_score].map(|score| score.map(f64::to_bits));
        Reverse((found.status == OPEN, found.is_malware, found.rank(), found.is_kev, scores))
    });

    let coverage = subjects.iter().zip(&rows).map(|(subject, rows)| {
        let matches = |index: usize| matches.get(&rows[index].release()?);
        Coverage::new(&subject.name, &subject.sbom.components, lookup.snapshot(), matches)
    });
    let coverage = coverage.collect();
    let checked: HashSet<&str> = matches.keys().map(|release| release.ecosystem).collect();
    Ok(Scan { findings, coverage, freshness: ecosystems::freshness(lake, lookup.snapshot(), checked).await? })
}

async fn facts(lookup: &Lookup, hits: &[&Hit]) -> Result<HashMap<i64, Facts>> {
    let versions = KeySet::of_ints(hits.iter().map(|hit| hit.advisory));
    let facts: Vec<Facts> = output::deserialize(&lookup.read(&CANONICAL, FACTS, VERSION, versions).await?)?;
    Ok(facts.into_iter().map(|facts| (facts.version, facts)).collect())
}

async fn epss_scores(lookup: &Lookup, hits: &[&Hit]) -> Result<HashMap<String, f64>> {
    let cves = KeySet::of_bytes(hits.iter().map(|hit| &hit.canonical_id).filter(|id| is_cve(id)));
    let mut scores = HashMap::default();
    for batch in lookup.read(&EPSS_SCORE, &["cve_id", "epss_score"], "cve_id", cves).await? {
        let values = batch["epss_score"].as_primitive::<Float64Type>();
        let rows = column::texts(&batch, "cve_id")?.iter().zip(values);
        scores.extend(rows.filter_map(|(cve, score)| Some((cve?.to_owned(), score?))));
    }
    Ok(scores)
}

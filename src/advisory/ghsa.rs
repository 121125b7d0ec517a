//! A global advisory as GitHub's REST API gives it.

use anyhow::Result;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::Parsed;
use super::package::osv_ecosystem;
use super::range::Range;
use super::tables::{Affected, Link, Rating, Record};
use crate::json::{Text, free_form, items, optional_time, required_time};

#[derive(Deserialize)]
struct Advisory<'a> {
    #[serde(borrow)]
    ghsa_id: Text<'a>,
    cve_id: Option<Text<'a>>,
    #[serde(rename = "type")]
    kind: Option<Text<'a>>,
    summary: Option<Text<'a>>,
    description: Option<Text<'a>>,
    severity: Option<Text<'a>>,
    identifiers: Option<Vec<Identifier<'a>>>,
    references: Option<Vec<Text<'a>>>,
    published_at: Option<Text<'a>>,
    updated_at: Option<Text<'a>>,
    withdrawn_at: Option<Text<'a>>,
    cwes: Option<Vec<Cwe<'a>>>,
    cvss: Option<Cvss<'a>>,
    cvss_severities: Option<Severities<'a>>,
    vulnerabilities: Option<Vec<Vulnerability<'a>>>,
}

#[derive(Deserialize)]
struct Identifier<'a> {
    #[serde(borrow)]
    value: Option<Text<'a>>,
}

#[derive(Deserialize)]
struct Cwe<'a> {
    #[serde(borrow)]
    cwe_id: Option<Text<'a>>,
}

#[derive(Default, Deserialize)]
struct Severities<'a> {
    #[serde(borrow)]
    cvss_v3: Option<Cvss<'a>>,
    cvss_v4: Option<Cvss<'a>>,
}

#[derive(Deserialize)]
struct Cvss<'a> {
    #[serde(borrow)]
    vector_string: Option<Text<'a>>,
    score: Option<f64>,
}

#[derive(Deserialize)]
struct Vulnerability<'a> {
    #[serde(borrow)]
    package: Option<Package<'a>>,
    vulnerable_version_range: Option<Text<'a>>,
    first_patched_version: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
struct Package<'a> {
    #[serde(borrow)]
    ecosystem: Option<Text<'a>>,
    name: Option<Text<'a>>,
}

impl<'a> Cvss<'a> {
    /// GitHub writes a score of 0 for "not scored", so only the vector says that there is one.
    fn rating(self) -> Option<Rating<'a>> {
        Rating::of_vector(self.vector_string?, self.score.filter(|score| *score > 0.0), None)
    }
}

pub(super) fn parse(text: &str) -> Result<Parsed<'_>> {
    let advisory: Advisory = serde_json::from_str(text)?;
    let withdrawn_at = optional_time("withdrawn_at", advisory.withdrawn_at.as_ref())?;
    let scores = advisory.cvss_severities.unwrap_or_default();
    let v3 = scores.cvss_v3.and_then(Cvss::rating).or_else(|| advisory.cvss?.rating());
    let label = advisory.severity.and_then(|label| Rating::of_label(&label));
    let identifiers = items(advisory.identifiers).filter_map(|identifier| identifier.value);
    let record = Record {
        source_id: advisory.ghsa_id,
        status: if withdrawn_at.is_some() { "withdrawn" } else { "active" },
        published_at: optional_time("published_at", advisory.published_at.as_ref())?,
        modified_at: required_time("updated_at", advisory.updated_at.as_ref())?,
        withdrawn_at,
        summary: advisory.summary,
        description: advisory.description,
        is_malware: advisory.kind.as_deref() == Some("malware"),
        github_type: advisory.kind,
        aliases: identifiers.chain(advisory.cve_id).collect(),
        cwe_ids: items(advisory.cwes).filter_map(|cwe| cwe.cwe_id).collect(),
        ratings: [v3, scores.cvss_v4.and_then(Cvss::rating), label].into_iter().flatten().collect(),
        links: items(advisory.references).map(|url| Link { url, tags: None }).collect(),
        ..Record::default()
    };
    let mut parsed = Parsed { record, affected: Vec::new() };
    for entry in items(advisory.vulnerabilities) {
        let Package { ecosystem, name } = entry.package.unwrap_or_default();
        let range = entry.vulnerable_version_range.map(|constraint| Range {
            kind: "GITHUB".into(),
            constraint: Some(constraint),
            first_patched: free_form(entry.first_patched_version),
            ..Range::default()
        });
        let ecosystem = ecosystem.map(|name| osv_ecosystem(&name).to_owned().into());
        parsed
            .affects(Affected { ecosystem, package_name: name, ..Affected::default() }, range.as_slice())?;
    }
    Ok(parsed)
}

//! The `cve` object of NVD's API 2.0 and feeds.

use anyhow::Result;
use serde::Deserialize;

use super::Parsed;
use super::record::{english, joined_tags};
use super::tables::{Cpe, Link, Rating, Record};
use crate::json::{Text, items, optional_time, required_time};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Cve<'a> {
    #[serde(borrow)]
    id: Text<'a>,
    published: Option<Text<'a>>,
    last_modified: Option<Text<'a>>,
    vuln_status: Option<Text<'a>>,
    cve_tags: Option<Vec<Tags<'a>>>,
    descriptions: Option<Vec<Description<'a>>>,
    metrics: Option<Metrics<'a>>,
    weaknesses: Option<Vec<Weakness<'a>>>,
    configurations: Option<Vec<Configuration<'a>>>,
    references: Option<Vec<Reference<'a>>>,
}

#[derive(Deserialize)]
struct Tags<'a> {
    #[serde(borrow)]
    tags: Option<Vec<Text<'a>>>,
}

/// The CVE List has the same shape for these three.
#[derive(Deserialize)]
pub(super) struct Description<'a> {
    #[serde(borrow)]
    pub lang: Option<Text<'a>>,
    pub value: Option<Text<'a>>,
}

#[derive(Deserialize)]
pub(super) struct Reference<'a> {
    #[serde(borrow)]
    url: Option<Text<'a>>,
    tags: Option<Vec<Text<'a>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct CvssData<'a> {
    #[serde(borrow)]
    vector_string: Option<Text<'a>>,
    base_score: Option<f64>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metrics<'a> {
    #[serde(borrow)]
    cvss_metric_v2: Option<Vec<Metric<'a>>>,
    cvss_metric_v30: Option<Vec<Metric<'a>>>,
    cvss_metric_v31: Option<Vec<Metric<'a>>>,
    cvss_metric_v40: Option<Vec<Metric<'a>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metric<'a> {
    #[serde(borrow)]
    source: Option<Text<'a>>,
    cvss_data: Option<CvssData<'a>>,
}

#[derive(Deserialize)]
struct Weakness<'a> {
    #[serde(borrow)]
    description: Option<Vec<Description<'a>>>,
}

#[derive(Deserialize)]
struct Configuration<'a> {
    #[serde(borrow)]
    nodes: Option<Vec<Node<'a>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Node<'a> {
    #[serde(borrow)]
    cpe_match: Option<Vec<CpeMatch<'a>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CpeMatch<'a> {
    #[serde(borrow)]
    criteria: Option<Text<'a>>,
    vulnerable: Option<bool>,
    version_start_including: Option<Text<'a>>,
    version_start_excluding: Option<Text<'a>>,
    version_end_including: Option<Text<'a>>,
    version_end_excluding: Option<Text<'a>>,
}

impl<'a> Reference<'a> {
    pub fn link(self) -> Option<Link<'a>> {
        Some(Link { url: self.url?, tags: joined_tags(self.tags) })
    }
}

impl<'a> CvssData<'a> {
    pub fn rating(self, version: &'static str, provider: Option<Text<'a>>) -> Option<Rating<'a>> {
        Rating::of_version(version, self.vector_string, self.base_score, provider)
    }
}

impl<'a> CpeMatch<'a> {
    fn cpe(self) -> Option<Cpe<'a>> {
        Some(Cpe {
            criteria: self.criteria?,
            is_vulnerable: self.vulnerable.unwrap_or(true),
            version_start_including: self.version_start_including,
            version_start_excluding: self.version_start_excluding,
            version_end_including: self.version_end_including,
            version_end_excluding: self.version_end_excluding,
        })
    }
}

pub(super) fn parse(text: &str) -> Result<Parsed<'_>> {
    let cve: Cve = serde_json::from_str(text)?;
    let is_disputed = items(cve.cve_tags).flat_map(|tags| items(tags.tags)).any(|tag| &*tag == "disputed");
    let status = match cve.vuln_status.as_deref() {
        Some("Rejected") => "rejected",
        _ if is_disputed => "disputed",
        _ => "active",
    };
    let metrics = cve.metrics.unwrap_or_default();
    let metrics = [
        ("2.0", metrics.cvss_metric_v2),
        ("3.0", metrics.cvss_metric_v30),
        ("3.1", metrics.cvss_metric_v31),
        ("4.0", metrics.cvss_metric_v40),
    ];
    let ratings = metrics.into_iter().flat_map(|(version, metrics)| {
        items(metrics).filter_map(move |metric| metric.cvss_data?.rating(version, metric.source))
    });
    let weaknesses = items(cve.weaknesses).flat_map(|weakness| items(weakness.description));
    let nodes = items(cve.configurations).flat_map(|configuration| items(configuration.nodes));
    let record = Record {
        source_id: cve.id,
        status,
        published_at: optional_time("published", cve.published.as_ref())?,
        modified_at: required_time("lastModified", cve.last_modified.as_ref())?,
        description: english(items(cve.descriptions).map(|text| (text.lang, text.value))),
        cwe_ids: weaknesses.filter_map(|weakness| weakness.value).collect(),
        ratings: ratings.collect(),
        links: items(cve.references).filter_map(Reference::link).collect(),
        cpes: nodes.flat_map(|node| items(node.cpe_match)).filter_map(CpeMatch::cpe).collect(),
        ..Record::default()
    };
    Ok(Parsed { record, affected: Vec::new() })
}

//! A CVE record in the v5 format of the CVE List.
//!
//! Its `affected` is free text by vendor and product, so only the CPEs in it are read.

use anyhow::Result;
use serde::Deserialize;

use super::Parsed;
use super::nvd::{CvssData, Description, Reference};
use super::record::english;
use super::tables::{Cpe, Rating, Record};
use crate::json::{Text, items, optional_time};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CveRecord<'a> {
    #[serde(borrow)]
    cve_metadata: Metadata<'a>,
    containers: Option<Containers<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata<'a> {
    #[serde(borrow)]
    cve_id: Text<'a>,
    state: Option<Text<'a>>,
    date_reserved: Option<Text<'a>>,
    date_published: Option<Text<'a>>,
    date_updated: Option<Text<'a>>,
    date_rejected: Option<Text<'a>>,
}

#[derive(Default, Deserialize)]
struct Containers<'a> {
    #[serde(borrow)]
    cna: Option<Container<'a>>,
    adp: Option<Vec<Container<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Container<'a> {
    #[serde(borrow)]
    provider_metadata: Option<Provider<'a>>,
    title: Option<Text<'a>>,
    descriptions: Option<Vec<Description<'a>>>,
    rejected_reasons: Option<Vec<Description<'a>>>,
    replaced_by: Option<Vec<Text<'a>>>,
    tags: Option<Vec<Text<'a>>>,
    problem_types: Option<Vec<ProblemType<'a>>>,
    metrics: Option<Vec<Metric<'a>>>,
    references: Option<Vec<Reference<'a>>>,
    affected: Option<Vec<Product<'a>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Provider<'a> {
    #[serde(borrow)]
    short_name: Option<Text<'a>>,
}

#[derive(Deserialize)]
struct ProblemType<'a> {
    #[serde(borrow)]
    descriptions: Option<Vec<Problem<'a>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Problem<'a> {
    #[serde(borrow)]
    cwe_id: Option<Text<'a>>,
}

#[derive(Deserialize)]
struct Metric<'a> {
    #[serde(borrow, rename = "cvssV2_0")]
    v2: Option<CvssData<'a>>,
    #[serde(rename = "cvssV3_0")]
    v30: Option<CvssData<'a>>,
    #[serde(rename = "cvssV3_1")]
    v31: Option<CvssData<'a>>,
    #[serde(rename = "cvssV4_0")]
    v40: Option<CvssData<'a>>,
}

#[derive(Deserialize)]
struct Product<'a> {
    #[serde(borrow)]
    cpes: Option<Vec<Text<'a>>>,
}

impl<'a> Metric<'a> {
    fn ratings(self, provider: Option<Text<'a>>) -> impl Iterator<Item = Rating<'a>> {
        let scores = [("2.0", self.v2), ("3.0", self.v30), ("3.1", self.v31), ("4.0", self.v40)];
        scores.into_iter().filter_map(move |(version, score)| score?.rating(version, provider.clone()))
    }
}

pub(super) fn parse(text: &str) -> Result<Parsed<'_>> {
    let CveRecord { cve_metadata: metadata, containers } = serde_json::from_str(text)?;
    let Containers { cna, adp } = containers.unwrap_or_default();
    let mut cna = cna.unwrap_or_default();
    let published_at = optional_time("datePublished", metadata.date_published.as_ref())?;
    let rejected_at = optional_time("dateRejected", metadata.date_rejected.as_ref())?;
    let reserved_at = optional_time("dateReserved", metadata.date_reserved.as_ref())?;
    let updated_at = optional_time("dateUpdated", metadata.date_updated.as_ref())?;
    let is_rejected = metadata.state.as_deref() == Some("REJECTED");
    let texts = items(cna.descriptions.take().or(cna.rejected_reasons.take()));
    let mut record = Record {
        source_id: metadata.cve_id,
        status: if is_rejected { "rejected" } else { "active" },
        published_at,
        modified_at: updated_at.or(published_at.max(rejected_at)).or(reserved_at).unwrap_or_default(),
        withdrawn_at: rejected_at.filter(|_| is_rejected),
        summary: cna.title.take(),
        description: english(texts.map(|text| (text.lang, text.value))),
        related: cna.replaced_by.take().unwrap_or_default(),
        ..Record::default()
    };
    for container in [cna].into_iter().chain(items(adp)) {
        if !is_rejected && items(container.tags).any(|tag| &*tag == "disputed") {
            record.status = "disputed";
        }
        let provider = container.provider_metadata.and_then(|provider| provider.short_name);
        record.ratings.extend(items(container.metrics).flat_map(|metric| metric.ratings(provider.clone())));
        let problems = items(container.problem_types).flat_map(|kind| items(kind.descriptions));
        record.cwe_ids.extend(problems.filter_map(|problem| problem.cwe_id));
        record.links.extend(items(container.references).filter_map(Reference::link));
        let cpes = items(container.affected).flat_map(|product| items(product.cpes));
        record.cpes.extend(cpes.map(|criteria| Cpe { criteria, is_vulnerable: true, ..Cpe::default() }));
    }
    Ok(Parsed { record, affected: Vec::new() })
}

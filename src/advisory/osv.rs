//! The OSV format, as the OSV bucket and the home databases publish it.

use anyhow::Result;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::Parsed;
use super::range::{Event, Range};
use super::tables::{Affected, Link, Rating, Record};
use crate::json::{Lines, Text, free_form, items, optional_time, required_time};

#[derive(Deserialize)]
struct Osv<'a> {
    #[serde(borrow)]
    id: Text<'a>,
    modified: Option<Text<'a>>,
    published: Option<Text<'a>>,
    withdrawn: Option<Text<'a>>,
    summary: Option<Text<'a>>,
    details: Option<Text<'a>>,
    aliases: Option<Vec<Text<'a>>>,
    upstream: Option<Vec<Text<'a>>>,
    related: Option<Vec<Text<'a>>>,
    severity: Option<Vec<Severity<'a>>>,
    affected: Option<Vec<Entry<'a>>>,
    references: Option<Vec<Reference<'a>>>,
    database_specific: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Severity<'a> {
    #[serde(borrow)]
    score: Option<Text<'a>>,
}

#[derive(Deserialize)]
struct Reference<'a> {
    #[serde(borrow, rename = "type")]
    kind: Option<Text<'a>>,
    url: Option<Text<'a>>,
}

#[derive(Deserialize)]
struct Entry<'a> {
    #[serde(borrow)]
    package: Option<Package<'a>>,
    severity: Option<Vec<Severity<'a>>>,
    ranges: Option<Vec<OsvRange<'a>>>,
    versions: Option<Lines>,
    database_specific: Option<&'a RawValue>,
    ecosystem_specific: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
struct Package<'a> {
    #[serde(borrow)]
    ecosystem: Option<Text<'a>>,
    name: Option<Text<'a>>,
    purl: Option<Text<'a>>,
}

#[derive(Deserialize)]
struct OsvRange<'a> {
    #[serde(borrow, rename = "type")]
    kind: Option<Text<'a>>,
    repo: Option<Text<'a>>,
    events: Option<Vec<Event<'a>>>,
}

/// The fields that databases are known to put in `database_specific` or `ecosystem_specific`.
#[derive(Default, Deserialize)]
struct Specific<'a> {
    #[serde(borrow)]
    severity: Option<&'a RawValue>,
    cwe_ids: Option<&'a RawValue>,
    informational: Option<&'a RawValue>,
    last_known_affected_version_range: Option<&'a RawValue>,
}

impl<'a> Specific<'a> {
    fn label(&self) -> Option<Rating<'a>> {
        Rating::of_label(&free_form::<Text>(self.severity)?)
    }
}

/// `score` holds a vector, or Ubuntu's word.
fn ratings(severities: Option<Vec<Severity<'_>>>) -> impl Iterator<Item = Rating<'_>> {
    let scores = items(severities).filter_map(|severity| severity.score);
    scores.filter_map(|score| {
        if score.contains(':') { Rating::of_vector(score, None, None) } else { Rating::of_label(&score) }
    })
}

pub(super) fn parse(text: &str) -> Result<Parsed<'_>> {
    let osv: Osv = serde_json::from_str(text)?;
    let specific: Specific = free_form(osv.database_specific).unwrap_or_default();
    let withdrawn_at = optional_time("withdrawn", osv.withdrawn.as_ref())?;
    let links = items(osv.references)
        .filter_map(|reference| Some(Link { url: reference.url?, tags: reference.kind }));
    let record = Record {
        status: if withdrawn_at.is_some() { "withdrawn" } else { "active" },
        published_at: optional_time("published", osv.published.as_ref())?,
        modified_at: required_time("modified", osv.modified.as_ref())?,
        withdrawn_at,
        summary: osv.summary,
        description: osv.details,
        is_malware: osv.id.starts_with("MAL-"),
        source_id: osv.id,
        aliases: osv.aliases.unwrap_or_default(),
        upstream: osv.upstream.unwrap_or_default(),
        related: osv.related.unwrap_or_default(),
        cwe_ids: free_form(specific.cwe_ids).unwrap_or_default(),
        ratings: ratings(osv.severity).chain(specific.label()).collect(),
        links: links.collect(),
        ..Record::default()
    };
    let mut parsed = Parsed { record, affected: Vec::new() };
    items(osv.affected).try_for_each(|entry| add_entry(&mut parsed, entry))?;
    Ok(parsed)
}

fn add_entry<'a>(parsed: &mut Parsed<'a>, entry: Entry<'a>) -> Result<()> {
    let specific: Specific = free_form(entry.database_specific).unwrap_or_default();
    let ecosystem_label =
        free_form::<Specific>(entry.ecosystem_specific).and_then(|specific| specific.label());
    let record = &mut parsed.record;
    for rating in ratings(entry.severity).chain(ecosystem_label) {
        // Entries mostly repeat one rating. Looking back a little keeps this linear.
        if !record.ratings.iter().rev().take(16).any(|known| *known == rating) {
            record.ratings.push(rating);
        }
    }
    record.informational = record.informational.take().max(free_form(specific.informational));

    let last_known = free_form::<Text>(specific.last_known_affected_version_range);
    let ranges = items(entry.ranges).map(|range| Range {
        kind: range.kind.unwrap_or_default(),
        repo: range.repo,
        events: range.events.unwrap_or_default(),
        last_known_affected: last_known.clone(),
        ..Range::default()
    });
    let ranges: Vec<Range> = ranges.collect();
    let Package { ecosystem, name, purl } = entry.package.unwrap_or_default();
    let versions = entry.versions.unwrap_or_default().0;
    parsed.affects(Affected { ecosystem, package_name: name, purl, versions, ..Affected::default() }, &ranges)
}

//! What every parser produces, and the tidying that they all share.

use anyhow::{Result, ensure};
use chrono::Datelike;

use super::package::{base_ecosystem, normal_name};
use super::range::Range;
use super::tables::{Affected, Cpe, Record};
use super::{Source, id};
use crate::digest::{fingerprint, unordered, unordered_lines};
use crate::json::Text;

/// Raise this when a parser or a step in `queries/` would give other rows for the same evidence.
pub const PARSER_VERSION: i64 = 1;

/// One revision as rows. The caller numbers them and says where the bytes came from.
#[derive(Debug, Default)]
pub struct Parsed<'a> {
    pub record: Record<'a>,
    pub affected: Vec<Affected<'a>>,
}

/// What the entries of one package share in every release and spelling.
pub fn package_key(ecosystem: &str, name: &str) -> i64 {
    fingerprint([base_ecosystem(ecosystem), &normal_name(ecosystem, name)])
}

fn or_empty<'a>(text: &'a Option<Text>) -> &'a str {
    text.as_deref().unwrap_or_default()
}

impl<'a> Parsed<'a> {
    /// Adds a package entry, whose `ranges` column is filled in here.
    pub(super) fn affects(&mut self, mut entry: Affected<'a>, ranges: &[Range]) -> Result<()> {
        let package = entry.ecosystem.as_deref().zip(entry.package_name.as_deref());
        entry.package_key = package.map(|(ecosystem, name)| package_key(ecosystem, name));
        entry.ranges = serde_json::to_string(ranges)?;

        let ranges = unordered(ranges.iter().map(range_print));
        let versions = unordered_lines(&entry.versions);
        let package = fingerprint([or_empty(&entry.ecosystem), or_empty(&entry.package_name)]);
        // Multiplying ties the versions to their package; a plain sum would miss two entries swapping them.
        let print = (package | 1).wrapping_mul(unordered([1, ranges, versions]));
        self.record.affected_print = unordered([self.record.affected_print, print]);
        self.affected.push(entry);
        Ok(())
    }

    pub(super) fn finish(mut self, source: Source) -> Result<Self> {
        let record = &mut self.record;
        record.source = source.name();
        record.parser_version = PARSER_VERSION;
        record.source_id = id::trimmed(std::mem::take(&mut record.source_id));
        ensure!(id::is_usable(&record.source_id), "the id is empty or longer than {} bytes", id::MAX_LENGTH);

        for ids in [&mut record.aliases, &mut record.upstream, &mut record.related] {
            ids.iter_mut().for_each(|other| *other = id::trimmed(std::mem::take(other)));
            ids.retain(|other| id::is_usable(other) && *other != record.source_id);
            ids.sort_unstable();
            ids.dedup();
        }
        record
            .cwe_ids
            .retain(|cwe| cwe.strip_prefix("CWE-").is_some_and(|number| number.parse::<u32>().is_ok()));
        record.cwe_ids.sort_unstable();
        record.cwe_ids.dedup();
        record.ratings.dedup();
        record.summary.take_if(|text| text.trim().is_empty());
        record.description.take_if(|text| text.trim().is_empty());
        // Go writes its zero time, in the year 1, for a date that it does not know.
        record.published_at.take_if(|time| time.year() <= 1);

        // Only a field's old and new values are ever compared, so 32 bits tell them apart.
        let half = |print: i64| (print.cast_unsigned() >> 32).cast_signed();
        record.description_print = record.description.as_deref().map(|text| half(fingerprint([text])));
        record.links_print = half(unordered(record.links.iter().map(|link| fingerprint([&*link.url]))));
        record.cpes_print = half(unordered(record.cpes.iter().map(cpe_print)));
        record.affected_print = half(record.affected_print);
        let is_live = matches!(record.status, "active" | "disputed");
        self.affected.iter_mut().for_each(|entry| entry.is_live = is_live);
        Ok(self)
    }
}

fn range_print(range: &Range) -> i64 {
    let events = range.events.iter().flat_map(|event| {
        let bounds =
            [("i", &event.introduced), ("f", &event.fixed), ("a", &event.last_affected), ("l", &event.limit)];
        bounds.into_iter().filter_map(|(kind, version)| Some(fingerprint([kind, version.as_deref()?])))
    });
    let parts = [&range.repo, &range.constraint, &range.first_patched, &range.last_known_affected];
    let own =
        fingerprint(parts.into_iter().map(|part| part.as_deref().unwrap_or_default()).chain([&*range.kind]));
    unordered(events.chain([own]))
}

fn cpe_print(cpe: &Cpe) -> i64 {
    let bounds = [
        ("si", &cpe.version_start_including),
        ("se", &cpe.version_start_excluding),
        ("ei", &cpe.version_end_including),
        ("ee", &cpe.version_end_excluding),
    ];
    let bounds = bounds.into_iter().filter_map(|(kind, version)| Some([kind, version.as_deref()?])).flatten();
    fingerprint(bounds.chain([&*cpe.criteria]).chain((!cpe.is_vulnerable).then_some("platform")))
}

/// The English text among `(language, text)` pairs. Their order does not decide between several.
pub(super) fn english<'a>(
    texts: impl Iterator<Item = (Option<Text<'a>>, Option<Text<'a>>)>,
) -> Option<Text<'a>> {
    let is_english =
        |language: &Text| language.trim().get(..2).is_some_and(|code| code.eq_ignore_ascii_case("en"));
    let texts =
        texts.filter(|(language, _)| language.as_ref().is_none_or(is_english)).filter_map(|(_, text)| text);
    texts.max_by(|a, b| a.len().cmp(&b.len()).then_with(|| a.cmp(b)))
}

/// Tags as one text, which `advisory_reference` splits again.
pub(super) fn joined_tags(tags: Option<Vec<Text<'_>>>) -> Option<Text<'_>> {
    tags?.into_iter().reduce(|all, tag| (all.0.into_owned() + "," + &tag).into())
}

//! Matches releases against the live records. `scan` and tracked projects share this, so they agree.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use arrow::array::{AsArray, RecordBatch};
use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;

use crate::advisory::package::{normal_ecosystem, normal_name};
use crate::advisory::range::Range;
use crate::advisory::tables::{AFFECTED, MEMBER};
use crate::column;
use crate::inventory::lifecycle::{Hit, Matches};
use crate::inventory::range::{Affected, Point, Verdict, nearest_fix};
use crate::inventory::rows::Release;
use crate::inventory::version::Scheme;
use crate::lake::VERSION;
use crate::query::{KeySet, Lookup};

const ENTRY_COLUMNS: &[&str] =
    &[VERSION, "package_key", "is_live", "ecosystem", "package_name", "ranges", "versions"];
const MEMBER_COLUMNS: &[&str] = &[VERSION, "canonical_id", "record_version", "source", "source_id"];

/// One package entry of a live record.
struct Entry<'a> {
    record: i64,
    ecosystem: &'a str,
    name: &'a str,
    ranges: &'a str,
    listed: &'a str,
}

/// A record's place in one advisory.
struct Member<'a> {
    canonical_id: &'a str,
    advisory: i64,
    source: &'a str,
    source_id: &'a str,
}

type Members<'a> = HashMap<i64, Vec<Member<'a>>>;

pub async fn find<'a>(
    lookup: &Lookup,
    releases: impl IntoIterator<Item = Release<'a>>,
) -> Result<HashMap<Release<'a>, Matches>> {
    let releases: foldhash::HashSet<Release> = releases.into_iter().collect();
    let releases = releases.into_iter().sorted_unstable().collect_vec();
    let keys = KeySet::of_ints(releases.iter().map(|release| release.package_key));
    let entries = lookup.read(&AFFECTED, ENTRY_COLUMNS, "package_key", keys).await?;
    let entries = entries_by_package(&entries)?;
    let records = KeySet::of_ints(entries.values().flatten().map(|entry| entry.record));
    let members = lookup.read(&MEMBER, MEMBER_COLUMNS, "record_version", records).await?;
    let members = members_by_record(&members)?;

    let package = |release: &Release<'a>| (release.package_key, release.ecosystem, release.name);
    let found = releases.par_chunk_by(|left, right| package(left) == package(right)).map(|releases| {
        let entries = entries.get(&releases[0].package_key).map_or(&[][..], Vec::as_slice);
        match_package(releases, entries, &members)
    });
    let found = found.collect::<Result<Vec<_>>>()?;
    Ok(releases.into_iter().zip(found.into_iter().flatten()).collect())
}

fn entries_by_package(batches: &[RecordBatch]) -> Result<HashMap<i64, Vec<Entry<'_>>>> {
    let mut entries: HashMap<i64, Vec<Entry>> = HashMap::default();
    for batch in batches {
        let (records, keys) = (column::ints(batch, VERSION)?, column::ints(batch, "package_key")?);
        let (ecosystems, names) = (column::texts(batch, "ecosystem")?, column::texts(batch, "package_name")?);
        let (ranges, listed) = (column::texts(batch, "ranges")?, column::texts(batch, "versions")?);
        for row in batch["is_live"].as_boolean().values().set_indices() {
            entries.entry(keys.value(row)).or_default().push(Entry {
                record: records.value(row),
                ecosystem: ecosystems.value(row),
                name: names.value(row),
                ranges: ranges.value(row),
                listed: listed.value(row),
            });
        }
    }
    Ok(entries)
}

fn members_by_record(batches: &[RecordBatch]) -> Result<Members<'_>> {
    let mut members = Members::default();
    for batch in batches {
        let (advisories, records) = (column::ints(batch, VERSION)?, column::ints(batch, "record_version")?);
        let (sources, source_ids) = (column::texts(batch, "source")?, column::texts(batch, "source_id")?);
        let canonical_ids = column::texts(batch, "canonical_id")?;
        for row in 0..batch.num_rows() {
            members.entry(records.value(row)).or_default().push(Member {
                canonical_id: canonical_ids.value(row),
                advisory: advisories.value(row),
                source: sources.value(row),
                source_id: source_ids.value(row),
            });
        }
    }
    Ok(members)
}

/// `releases` are versions of one package, so its ranges are parsed once for all of them.
fn match_package(releases: &[Release], entries: &[Entry], members: &Members) -> Result<Vec<Matches>> {
    let Release { ecosystem, name, .. } = releases[0];
    let mut by_record: BTreeMap<i64, (Vec<Range>, Vec<&str>)> = BTreeMap::new();
    for entry in entries {
        // A distro's entry that names no release speaks of all of them.
        let covered = normal_ecosystem(entry.ecosystem);
        let is_covered =
            ecosystem.strip_prefix(&*covered).is_some_and(|rest| rest.is_empty() || rest.starts_with(':'));
        if is_covered && normal_name(ecosystem, entry.name) == name {
            let (ranges, listed) = by_record.entry(entry.record).or_default();
            let own = serde_json::from_str::<Vec<Range>>(entry.ranges);
            ranges.extend(own.with_context(|| format!("the stored ranges of {name} are damaged"))?);
            listed.extend(entry.listed.lines());
        }
    }
    let scheme = Scheme::of(ecosystem);
    let records = by_record.iter().filter_map(|(record, (ranges, listed))| {
        Some((members.get(record)?.as_slice(), Affected::new(scheme, ranges, listed.clone())))
    });
    let records = records.collect_vec();
    Ok(releases.iter().map(|release| match_version(scheme, release.version, &records)).collect())
}

fn match_version(scheme: Option<Scheme>, version: &str, records: &[(&[Member], Affected)]) -> Matches {
    let version = Point::new(scheme, version);
    let mut matches = Matches { is_known: !records.is_empty(), ..Matches::default() };
    let mut matched = Vec::new();
    for (members, affected) in records {
        match affected.verdict(&version) {
            Verdict::Affected => matched.extend(members.iter().map(|member| (member, affected))),
            Verdict::Undecided => {
                matches.undecided.extend(members.first().map(|member| member.source_id.into()))
            }
            Verdict::Unaffected => {}
        }
    }
    matches.undecided.sort_unstable();
    matched.sort_unstable_by_key(|(member, _)| (member.canonical_id, member.source_id, member.source));
    for advisory in matched.chunk_by(|(left, _), (right, _)| left.canonical_id == right.canonical_id) {
        let records = advisory.iter().map(|(_, affected)| *affected).collect_vec();
        // A record that has not heard of the fix must not hide the one that another names.
        let named_by_one = || scheme?.highest(records.iter().filter_map(|one| nearest_fix(&[one], &version)));
        matches.hits.push(Hit {
            canonical_id: advisory[0].0.canonical_id.into(),
            advisory: advisory[0].0.advisory,
            fixed_version: nearest_fix(&records, &version).or_else(named_by_one).map(Into::into),
            sources: advisory.iter().map(|(member, _)| member.source.into()).collect(),
            source_ids: advisory.iter().map(|(member, _)| member.source_id.into()).collect(),
        });
    }
    matches
}

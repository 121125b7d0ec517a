//! Which ecosystems the lake holds, and how recent each is. `scan` asks on every run, so the answer is
//! kept in the commit log and costs no read.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;
use foldhash::{HashMap, HashMapExt};
use itertools::Itertools;
use serde::Deserialize;

use super::added;
use crate::advisory::package::{base_ecosystem, is_on_github, normal_ecosystem};
use crate::advisory::tables::{AFFECTED, RECORD};
use crate::column;
use crate::lake::{Lake, Snapshot, Transaction, VERSION};
use crate::query::Session;
use crate::time::{self, Time};
use crate::upstream::tables::ATTEMPT;

/// Before a release such as `Debian:12`: some record names it.
const NAMED: &str = "release/";
/// Before an ecosystem: the time of the newest record about it alone. A dump of npm also brings a few
/// records that name PyPI packages, and those do not make PyPI held.
const NEWEST: &str = "ecosystem/";

/// The time of the newest record of an ecosystem. None if the lake does not hold it, or this release of it.
pub fn newest(snapshot: &Snapshot, ecosystem: &str) -> Option<Time> {
    let base = base_ecosystem(ecosystem);
    let is_named = base == ecosystem || snapshot.properties.contains_key(&format!("{NAMED}{ecosystem}"));
    time::parse(snapshot.properties.get(&format!("{NEWEST}{base}")).filter(|_| is_named)?)
}

#[derive(Deserialize)]
struct Watermark {
    source: String,
    part: String,
    reached_at: Time,
}

/// Up to when the lake knows each of these ecosystems that it holds: its newest record, or a sync that
/// has since found no newer one. Importing an old dump makes nothing fresh.
pub async fn freshness<'a>(
    lake: &Lake,
    snapshot: &Arc<Snapshot>,
    ecosystems: impl IntoIterator<Item = &'a str>,
) -> Result<BTreeMap<String, Time>> {
    let mut watermarks: Vec<Watermark> = Vec::new();
    if snapshot.current_files(&ATTEMPT).next().is_some() {
        let query = "select source, part, last_successful_window_end as reached_at from sync_part
                     where last_successful_window_end is not null";
        watermarks = Session::new(lake, snapshot.clone())?.single_threaded().rows(query, &[]).await?;
    }
    let known_until = |ecosystem: &str| {
        let base = base_ecosystem(ecosystem);
        let covering = watermarks.iter().filter(|mark| match mark.source.as_str() {
            "osv" => mark.part == base,
            "ghsa" => mark.part == "reviewed" && is_on_github(base),
            _ => false,
        });
        let newest = newest(snapshot, ecosystem)?;
        Some((base.to_owned(), covering.map(|mark| mark.reached_at).fold(newest, Time::max)))
    };
    Ok(ecosystems.into_iter().filter_map(known_until).collect())
}

/// Takes in the records that `after`, a preview of `transaction`, adds.
pub async fn learn(transaction: &mut Transaction, after: &Session) -> Result<()> {
    let (entries, records) = tokio::try_join!(
        added(after, &AFFECTED, &[VERSION, "ecosystem"]),
        added(after, &RECORD, &[VERSION, "modified_at", "published_at", "fetched_at"]),
    )?;
    let mut bases = HashMap::default();
    let mut only_ecosystem: HashMap<i64, Option<&str>> = HashMap::with_capacity(column::row_count(&records));
    for batch in &entries {
        let named = column::ints(batch, VERSION)?.values().iter().zip(column::texts(batch, "ecosystem")?);
        for (record, ecosystem) in named.filter_map(|(record, ecosystem)| Some((*record, ecosystem?))).dedup()
        {
            let base = *bases.entry(ecosystem).or_insert_with(|| base_ecosystem(ecosystem));
            only_ecosystem.entry(record).or_insert(Some(base)).take_if(|only| *only != base);
        }
    }
    let mut newest: HashMap<&str, Time> = HashMap::default();
    for batch in &records {
        let (modified, published) =
            (column::times(batch, "modified_at")?, column::times(batch, "published_at")?);
        let fetched = column::times(batch, "fetched_at")?;
        for (row, record) in column::ints(batch, VERSION)?.values().iter().enumerate() {
            let Some(Some(ecosystem)) = only_ecosystem.get(record) else { continue };
            // Go's records have no modification time, and a stamp in the future must not keep a lake young.
            let time = modified.get(row).max(published.get(row)).min(fetched.get(row)).unwrap_or_default();
            let newest = newest.entry(ecosystem).or_default();
            *newest = time.max(*newest);
        }
    }
    let releases: BTreeSet<_> = bases.into_keys().map(normal_ecosystem).collect();
    for release in releases.iter().filter(|release| release.contains(':')) {
        transaction.set_property(&format!("{NAMED}{release}"), "");
    }
    for (ecosystem, time) in newest {
        let name = format!("{NEWEST}{ecosystem}");
        if transaction.property(&name).and_then(time::parse) < Some(time) {
            transaction.set_property(&name, &time::show(time));
        }
    }
    Ok(())
}

//! The lake's current revision of each record that an import has seen.

use anyhow::{Context, Result};
use arrow::array::RecordBatch;
use foldhash::{HashMap, HashMapExt};

use crate::advisory::Source;
use crate::advisory::revision::Sighting;
use crate::advisory::tables::REVISION;
use crate::column::{self, TextLists};
use crate::digest::Digest;
use crate::lake::VERSION;
use crate::query::{KeySet, Session};

/// What [`by_key`] needs of each record.
pub const COLUMNS: &[&str] =
    &[VERSION, "revision", "source", "source_id", "modified_at", "fetched_at", "aliases"];

pub type Key<'a> = (Source, &'a str);

pub struct Current<'a> {
    pub version: i64,
    revision: i64,
    /// Zero until [`read_digests`] fills it in.
    pub digest: Digest,
    pub sighting: Sighting,
    pub aliases: (TextLists<'a>, usize),
}

pub fn by_key(rows: &[RecordBatch]) -> Result<HashMap<Key<'_>, Current<'_>>> {
    let mut currents = HashMap::with_capacity(column::row_count(rows));
    for batch in rows {
        let (sources, ids) = (column::texts(batch, "source")?, column::texts(batch, "source_id")?);
        let (versions, revisions) = (column::ints(batch, VERSION)?, column::ints(batch, "revision")?);
        let (modified, fetched) = (column::times(batch, "modified_at")?, column::times(batch, "fetched_at")?);
        let aliases = column::text_lists(batch, "aliases")?;
        for row in 0..batch.num_rows() {
            let source =
                Source::named(sources.value(row)).context("the lake has a record of an unknown source")?;
            let sighting = Sighting {
                body: 0,
                modified_at: modified.get(row).unwrap_or_default(),
                fetched_at: fetched.get(row).unwrap_or_default(),
                produced_at: None,
                is_new: false,
            };
            let (version, revision) = (versions.value(row), revisions.value(row));
            let current =
                Current { version, revision, digest: Digest::default(), sighting, aliases: (aliases, row) };
            currents.insert((source, ids.value(row)), current);
        }
    }
    Ok(currents)
}

/// Looks up the digests of the records `wanted`, which only the evidence holds.
pub async fn read_digests<'a>(
    session: &Session,
    currents: &mut HashMap<Key<'a>, Current<'a>>,
    wanted: Vec<Key<'a>>,
) -> Result<()> {
    let revisions = KeySet::of_ints(wanted.iter().filter_map(|key| Some(currents.get(key)?.revision)));
    let mut by_revision: HashMap<i64, &mut Current> =
        currents.values_mut().map(|own| (own.revision, own)).collect();
    for batch in session.read(&REVISION, &[VERSION, "digest"], Some((VERSION, revisions))).await? {
        for (revision, digest) in
            column::ints(&batch, VERSION)?.values().iter().zip(column::bytes(&batch, "digest")?)
        {
            if let (Some(current), Some(digest)) = (by_revision.get_mut(revision), digest) {
                current.digest = digest.try_into()?;
            }
        }
    }
    Ok(())
}

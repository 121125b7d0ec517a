//! What earlier runs have left, for all sources: the time covered, the bad records, and notes.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use foldhash::HashSet;
use serde::Deserialize;

use super::plan::Span;
use crate::lake::Lake;
use crate::query::Session;
use crate::time::Time;
use crate::upstream::tables::{ATTEMPT, HOLD};

#[derive(Debug)]
pub struct State {
    covered: Vec<Covered>,
    held: Vec<Held>,
    held_hashes: HashSet<(String, String, String)>,
    pub notes: BTreeMap<String, String>,
}

#[derive(Debug, Deserialize)]
struct Covered {
    source: String,
    part: String,
    covered_from: Option<Time>,
    covered_to: Time,
}

/// A record that still does not parse, and the attempt that fetched it.
#[derive(Debug, Deserialize)]
pub struct Held {
    source: String,
    part: String,
    pub attempt_id: String,
    raw_hash: String,
    pub held_at: Option<Time>,
    /// Only an attempt by date has these.
    pub window_start: Option<Time>,
    pub window_end: Option<Time>,
}

impl State {
    pub async fn read(lake: &Lake) -> Result<Arc<Self>> {
        let session = Session::new(lake, lake.head().await?)?.single_threaded();
        let (covered, held) = tokio::try_join!(
            session.rows_if_stored(&ATTEMPT, "select * from sync_coverage", &[]),
            session.rows_if_stored::<Held>(&HOLD, "select * from sync_held_record", &[]),
        )?;
        let key = |held: &Held| (held.source.clone(), held.part.clone(), held.raw_hash.clone());
        let (held_hashes, notes) = (held.iter().map(key).collect(), session.snapshot().properties.clone());
        Ok(Arc::new(Self { covered, held, held_hashes, notes }))
    }

    pub fn covered(&self, source: &str, part: &str) -> Vec<Span> {
        let own = self.covered.iter().filter(|covered| covered.source == source && covered.part == part);
        own.map(|covered| Span { from: covered.covered_from, to: covered.covered_to }).collect()
    }

    pub fn held(&self, source: &str, part: &str) -> impl Iterator<Item = &Held> {
        self.held.iter().filter(move |held| held.source == source && held.part == part)
    }

    pub fn holds(&self, source: &str, part: &str, raw_hash: &str) -> bool {
        self.held_hashes.contains(&(source.into(), part.into(), raw_hash.into()))
    }

    pub fn has_synced(&self, source: &str) -> bool {
        self.covered.iter().any(|covered| covered.source == source && covered.covered_from.is_none())
    }
}

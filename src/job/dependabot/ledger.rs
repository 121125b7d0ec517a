//! Gathers what is news and commits it.
//!
//! Each commit changes one lake property, so two of these jobs conflict with each other and never
//! with webhooks. The loser reads the lake again and keeps only what is still news.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::known::{Gist, Known, Observed};
use crate::alert::AlertKey;
use crate::alert::repository::{REPOSITORY, Sighting};
use crate::alert::sync_tables::{GAP, Gap, MEMO, MEMO_RETRACTION, Memo};
use crate::alert::{Hosts, Kind, ObservationWriter};
use crate::lake::{Lake, Snapshot, Transaction, new_versions};
use crate::query::Session;
use crate::time::{self, Time};
use crate::upstream::repository::Repository;
use crate::upstream::tables::{ATTEMPT, AttemptRow};

const LAST_COMMIT: &str = "last_dependabot_commit";
const PENDING_BYTES: usize = 64 << 20;

#[derive(Default)]
struct Pending {
    observations: Vec<(Observed, Gist)>,
    bytes: usize,
    sightings: Vec<Sighting>,
    memos: BTreeMap<String, Memo>,
    gaps: Vec<Gap>,
    attempts: Vec<AttemptRow>,
}

pub struct Ledger {
    lake: Lake,
    /// The lake, with what is pending. Its memos are those of the last commit.
    pub known: Known,
    only: Option<i64>,
    /// The value of [`LAST_COMMIT`] that `known` reflects.
    last_commit: Option<String>,
    hosts: Hosts,
    pending: Pending,
    committed_at: Instant,
    /// How many observations of each kind have been stored.
    pub stored: BTreeMap<&'static str, u64>,
}

impl Ledger {
    /// With `only`, it serves for the alerts of that repository alone.
    pub async fn open(lake: &Lake, only: Option<i64>) -> Result<Self> {
        let (known, last_commit, hosts, pending, stored) = Default::default();
        let (lake, committed_at) = (lake.clone(), Instant::now());
        let mut ledger = Self { lake, known, only, last_commit, hosts, pending, committed_at, stored };
        ledger.read(ledger.lake.head().await?).await?;
        Ok(ledger)
    }

    async fn read(&mut self, snapshot: Arc<Snapshot>) -> Result<()> {
        self.last_commit = snapshot.properties.get(LAST_COMMIT).cloned();
        self.known = Known::read(&Session::new(&self.lake, snapshot)?, self.only).await?;
        self.pending.observations.retain(|(observed, gist)| self.known.learn(observed, gist));
        self.pending.sightings.retain(|sighting| self.known.meet(sighting));
        Ok(())
    }

    /// Gives the alert's key, and why the body does not parse if it does not.
    pub fn observe(&mut self, observed: Observed) -> (AlertKey, Option<String>) {
        observed.repository.iter().for_each(|repository| self.note_host(repository));
        let row = observed.row();
        self.hosts.add(&row);
        let (gist, error) = (Gist::of(&row), row.error);
        let key = gist.key;
        if self.known.learn(&observed, &gist) {
            self.pending.bytes += observed.body.as_ref().map_or(0, |body| body.len());
            self.pending.observations.push((observed, gist));
        }
        (key, error)
    }

    /// An absence has no link of its own by which another host's answers would be refused.
    pub fn note_host(&mut self, repository: &Repository) {
        repository.host().into_iter().for_each(|host| self.hosts.insert(host));
    }

    /// Records a repository under `target`, with why its alerts cannot be read if they cannot.
    pub fn sight(&mut self, repository: &Repository, target: &str, unreadable_reason: Option<String>) {
        self.note_host(repository);
        let old = self.known.repositories.get(&repository.id);
        let sighting = Sighting {
            repository_id: repository.id,
            repository_name: repository.full_name.clone(),
            is_archived: repository.is_archived(),
            is_private: repository.private,
            unreadable_reason,
            target: target.into(),
            last_walk_at: old.and_then(|old| old.last_walk_at),
            observed_at: time::now(),
        };
        if !repository.full_name.is_empty() && self.known.meet(&sighting) {
            self.pending.sightings.push(sighting);
        }
    }

    /// Records that GitHub refuses a repository's alerts.
    pub fn refuse(&mut self, repository: &Repository, target: &str, reason: String) {
        let old = self.known.repositories.get(&repository.id);
        if old.and_then(|old| old.unreadable_reason.as_ref()) != Some(&reason) {
            self.observe(
                Observed::of(Kind::AccessError, time::now(), repository, None).saying(reason.clone()),
            );
        }
        self.sight(repository, target, Some(reason));
    }

    /// What an earlier run noted about `subject`, and when.
    pub fn recall<T: DeserializeOwned>(&self, subject: &str) -> Option<(T, Time)> {
        let memo = self.known.memos.get(subject)?;
        Some((serde_json::from_str(&memo.note).ok()?, memo.noted_at))
    }

    pub fn note(&mut self, subject: String, note: &impl Serialize) -> Result<()> {
        let memo = Memo { version: 0, subject, note: serde_json::to_string(note)?, noted_at: time::now() };
        self.pending.memos.insert(memo.subject.clone(), memo);
        Ok(())
    }

    pub fn add_gap(&mut self, gap: Gap) {
        self.pending.gaps.push(gap);
    }

    pub fn add_attempt(&mut self, attempt: AttemptRow) {
        self.pending.attempts.push(attempt);
    }

    /// How many observations have been news so far.
    pub fn news_count(&self) -> u64 {
        self.stored.values().sum::<u64>() + self.pending.observations.len() as u64
    }

    pub async fn commit_if_due(&mut self, interval: Duration) -> Result<()> {
        if self.pending.bytes >= PENDING_BYTES || self.committed_at.elapsed() >= interval {
            self.commit().await?;
        }
        Ok(())
    }

    pub async fn commit(&mut self) -> Result<()> {
        let lake = self.lake.clone();
        let write = async |transaction: &mut Transaction| {
            self.hosts.claim(transaction)?;
            if transaction.property(LAST_COMMIT) != self.last_commit.as_deref() {
                self.read(transaction.base().untracked()).await?;
            }
            self.write(transaction)
        };
        let (mark, _) = lake.transact("dependabot", write).await?;
        let Pending { observations, memos, .. } = std::mem::take(&mut self.pending);
        for (observed, _) in observations {
            *self.stored.entry(observed.kind.name()).or_default() += 1;
        }
        self.known.memos.extend(memos);
        self.last_commit = mark.or(self.last_commit.take());
        self.committed_at = Instant::now();
        Ok(())
    }

    /// Gives the new value of [`LAST_COMMIT`], if it writes anything that a rival must know of.
    fn write(&mut self, transaction: &mut Transaction) -> Result<Option<String>> {
        let Pending { observations, sightings, memos, gaps, attempts, .. } = &mut self.pending;
        transaction.put(&ATTEMPT, attempts.iter().cloned())?;
        transaction.put(&GAP, gaps.iter().cloned())?;
        if observations.is_empty() && sightings.is_empty() && memos.is_empty() {
            return Ok(None);
        }
        let mut writer = ObservationWriter::new(transaction.stage(), new_versions());
        for ((observed, gist), position) in observations.iter().zip(0..) {
            let mut row = observed.row();
            row.digest = gist.fingerprint.as_ref().map(|bytes| bytes.as_slice());
            writer.push(&mut row, position)?;
        }
        writer.finish()?.claim(transaction)?;
        transaction.count("observations", observations.len() as u64);
        transaction.put(&REPOSITORY, sightings.iter().cloned())?;

        let replaced = memos.keys().filter_map(|subject| Some(self.known.memos.get(subject)?.version));
        transaction.retract(&MEMO_RETRACTION, replaced.collect())?;
        memos.values_mut().zip(new_versions()..).for_each(|(memo, version)| memo.version = version);
        transaction.put(&MEMO, memos.values().cloned())?;

        let mark = uuid::Uuid::new_v4().simple().to_string();
        transaction.set_property(LAST_COMMIT, &mark);
        Ok(Some(mark))
    }
}

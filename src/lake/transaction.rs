//! One commit in the making.
//!
//! A transaction loses only to a newer commit that changed a table it read, set a property it
//! read, or replaced a file it replaces. Any other commit merely gives it a later number.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, PoisonError};
use std::time::Instant;

use arrow::array::RecordBatch;
use chrono::TimeDelta;
use uuid::Uuid;

use super::log::{self, Commit, FORMAT};
use super::row::Row;
use super::snapshot::Reads;
use super::{DataFile, Error, Lake, Result, Retraction, Snapshot, Stage, Table, checkpoint, written_at};
use crate::time;

/// A file older than this is never committed, so that expiry may delete unnamed files safely.
pub const LONGEST_WRITE: TimeDelta = TimeDelta::hours(12);

#[must_use]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attempt {
    /// Durable, under this number.
    Won(u64),
    /// There was nothing to commit.
    Empty,
    /// Something that was read has changed. Begin again.
    Lost,
}

impl Attempt {
    pub fn is_settled(self) -> bool {
        self != Self::Lost
    }

    pub fn number(self) -> Option<u64> {
        if let Self::Won(number) = self { Some(number) } else { None }
    }
}

#[derive(Debug)]
pub struct Transaction {
    lake: Lake,
    base: Arc<Snapshot>,
    job: String,
    reads: Reads,
    read_properties: Vec<String>,
    stage: Stage,
    /// Files written for this attempt alone, and those that outlive it.
    own: Vec<DataFile>,
    borrowed: Vec<DataFile>,
    removed: Vec<String>,
    lost: Vec<String>,
    counts: BTreeMap<String, u64>,
    properties: BTreeMap<String, String>,
}

impl Transaction {
    pub(super) fn new(lake: Lake, base: Arc<Snapshot>, job: &str) -> Self {
        Self {
            stage: Stage::new(lake.store().clone()),
            lake,
            base,
            job: job.into(),
            reads: Reads::default(),
            read_properties: Vec::new(),
            own: Vec::new(),
            borrowed: Vec::new(),
            removed: Vec::new(),
            lost: Vec::new(),
            counts: BTreeMap::new(),
            properties: BTreeMap::new(),
        }
    }

    pub fn lake(&self) -> &Lake {
        &self.lake
    }

    /// The lake before this transaction. Each table read through it joins the conflict check.
    pub fn base(&self) -> Arc<Snapshot> {
        let mut base = Snapshot::clone(&self.base);
        base.reads = Some(self.reads.clone());
        Arc::new(base)
    }

    /// Makes this transaction lose to any commit that changes `table`.
    pub fn depend_on(&self, table: &Table) {
        self.reads.lock().unwrap_or_else(PoisonError::into_inner).insert(table.name);
    }

    /// Like [`Self::base`], with everything written so far as one more commit.
    pub async fn preview(&mut self) -> Result<Arc<Snapshot>> {
        self.own.extend(self.stage.take().await?);
        Ok(self.base().with_files(self.files().cloned().collect(), &self.removed))
    }

    /// Where to write files for this attempt alone. They are deleted if it loses.
    pub fn stage(&self) -> &Stage {
        &self.stage
    }

    /// Adds files from [`Lake::stage`]. They are kept if this attempt loses.
    pub fn add(&mut self, files: impl IntoIterator<Item = DataFile>) {
        self.borrowed.extend(files);
    }

    pub fn put<R: Row>(&self, table: &'static Table, rows: impl IntoIterator<Item = R>) -> Result<()> {
        self.stage.put(table, rows)
    }

    pub fn put_batches(&self, table: &'static Table, batches: &[RecordBatch]) -> Result<()> {
        self.stage.put_batches(table, batches)
    }

    /// Ends these row versions in every table that shares the table `retractions`.
    pub fn retract(&self, retractions: &'static Table, mut versions: Vec<i64>) -> Result<()> {
        versions.sort_unstable();
        versions.dedup();
        self.put(retractions, versions.into_iter().map(|version| Retraction { version }))
    }

    /// Takes out a file whose rows this transaction adds again in merged files.
    pub fn replace(&mut self, file: &DataFile) {
        self.removed.push(file.path.clone());
    }

    /// Takes out a file that cannot be read. The past commits that need it can then not be queried.
    pub fn lose(&mut self, file: &DataFile) {
        self.replace(file);
        self.lost.push(file.path.clone());
    }

    /// Adds to a figure that the log entry keeps for people.
    pub fn count(&mut self, name: &str, count: u64) {
        if count > 0 {
            *self.counts.entry(name.into()).or_default() += count;
        }
    }

    /// As this transaction has set it, else as it was before.
    pub fn property(&mut self, name: &str) -> Option<&str> {
        self.read_properties.push(name.into());
        self.properties.get(name).or(self.base.properties.get(name)).map(String::as_str)
    }

    pub fn set_property(&mut self, name: &str, value: &str) {
        if self.base.properties.get(name).is_none_or(|old| old != value) {
            self.properties.insert(name.into(), value.into());
        } else {
            self.properties.remove(name);
        }
    }

    fn files(&self) -> impl Iterator<Item = &DataFile> {
        self.borrowed.iter().chain(&self.own)
    }

    /// Gives up, and deletes the files written for this attempt.
    pub async fn abandon(mut self) {
        self.own.extend(self.stage.take().await.unwrap_or_default());
        self.lake.discard(&self.own).await;
    }

    pub async fn commit(mut self) -> Result<Attempt> {
        self.own.extend(self.stage.take().await?);
        if self.files().next().is_none() && self.removed.is_empty() && self.properties.is_empty() {
            return Ok(Attempt::Empty);
        }
        // Holding a snapshot would make the handle copy its file lists when it moves on.
        let base = std::mem::take(&mut self.base);
        let (base_number, base_properties) = (base.number, base.properties.clone());
        drop(base);

        let id = Uuid::new_v4().simple().to_string();
        let mut head = self.lake.last_seen().await?;
        loop {
            if self.conflicts(base_number, &base_properties, &head) {
                self.abandon().await;
                return Ok(Attempt::Lost);
            }
            let entry = self.entry(&id, &head)?;
            drop(head);
            let started = Instant::now();
            let holder = log::offer(self.lake.store(), entry).await?;
            let (number, is_ours) = (holder.number, holder.id == id);
            self.lake.learn(holder).await?;
            if is_ours {
                self.save_checkpoint(number).await;
                return Ok(Attempt::Won(number));
            }
            // Without jitter, a writer in step with a busy rival would arrive second every time.
            tokio::time::sleep(started.elapsed().mul_f64(rand::random())).await;
            head = self.lake.head().await?;
        }
    }

    fn conflicts(&self, base: u64, properties: &BTreeMap<String, String>, head: &Snapshot) -> bool {
        let reads = self.reads.lock().unwrap_or_else(PoisonError::into_inner);
        let is_replaced = || {
            let present: HashSet<&str> = head.all_files().map(|file| file.path.as_str()).collect();
            self.removed.iter().any(|path| !present.contains(path.as_str()))
        };
        reads.iter().any(|table| head.changed_at(table) > base)
            || self.read_properties.iter().any(|name| head.properties.get(name) != properties.get(name))
            || (!self.removed.is_empty() && is_replaced())
    }

    fn entry(&self, id: &str, head: &Snapshot) -> Result<Commit> {
        let now = time::now();
        let is_stale = |file: &&DataFile| written_at(&file.path).is_some_and(|at| now - at > LONGEST_WRITE);
        if let Some(file) = self.files().find(is_stale) {
            return Err(Error::StaleWrite(file.path.clone()));
        }
        Ok(Commit {
            format: FORMAT,
            number: head.number + 1,
            id: id.into(),
            parent: head.hash.clone(),
            time: now.max(head.time),
            job: self.job.clone(),
            counts: self.counts.clone(),
            properties: self.properties.clone(),
            added: self.files().cloned().collect(),
            removed: self.removed.clone(),
            lost: self.lost.clone(),
            hash: String::new(),
        })
    }

    /// The commit stands whatever happens here.
    async fn save_checkpoint(&self, number: u64) {
        let Ok(head) = self.lake.last_seen().await else { return };
        if (checkpoint::is_due(&head) || !self.removed.is_empty())
            && let Err(error) = checkpoint::write(self.lake.store(), &head).await
        {
            tracing::warn!(commit = number, %error, "could not save a checkpoint");
        }
    }
}

//! The lake at one commit: which files hold each table.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use super::log::{self, Commit};
use super::{DataFile, Result, Table};
use crate::time::Time;

/// The names of the tables that a transaction has read.
pub(super) type Reads = Arc<Mutex<BTreeSet<&'static str>>>;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Snapshot {
    /// 0 before the first commit.
    pub number: u64,
    pub time: Time,
    /// The head of the hash chain.
    pub hash: String,
    pub properties: BTreeMap<String, String>,
    tables: BTreeMap<String, Arc<TableFiles>>,
    /// Whether this is a past commit, at which `now()` stands still.
    #[serde(skip)]
    pub is_past: bool,
    #[serde(skip)]
    pub(super) reads: Option<Reads>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
struct TableFiles {
    /// The last commit that changed the table's rows. Moving rows between files changes none.
    changed_at: u64,
    /// For each lost file, the commits that needed it. The end is the commit that took it out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    gaps: Vec<Range<u64>>,
    files: Vec<Arc<DataFile>>,
}

impl Snapshot {
    /// The files with rows that `table` had received by this commit, current or not.
    pub fn files(&self, table: &Table) -> impl Iterator<Item = &Arc<DataFile>> + use<'_> {
        if let Some(reads) = &self.reads {
            reads.lock().unwrap_or_else(PoisonError::into_inner).insert(table.name);
        }
        let files = self.tables.get(table.name).into_iter().flat_map(|table| &table.files);
        files.filter(|file| file.first_commit() <= self.number)
    }

    /// Like [`Self::files`], without those that hold only past row versions.
    pub fn current_files(&self, table: &Table) -> impl Iterator<Item = &Arc<DataFile>> + use<'_> {
        self.files(table).filter(|file| {
            file.merged.and_then(|merged| merged.past_since).is_none_or(|since| self.number < since)
        })
    }

    /// How many rows the current files of `table` hold, ended versions among them.
    pub fn row_count(&self, table: &Table) -> u64 {
        self.current_files(table).map(|file| file.rows).sum()
    }

    /// Every file of every table, including tables that this build does not know.
    pub fn all_files(&self) -> impl Iterator<Item = &Arc<DataFile>> {
        self.tables.values().flat_map(|table| &table.files)
    }

    pub(super) fn file_count(&self) -> usize {
        self.tables.values().map(|table| table.files.len()).sum()
    }

    /// The last commit that changed the rows of the table named `table`; 0 if none has.
    pub fn changed_at(&self, table: &str) -> u64 {
        self.tables.get(table).map_or(0, |table| table.changed_at)
    }

    fn gaps(&self, table: &Table) -> impl Iterator<Item = &Range<u64>> {
        self.tables.get(table.name).into_iter().flat_map(|table| &table.gaps)
    }

    /// The last commit that took a lost file out of `table`; 0 if none has.
    pub fn lost_at(&self, table: &Table) -> u64 {
        self.gaps(table).map(|gap| gap.end).max().unwrap_or(0)
    }

    /// Whether some of the rows that `table` had at this commit are lost.
    pub fn has_gap(&self, table: &Table) -> bool {
        self.gaps(table).any(|gap| gap.contains(&self.number))
    }

    /// The lake as it stood at an earlier `commit`. Rows carry their commit and are never dropped,
    /// so today's files answer for every past commit.
    pub fn as_of(&self, commit: &Commit) -> Self {
        Self {
            number: commit.number,
            time: commit.time,
            hash: commit.hash.clone(),
            is_past: true,
            ..self.clone()
        }
    }

    /// The same lake, but what is read through it never makes a transaction lose.
    pub fn untracked(&self) -> Arc<Self> {
        Arc::new(Self { reads: None, ..self.clone() })
    }

    /// Whether it is a transaction's, which must learn of each table that is read.
    pub fn is_tracked(&self) -> bool {
        self.reads.is_some()
    }

    /// The same lake, but with another value for one property.
    pub fn with_property(&self, name: &str, value: &str) -> Arc<Self> {
        let mut changed = self.clone();
        changed.properties.insert(name.into(), value.into());
        changed.into()
    }

    /// The same lake, once or more, each time with another share of the current files of `table`.
    /// A share has at most `rows` rows, or one file.
    pub fn shares(&self, table: &Table, rows: u64) -> Vec<Arc<Self>> {
        let (mut shares, mut held) = (vec![Vec::new()], 0);
        for file in self.current_files(table) {
            if held > 0 && held + file.rows > rows {
                shares.push(Vec::new());
                held = 0;
            }
            held += file.rows;
            shares.last_mut().into_iter().for_each(|share| share.push(file.clone()));
        }
        let with_only = |files| {
            let mut share = self.clone();
            Arc::make_mut(share.tables.entry(table.name.into()).or_default()).files = files;
            Arc::new(share)
        };
        shares.into_iter().map(with_only).collect()
    }

    /// The lake as it would be after a commit of these files.
    pub fn with_files(&self, added: Vec<DataFile>, removed: &[String]) -> Arc<Self> {
        let mut next = Self { number: self.number + 1, ..self.clone() };
        next.change(added, removed);
        Arc::new(next)
    }

    /// Moves on to the next commit.
    pub(super) fn advance(&mut self, commit: Commit) -> Result<()> {
        if commit.parent != self.hash {
            let cause = format!("its hash is not the one that commit {} recorded", commit.number);
            return Err(log::corrupt(&log::entry_path(self.number), cause));
        }
        self.number = commit.number;
        self.time = commit.time;
        self.hash = commit.hash;
        self.properties.extend(commit.properties);
        for table in self.tables.values_mut().filter(|_| !commit.lost.is_empty()) {
            let table = Arc::make_mut(table);
            for file in table.files.iter().filter(|file| commit.lost.contains(&file.path)) {
                table.gaps.push(file.first_commit()..commit.number);
                table.changed_at = commit.number;
            }
        }
        self.change(commit.added, &commit.removed);
        Ok(())
    }

    fn change(&mut self, added: Vec<DataFile>, removed: &[String]) {
        if !removed.is_empty() {
            let removed: HashSet<&str> = removed.iter().map(String::as_str).collect();
            for table in self.tables.values_mut() {
                Arc::make_mut(table).files.retain(|file| !removed.contains(file.path.as_str()));
            }
        }
        for file in added {
            let table = Arc::make_mut(self.tables.entry(file.table.clone()).or_default());
            if file.merged.is_none() {
                table.changed_at = self.number;
            }
            table.files.push(Arc::new(DataFile { commit: self.number, ..file }));
        }
    }
}

//! Chooses the files to rewrite, from the log alone.
//!
//! Small files merge in size tiers, so a row is rewritten a few times in its life and a table has
//! a few small files however many commits made it. A full file is rewritten only by a purge.

use std::sync::Arc;

use itertools::Itertools;

use crate::lake::{Bounds, DataFile, Snapshot, Table};
use crate::query::catalog;

/// A small file is left alone while it is this many times as large as all smaller ones together.
const TIER: u64 = 4;
const FULL_BYTES: u64 = 8 << 20;
const FULL_ROWS: u64 = 200_000;
/// Only readers of the past open these files, so they may gather.
const PAST_FILES: usize = 4;
/// A family is purged when one version in this many has ended.
const PURGE_SHARE: u64 = 8;

/// How much work a merge takes on.
#[derive(Clone, Copy, Debug)]
pub struct Effort {
    /// Files below this size are merged whatever their tier.
    floor: u64,
    /// About how many unpacked bytes one rewrite holds in memory.
    memory: u64,
}

impl Effort {
    pub const SCHEDULED: Self = Self { floor: 2 << 20, memory: 256 << 20 };
    pub const BACKGROUND: Self = Self { floor: 64 << 10, memory: 24 << 20 };
}

pub type Files = Vec<Arc<DataFile>>;

/// Tables that share a table of retractions, or one table that has none.
#[derive(Debug)]
pub struct Family {
    pub tables: Vec<&'static Table>,
    pub retractions: Option<&'static Table>,
}

pub fn families() -> Vec<Family> {
    let family = |table: &'static Table| {
        if catalog::is_retractions(table) {
            let shares = |other: &&Table| other.retractions.is_some_and(|of| of.name == table.name);
            Some(Family { tables: catalog::tables().filter(shares).collect(), retractions: Some(table) })
        } else {
            table.retractions.is_none().then(|| Family { tables: vec![table], retractions: None })
        }
    };
    catalog::tables().filter_map(family).collect()
}

impl Family {
    /// Whether so many versions have ended that moving them all out of the way pays.
    pub fn is_due_for_purge(&self, snapshot: &Snapshot) -> bool {
        let Some(retractions) = self.retractions else { return false };
        // A table of a newer vulnlake may share these retractions, and its ended rows would return.
        if snapshot.all_files().any(|file| catalog::table(&file.table).is_none()) {
            return false;
        }
        // A table with a unique key comes closest to one row a version.
        let measure =
            self.tables.iter().map(|table| (!table.unique.is_empty(), snapshot.row_count(table))).max();
        snapshot.row_count(retractions) * PURGE_SHARE > measure.map_or(0, |(_, rows)| rows)
    }
}

pub fn past_since(file: &DataFile) -> Option<u64> {
    file.merged?.past_since
}

/// An estimate of the file's size in memory. The log gives the size of large columns only.
fn unpacked(file: &DataFile) -> u64 {
    file.column_bytes.values().sum::<u64>() + (file.size * 32).min(1 << 20) + file.rows * 128
}

/// The file's folder without its date. Merging across dates keeps the count of files flat.
fn partition(file: &DataFile) -> &str {
    let folder = file.path.rsplit_once('/').map_or("", |(folder, _)| folder);
    folder.split("/date=").next().unwrap_or(folder)
}

impl Effort {
    /// The groups of `files` that are worth merging. They are all current or all past.
    pub fn small_groups<'a>(
        self,
        table: &Table,
        files: impl Iterator<Item = &'a Arc<DataFile>>,
    ) -> Vec<Files> {
        let is_small = |file: &&Arc<DataFile>| {
            file.size < FULL_BYTES && file.rows < FULL_ROWS && unpacked(file) < self.memory / 2
        };
        let classes =
            files.filter(is_small).into_group_map_by(|file| (partition(file), past_since(file).is_some()));
        let mut groups = Vec::new();
        for ((_, is_past), mut class) in classes {
            class.sort_by_key(|file| file.size);
            let (mut smaller, mut chosen) = (0, 0);
            for (index, file) in class.iter().enumerate() {
                if file.size < self.floor.max(smaller * TIER) {
                    chosen = index + 1;
                }
                smaller += file.size;
            }
            if !is_past || chosen >= PAST_FILES {
                groups.extend(self.groups(table, class.into_iter().take(chosen)));
            }
        }
        groups.retain(|group| group.len() > 1);
        groups
    }

    /// Packs all of `files` into groups that fit in memory, keeping neighbours together.
    pub fn groups<'a>(self, table: &Table, files: impl Iterator<Item = &'a Arc<DataFile>>) -> Vec<Files> {
        let least_key = |file: &'a DataFile| match table.order.first().and_then(|key| file.bounds.get(*key)) {
            Some(Bounds::Int(least, _)) => (*least, ""),
            Some(Bounds::Text(least, _)) => (0, least.as_str()),
            None => (0, ""),
        };
        let class = |file: &'a DataFile| (partition(file), past_since(file).is_some());
        let (mut groups, mut last, mut held) = (Vec::<Files>::new(), None, 0);
        for file in files.sorted_by_key(|file| (class(file), least_key(file), file.first_commit())) {
            held += unpacked(file);
            match groups.last_mut() {
                Some(group) if last == Some(class(file)) && held <= self.memory => group.push(file.clone()),
                _ => {
                    groups.push(vec![file.clone()]);
                    (last, held) = (Some(class(file)), unpacked(file));
                }
            }
        }
        groups
    }
}

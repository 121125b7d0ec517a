//! Seals carry the log's proof from files over to rows.
//!
//! The hash chain fixes each file that a commit added, but merging replaces files. So `compact`
//! also records, for each table, the sum of the SHA-256 of every row up to some commit. That does
//! not depend on which files hold the rows, and once in the log it is covered by the chain.

use std::sync::Arc;

use anyhow::{Context, Result};
use arrow::array::RecordBatch;
use futures::{StreamExt, stream};

use crate::column;
use crate::digest::{sha256, short};
use crate::lake::{DataFile, LAKE_COMMIT, Lake, Snapshot, Table, Transaction};
use crate::query::commit_log::LOG_ENTRY;
use crate::query::{catalog, named_encoder};

const PREFIX: &str = "seal/";
const PARALLEL_FILES: usize = 8;

/// A table's columns of raw bodies, and the column of their SHA-256. A seal covers such a body
/// through its hash, so that retention may drop it.
#[derive(Debug)]
pub struct Bodies {
    pub table: &'static str,
    pub columns: &'static [&'static str],
    pub hash: &'static str,
}

const BODIES: &[Bodies] = &[
    Bodies { table: "revision", columns: &["raw_json", "raw_bytes"], hash: "digest" },
    Bodies { table: "sbom_file", columns: &["raw_bytes"], hash: "raw_hash" },
    Bodies { table: "observation", columns: &["raw_json", "raw_bytes"], hash: "body_digest" },
];

pub fn bodies(table: &Table) -> Option<&'static Bodies> {
    BODIES.iter().find(|bodies| bodies.table == table.name)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sum([u128; 2]);

impl std::ops::AddAssign for Sum {
    fn add_assign(&mut self, Self([high, low]): Self) {
        let (low, carry) = self.0[1].overflowing_add(low);
        self.0 = [self.0[0].wrapping_add(high).wrapping_add(carry.into()), low];
    }
}

/// The sum of a table's rows whose `lake_commit` is at most `through`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Seal {
    pub through: u64,
    pub sum: Sum,
}

impl Seal {
    /// The seal in `then`, if it holds in `now`. One from before a loss counts rows that are gone.
    pub fn of(then: &Snapshot, table: &Table, now: &Snapshot) -> Option<Self> {
        let (through, sum) = then.properties.get(&format!("{PREFIX}{}", table.name))?.split_once(':')?;
        let (high, low) = sum.split_at_checked(32)?;
        let half = |digits| u128::from_str_radix(digits, 16).ok();
        let through = through.parse().ok().filter(|through| *through >= now.lost_at(table))?;
        Some(Self { through, sum: Sum([half(high)?, half(low)?]) })
    }
}

/// Each row's commit and hash.
pub fn row_hashes(table: &Table, batch: &RecordBatch) -> Result<Vec<(u64, Sum)>> {
    let skipped = bodies(table).map_or(&[][..], |bodies| bodies.columns);
    let names = batch.schema_ref().fields().iter().map(|field| field.name().as_str());
    let encode = named_encoder(names.zip(batch.columns()).filter(|(name, _)| !skipped.contains(name)))?;
    let mut bytes = Vec::new();
    let hash = |(row, commit): (usize, &i64)| {
        bytes.clear();
        encode(row, &mut bytes);
        let digest = sha256(&bytes);
        (commit.cast_unsigned(), Sum([short(&digest), short(&digest[16..])]))
    };
    Ok(column::ints(batch, LAKE_COMMIT)?.values().iter().enumerate().map(hash).collect())
}

/// The tables that are sealed. The copy of the log is checked against the log itself.
pub fn tables() -> impl Iterator<Item = &'static Table> {
    catalog::tables().filter(|table| table.name != LOG_ENTRY.name)
}

async fn sum_after(lake: Lake, table: &'static Table, file: Arc<DataFile>, after: u64) -> Result<Sum> {
    let skipped = bodies(table).map_or(&[][..], |bodies| bodies.columns);
    let batches = lake.rows(table, &file, skipped).await?;
    let sum = move || {
        let mut sum = Sum::default();
        for batch in batches {
            row_hashes(table, &batch?)?
                .into_iter()
                .filter(|(commit, _)| *commit > after)
                .for_each(|(_, hash)| sum += hash);
        }
        Ok(sum)
    };
    tokio::task::spawn_blocking(sum).await?
}

/// Extends each seal to `snapshot`, reading only the files with newer rows. Any seal is true by
/// itself, so this need not conflict with anything.
pub async fn extend(transaction: &mut Transaction, snapshot: &Snapshot) -> Result<()> {
    let seal_of = |table| (table, Seal::of(snapshot, table, snapshot).unwrap_or_default());
    let mut seals: Vec<_> = tables().map(seal_of).collect();
    seals.retain(|(table, seal)| snapshot.changed_at(table.name) > seal.through);
    let mut sums = Vec::new();
    for (index, &(table, Seal { through, .. })) in seals.iter().enumerate() {
        for file in snapshot.files(table).filter(|file| file.last_commit() > through) {
            let sum = sum_after(transaction.lake().clone(), table, file.clone(), through);
            sums.push(async move { (index, tokio::spawn(sum).await) });
        }
    }
    let mut sums = stream::iter(sums).buffer_unordered(PARALLEL_FILES);
    while let Some((index, sum)) = sums.next().await {
        let (table, seal) = &mut seals[index];
        seal.sum += sum?.with_context(|| format!("cannot seal {}", table.name))?;
    }
    for (table, Seal { sum: Sum([high, low]), .. }) in seals {
        let seal = format!("{}:{high:032x}{low:032x}", snapshot.number);
        transaction.set_property(&format!("{PREFIX}{}", table.name), &seal);
    }
    Ok(())
}

//! Reads every file of a table: its hash, the hash of each raw body, and the sums that seals need.

use std::sync::Arc;

use anyhow::Result;
use arrow::array::{Array, AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use futures::future::try_join_all;
use itertools::Itertools;
use tokio::sync::Semaphore;

use crate::column;
use crate::digest::sha256;
use crate::job::compact::bodies_dropped_before;
use crate::job::seal::{self, Bodies, Seal, Sum};
use crate::lake::{Damage, DataFile, Error, Lake, Snapshot, Table};
use crate::time::Time;

#[derive(Debug, Default)]
pub struct Findings {
    pub damage: Vec<Damage>,
    /// A file, and the recorded hash of a body in it that has another.
    pub false_hashes: Vec<(String, String)>,
    pub bodies: u64,
    pub skipped: u64,
    /// For each seal that was given, what the rows add up to.
    pub sums: Vec<Sum>,
}

impl Findings {
    fn check_bodies(
        &mut self,
        bodies: &Bodies,
        batch: &RecordBatch,
        file: &DataFile,
        dropped_before: Option<Time>,
    ) -> Result<()> {
        let observed = column::times(batch, "observed_at").ok();
        let as_bytes = |name: &str| cast(&batch[name], &DataType::Binary);
        let (columns, hashes): (Vec<_>, _) =
            (bodies.columns.iter().copied().map(as_bytes).try_collect()?, as_bytes(bodies.hash)?);
        let is_hex = batch[bodies.hash].data_type().is_string();
        for (row, hash) in hashes.as_binary::<i32>().iter().enumerate() {
            let Some(recorded) = hash else { continue };
            let recorded =
                if is_hex { String::from_utf8_lossy(recorded).into() } else { hex::encode(recorded) };
            let body = columns
                .iter()
                .find(|column| column.is_valid(row))
                .map(|column| column.as_binary::<i32>().value(row));
            if body.is_none() && observed.is_some_and(|times| times.get(row) < dropped_before) {
                self.skipped += 1;
                continue;
            }
            self.bodies += 1;
            if body.is_none_or(|body| hex::encode(sha256(body)) != recorded) {
                self.false_hashes.push((file.path.clone(), recorded));
            }
        }
        Ok(())
    }
}

async fn check_file(
    lake: Lake,
    table: &'static Table,
    file: Arc<DataFile>,
    seals: Vec<Seal>,
    dropped_before: Option<Time>,
) -> Result<Findings> {
    let mut findings = Findings { sums: vec![Sum::default(); seals.len()], ..Findings::default() };
    let batches = match lake.rows(table, &file, &[]).await {
        Err(Error::Damaged { cause, .. }) => {
            return Ok(Findings { damage: vec![Damage { file, cause }], ..findings });
        }
        batches => batches?,
    };
    let is_sealed = seals.iter().any(|seal| file.first_commit() <= seal.through);
    let check = move || {
        for batch in batches.take_while(|_| is_sealed || seal::bodies(table).is_some()) {
            let batch = batch?;
            if let Some(bodies) = seal::bodies(table) {
                findings.check_bodies(bodies, &batch, &file, dropped_before)?;
            }
            for (commit, hash) in if is_sealed { seal::row_hashes(table, &batch)? } else { Vec::new() } {
                let covering =
                    findings.sums.iter_mut().zip(&seals).filter(|(_, seal)| commit <= seal.through);
                covering.for_each(|(sum, _)| *sum += hash);
            }
        }
        Ok(findings)
    };
    tokio::task::spawn_blocking(check).await?
}

pub async fn check(
    lake: &Lake,
    snapshot: &Snapshot,
    table: &'static Table,
    seals: &[Seal],
    readers: &Arc<Semaphore>,
) -> Result<Findings> {
    let tasks = snapshot.files(table).map(|file| {
        let check =
            check_file(lake.clone(), table, file.clone(), seals.to_vec(), bodies_dropped_before(snapshot));
        let readers = readers.clone();
        tokio::spawn(async move {
            let _turn = readers.acquire().await?;
            check.await
        })
    });
    let mut all = Findings { sums: vec![Sum::default(); seals.len()], ..Findings::default() };
    for one in try_join_all(tasks).await? {
        let one = one?;
        all.damage.extend(one.damage);
        all.false_hashes.extend(one.false_hashes);
        all.bodies += one.bodies;
        all.skipped += one.skipped;
        all.sums.iter_mut().zip(one.sums).for_each(|(all, one)| *all += one);
    }
    Ok(all)
}

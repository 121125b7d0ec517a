//! Drops the raw bodies of old alert observations: the one exception to append-only. Every row and
//! every typed column stays, and so does each body that shows a withdrawal or has not been parsed.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::Result;
use arrow::array::{Array, BooleanArray, RecordBatch};
use arrow::compute::nullif;

use super::merge::write_all;
use super::rewrite::{self, Fate, Rewrite};
use crate::alert::tables::OBSERVATION;
use crate::column;
use crate::lake::{DataFile, Lake, Snapshot};
use crate::time::{self, Time};

const BODIES: [&str; 2] = ["raw_json", "raw_bytes"];
/// No body of an observation from this time on has been dropped.
const DROPPED_BEFORE: &str = "bodies_dropped_before";
/// `COMMIT TIME`: the observations up to that commit and before that time need no other look.
const DONE: &str = "retention_done";

pub fn bodies_dropped_before(snapshot: &Snapshot) -> Option<Time> {
    time::parse(snapshot.properties.get(DROPPED_BEFORE)?)
}

fn may_hold_old_bodies(file: &DataFile, snapshot: &Snapshot, cutoff: Time) -> bool {
    let (earliest, latest) = file.int_bounds("observed_at").unwrap_or((i64::MIN, i64::MAX));
    let is_done = || {
        let (commit, time) = snapshot.properties.get(DONE)?.split_once(' ')?;
        Some(file.last_commit() <= commit.parse().ok()? && latest < time::parse(time)?.timestamp_micros())
    };
    earliest < cutoff.timestamp_micros() && is_done() != Some(true)
}

/// The batch without its old bodies, and how many those were.
fn without_old_bodies(batch: RecordBatch, cutoff: Time) -> Result<(RecordBatch, usize)> {
    let (times, effects) = (column::times(&batch, "observed_at")?, column::strings(&batch, "effect")?);
    let (bodies, errors) = (BODIES.map(|name| &batch[name]), &batch["error"]);
    let is_dropped = effects.iter().enumerate().map(|(row, effect)| {
        let is_needed = effect == Some("withdrawal") || errors.is_valid(row);
        times.get(row) < Some(cutoff) && !is_needed && bodies.iter().any(|body| body.is_valid(row))
    });
    let is_dropped: BooleanArray = is_dropped.collect();
    let (schema, mut columns, _) = batch.into_parts();
    for name in BODIES {
        let body = &mut columns[schema.index_of(name)?];
        *body = nullif(body, &is_dropped)?;
    }
    Ok((RecordBatch::try_new(schema, columns)?, is_dropped.true_count()))
}

/// Drops the bodies observed before `cutoff`, in one commit, and returns how many.
pub async fn drop_bodies(lake: &Lake, cutoff: Time, is_dry_run: bool) -> Result<u64> {
    loop {
        let mut transaction = lake.begin("retention").await?;
        let base = transaction.base().untracked();
        let files = base.files(&OBSERVATION).filter(|file| may_hold_old_bodies(file, &base, cutoff));
        let rewrites =
            files.map(|file| Rewrite { table: &OBSERVATION, files: vec![file.clone()], fate: Fate::Stay });
        let (count, (replaced, replacements)) = (Arc::new(AtomicU64::new(0)), crossbeam_channel::unbounded());
        let counted = count.clone();
        let written = write_all(lake, rewrites.collect(), move |rewrite, lake, stage| {
            let batches = rewrite::load(lake, rewrite.table, &rewrite.files)?;
            let thinned = batches.into_iter().map(|batch| without_old_bodies(batch, cutoff));
            let (batches, dropped): (Vec<_>, Vec<_>) =
                thinned.collect::<Result<Vec<_>>>()?.into_iter().unzip();
            let dropped: usize = dropped.into_iter().sum();
            counted.fetch_add(dropped as u64, Relaxed);
            if dropped > 0 && !is_dry_run {
                rewrite.write(stage, &batches)?;
                replaced.send(rewrite.files.clone())?;
            }
            Ok(())
        });
        let (written, count) = (written.await?, count.load(Relaxed));
        if written.is_empty() {
            return Ok(count);
        }
        replacements.try_iter().flatten().for_each(|file| transaction.replace(&file));
        transaction.add(written.iter().cloned());
        transaction.count("bodies dropped", count);
        transaction.property(DROPPED_BEFORE);
        transaction.set_property(
            DROPPED_BEFORE,
            &bodies_dropped_before(&base).map_or(cutoff, |before| before.max(cutoff)).to_rfc3339(),
        );
        transaction.set_property(DONE, &format!("{} {}", base.number, cutoff.to_rfc3339()));
        if transaction.commit().await?.is_settled() {
            return Ok(count);
        }
        lake.discard(&written).await;
    }
}

//! Writes a group of files again as merged ones: the same rows, sorted, each with its commit.

use std::sync::Arc;

use anyhow::{Context, Result};
use arrow::array::RecordBatch;
use arrow::compute::{BatchCoalescer, interleave_record_batch};
use arrow::row::{RowConverter, SortField};
use futures::{StreamExt, stream};
use itertools::Itertools;
use tokio::runtime::Handle;

use super::plan::{Files, past_since};
use crate::column;
use crate::lake::{LAKE_COMMIT, Lake, Stage, Table, VERSION};

const READ_AHEAD: usize = 32;
const BATCH_ROWS: usize = 1024;

pub type Ended = foldhash::HashSet<i64>;

#[derive(Clone)]
pub struct Rewrite {
    pub table: &'static Table,
    /// Of one partition, and all current or all past.
    pub files: Files,
    pub fate: Fate,
}

/// Which current rows go to files that only readers of the past open, and from which commit on.
#[derive(Clone)]
pub enum Fate {
    Stay,
    EndedLeave(Arc<Ended>, u64),
    AllLeave(u64),
}

/// The rows of `files` with their commits, in batches of a useful size. This blocks.
pub fn load(lake: &Lake, table: &'static Table, files: &Files) -> Result<Vec<RecordBatch>> {
    let runtime = Handle::current();
    let mut readers = stream::iter(files).map(|file| lake.rows(table, file, &[])).buffered(READ_AHEAD);
    let mut batches = BatchCoalescer::new(table.merged_schema(), BATCH_ROWS)
        .with_biggest_coalesce_batch_size(Some(BATCH_ROWS / 2));
    while let Some(reader) = runtime.block_on(readers.next()) {
        for batch in reader? {
            batches.push_batch(batch?)?;
        }
    }
    batches.finish_buffered_batch()?;
    Ok(std::iter::from_fn(|| batches.next_completed_batch()).collect())
}

impl Rewrite {
    /// This blocks.
    pub fn run(&self, lake: &Lake, stage: &Stage) -> Result<()> {
        self.write(stage, &load(lake, self.table, &self.files)?)
    }

    pub fn write(&self, stage: &Stage, batches: &[RecordBatch]) -> Result<()> {
        let places = self.sorted(batches)?;
        let parts = match (self.files.iter().filter_map(|file| past_since(file)).max(), &self.fate) {
            (Some(since), _) | (None, &Fate::AllLeave(since)) => vec![(places, Some(since))],
            (None, Fate::Stay) => vec![(places, None)],
            (None, Fate::EndedLeave(ended, since)) => {
                let versions: Vec<_> =
                    batches.iter().map(|batch| column::ints(batch, VERSION)).try_collect()?;
                let (past, current) = places
                    .into_iter()
                    .partition(|(batch, row)| ended.contains(&versions[*batch].value(*row)));
                vec![(current, None), (past, Some(*since))]
            }
        };
        let oldest =
            self.files.iter().min_by_key(|file| file.first_commit()).context("no file to rewrite")?;
        let batches: Vec<&RecordBatch> = batches.iter().collect();
        for (places, past_since) in parts {
            let mut writer = stage.writer(self.table).beside(oldest).merging(past_since);
            for places in places.chunks(BATCH_ROWS * 4) {
                writer.write(&interleave_record_batch(&batches, places)?)?;
            }
            writer.finish()?;
        }
        Ok(())
    }

    /// Each row's batch and index, in the table's order and then in log order.
    fn sorted(&self, batches: &[RecordBatch]) -> Result<Vec<(usize, usize)>> {
        let schema = self.table.merged_schema();
        let names = self.table.order.iter().chain(&[LAKE_COMMIT, "position"]);
        let keys: Vec<usize> = names.filter_map(|name| schema.index_of(name).ok()).collect();
        let fields = keys.iter().map(|key| SortField::new(schema.field(*key).data_type().clone()));
        let converter = RowConverter::new(fields.collect())?;
        let (mut rows, mut places) = (converter.empty_rows(0, 0), Vec::new());
        for (index, batch) in batches.iter().enumerate() {
            converter.append(&mut rows, batch.project(&keys)?.columns())?;
            places.extend((0..batch.num_rows()).map(|row| (index, row)));
        }
        Ok(rows.iter().zip(places).sorted_by(|a, b| a.0.cmp(&b.0)).map(|(_, place)| place).collect())
    }
}

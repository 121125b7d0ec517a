//! The current records in memory: their ids and links, and rows found by key.

use anyhow::{Context, Result};
use arrow::array::RecordBatch;
use arrow::compute::interleave_record_batch;
use foldhash::{HashMap, HashMapExt};

use crate::advisory::Source;
use crate::advisory::group::Graph;
use crate::column::{self, row_count};
use crate::lake::{LAKE_COMMIT, VERSION};

/// What [`Records`] needs of each record.
pub const COLUMNS: &[&str] = &[VERSION, "source", "source_id", "aliases", LAKE_COMMIT];

/// A batch, and a row in it.
pub type Place = (usize, usize);

#[derive(Clone, Copy, Debug)]
pub struct Record {
    pub version: i64,
    pub source: Source,
    is_new: bool,
}

pub struct Records<'a> {
    batches: &'a [RecordBatch],
    records: Vec<Record>,
}

impl<'a> Records<'a> {
    /// Those that `commit` added are the new ones. Without one, all are.
    pub fn new(batches: &'a [RecordBatch], commit: Option<u64>) -> Result<Self> {
        let mut records = Vec::with_capacity(row_count(batches));
        for batch in batches {
            let (versions, commits) = (column::ints(batch, VERSION)?, column::ints(batch, LAKE_COMMIT)?);
            for (row, source) in column::texts(batch, "source")?.iter().enumerate() {
                let source =
                    source.and_then(Source::named).context("the lake has a record of an unknown source")?;
                records.push(Record {
                    version: versions.value(row),
                    source,
                    is_new: commit.is_none_or(|commit| commits.value(row) == commit.cast_signed()),
                });
            }
        }
        Ok(Self { batches, records })
    }

    pub fn len(&self) -> usize {
        self.records.len()
    }

    pub fn get(&self, index: u32) -> Record {
        self.records[index as usize]
    }

    pub fn new_ones(&self) -> impl Iterator<Item = u32> {
        (0..).zip(&self.records).filter(|(_, record)| record.is_new).map(|(index, _)| index)
    }

    pub fn is_mostly_new(&self) -> bool {
        self.new_ones().count() * 2 > self.records.len()
    }

    pub fn graph(&self) -> Result<Graph<'a>> {
        let mut graph = Graph::with_capacity(self.records.len());
        let mut records = self.records.iter();
        for batch in self.batches {
            let (ids, aliases) = (column::texts(batch, "source_id")?, column::text_lists(batch, "aliases")?);
            for (row, record) in (0..batch.num_rows()).zip(&mut records) {
                graph.add(record.source, ids.value(row), aliases.get(row));
            }
        }
        Ok(graph)
    }
}

/// Rows that are found by an integer key.
pub struct Indexed {
    batches: Vec<RecordBatch>,
    places: HashMap<i64, (u32, u32)>,
}

impl Indexed {
    pub fn by_int(batches: Vec<RecordBatch>, key: &str) -> Result<Self> {
        let mut places = HashMap::with_capacity(row_count(&batches));
        for (index, batch) in (0..).zip(&batches) {
            places.extend(
                column::ints(batch, key)?.values().iter().zip(0..).map(|(key, row)| (*key, (index, row))),
            );
        }
        Ok(Self { batches, places })
    }

    /// The rows of `keys`, of which there is at least one, in that order.
    pub fn gather(&self, keys: impl Iterator<Item = i64>) -> Result<RecordBatch> {
        let places =
            keys.map(|key| self.places.get(&key).map(|(batch, row)| (*batch as usize, *row as usize)));
        let places: Vec<Place> = places.collect::<Option<_>>().context("a current row could not be read")?;
        Ok(interleave_record_batch(&self.batches.iter().collect::<Vec<_>>(), &places)?)
    }
}

pub fn rows_by_text<'a>(batches: &'a [RecordBatch], key: &str) -> Result<HashMap<&'a str, Place>> {
    let mut places = HashMap::with_capacity(row_count(batches));
    for (index, batch) in batches.iter().enumerate() {
        places.extend(
            column::texts(batch, key)?.iter().flatten().enumerate().map(|(row, key)| (key, (index, row))),
        );
    }
    Ok(places)
}

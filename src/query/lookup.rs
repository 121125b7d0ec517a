//! The current rows of a stored table that have one of many keys, read straight from Parquet.
//!
//! It gives what [`Session::read`](super::Session::read) gives, for jobs that count milliseconds or open
//! thousands of files: nothing is planned, and the page index skips pages however many keys there are.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, ensure};
use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::{DataType, Fields, Schema};
use bytes::Bytes;
use foldhash::HashMap;
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use object_store::ObjectStoreExt;
use parquet::arrow::arrow_reader::{
    ArrowPredicateFn, ArrowReaderMetadata, ArrowReaderOptions, RowFilter, RowSelection, RowSelector,
};
use parquet::arrow::async_reader::AsyncFileReader;
use parquet::arrow::{ParquetRecordBatchStreamBuilder, ProjectionMask, parquet_to_arrow_schema};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaData, ParquetMetaDataReader};
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use serde::de::DeserializeOwned;
use tokio::sync::OnceCell;

use super::provider::overlap;
use super::{KeySet, output};
use crate::column;
use crate::lake::store::Store;
use crate::lake::{Bounds, DataFile, FOOTER_BYTES, Lake, Snapshot, Table, VERSION};

const FILES_AT_ONCE: usize = 32;
const BATCH_ROWS: usize = 8192;

/// Sorted row versions.
type Ended = Arc<[i64]>;

#[derive(Debug)]
pub struct Lookup {
    store: Store,
    snapshot: Arc<Snapshot>,
    ended: Mutex<HashMap<&'static str, Arc<OnceCell<Ended>>>>,
}

/// What each file is asked for.
struct Request {
    columns: Vec<String>,
    only: Option<Keys>,
    ended: Ended,
}

struct Keys {
    column: String,
    set: Arc<KeySet>,
    sorted_ints: Vec<i64>,
    sorted_bytes: Vec<Box<[u8]>>,
}

impl Lookup {
    /// `snapshot` is the newest commit or a preview of the next, not a past one.
    pub fn new(lake: &Lake, snapshot: Arc<Snapshot>) -> Self {
        Self { store: lake.store().clone(), snapshot, ended: Mutex::default() }
    }

    pub fn snapshot(&self) -> &Arc<Snapshot> {
        &self.snapshot
    }

    /// At least these columns of the rows whose `key` is in `set`.
    pub async fn read(
        &self,
        table: &'static Table,
        columns: &[&str],
        key: &str,
        set: KeySet,
    ) -> Result<Vec<RecordBatch>> {
        ensure!(!self.snapshot.is_past, "a lookup cannot read a past commit");
        let ended = match table.retractions {
            Some(retractions) => self.ended(retractions).await?,
            None => Ended::default(),
        };
        let columns =
            columns.iter().copied().chain((!ended.is_empty()).then_some(VERSION)).map(Into::into).collect();
        self.read_files(table, Request { columns, only: Some(Keys::new(key, set)), ended }).await
    }

    /// Every declared column of those rows.
    pub async fn read_all(
        &self,
        table: &'static Table,
        (key, set): (&str, KeySet),
    ) -> Result<Vec<RecordBatch>> {
        let columns = (table.columns)();
        self.read(table, &columns.iter().map(|column| column.field.name().as_str()).collect_vec(), key, set)
            .await
    }

    /// The same for a small table, as its row structs.
    pub async fn read_rows<T: DeserializeOwned>(
        &self,
        table: &'static Table,
        only: (&str, KeySet),
    ) -> Result<Vec<T>> {
        output::deserialize(&self.read_all(table, only).await?)
    }

    async fn ended(&self, retractions: &'static Table) -> Result<Ended> {
        let cell = self
            .ended
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(retractions.name)
            .or_default()
            .clone();
        let read = async || -> Result<Ended> {
            let request = Request { columns: vec![VERSION.into()], only: None, ended: Ended::default() };
            let mut versions: Vec<i64> = Vec::new();
            for batch in self.read_files(retractions, request).await? {
                versions.extend(column::ints(&batch, VERSION)?.values());
            }
            versions.sort_unstable();
            versions.dedup();
            Ok(versions.into())
        };
        cell.get_or_try_init(read).await.cloned()
    }

    async fn read_files(&self, table: &'static Table, request: Request) -> Result<Vec<RecordBatch>> {
        let files = self.snapshot.current_files(table).filter(|file| {
            let (ended, room) = overlap(&request.ended, file);
            ended < room && request.only.as_ref().is_none_or(|keys| keys.may_be_in(file))
        });
        let files = files.cloned().collect_vec();
        let (store, request) = (self.store.clone(), Arc::new(request));
        let tasks = stream::iter(files).map(move |file| {
            let (store, request) = (store.clone(), request.clone());
            tokio::spawn(async move {
                read_file(store, &file, &request).await.with_context(|| format!("cannot read {}", file.path))
            })
        });
        let mut tasks = tasks.buffered(FILES_AT_ONCE).boxed();
        let mut batches = Vec::new();
        while let Some(found) = tasks.try_next().await? {
            batches.extend(found?);
        }
        Ok(batches)
    }
}

async fn read_file(store: Store, file: &Arc<DataFile>, request: &Request) -> Result<Vec<RecordBatch>> {
    let tail_start = file.size.saturating_sub(FOOTER_BYTES);
    let tail = store.get_range(&file.location(), tail_start..file.size).await?;
    ensure!(tail.len() as u64 == file.size - tail_start, "it is shorter than the log says");
    let mut source = Source { store, file: file.clone(), tail_start, tail };
    let metadata = source.get_metadata(None).await?;
    let leaves = metadata.file_metadata().schema_descr();
    let stored = parquet_to_arrow_schema(leaves, None)?;
    let viewed = stored.fields().iter().map(|field| match field.data_type() {
        DataType::Utf8 => Arc::new(field.as_ref().clone().with_data_type(DataType::Utf8View)),
        _ => field.clone(),
    });
    let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(viewed.collect::<Fields>())));
    let roots: Vec<usize> = request.columns.iter().map(|name| stored.index_of(name)).try_collect()?;
    let mut reader = ParquetRecordBatchStreamBuilder::new_with_metadata(
        source,
        ArrowReaderMetadata::try_new(metadata.clone(), options)?,
    )
    .with_projection(ProjectionMask::roots(leaves, roots))
    .with_batch_size(BATCH_ROWS)
    .with_max_predicate_cache_size(0);
    if let Some(keys) = &request.only {
        let leaf = leaves.columns().iter().position(|leaf| leaf.path().parts() == [keys.column.as_str()]);
        let leaf = leaf.with_context(|| format!("it has no column {}", keys.column))?;
        let set = keys.set.clone();
        let holds = move |batch: RecordBatch| Ok(set.test(batch.column(0))?);
        let predicate = ArrowPredicateFn::new(ProjectionMask::leaves(leaves, [leaf]), holds);
        reader = reader.with_row_filter(RowFilter::new(vec![Box::new(predicate)]));
        if let Some(pages) = keys.pages(&metadata, leaf) {
            reader = reader.with_row_selection(pages);
        }
    }
    let batches: Vec<RecordBatch> = reader.build()?.try_collect().await?;
    if overlap(&request.ended, file).0 == 0 {
        return Ok(batches);
    }
    let current = |batch: &RecordBatch| {
        let is_current = |version| request.ended.binary_search(&version).is_err();
        Ok(filter_record_batch(batch, &BooleanArray::from_unary(column::ints(batch, VERSION)?, is_current))?)
    };
    batches.iter().map(current).collect()
}

impl Keys {
    fn new(column: &str, set: KeySet) -> Self {
        let (sorted_ints, sorted_bytes) = match &set {
            KeySet::Ints(keys) => (keys.iter().copied().sorted_unstable().collect(), Vec::new()),
            KeySet::Bytes(keys) => (Vec::new(), keys.iter().cloned().sorted_unstable().collect()),
        };
        Self { column: column.into(), set: Arc::new(set), sorted_ints, sorted_bytes }
    }

    fn has_int_in(&self, least: i64, greatest: i64) -> bool {
        let keys = &self.sorted_ints;
        keys.get(keys.partition_point(|key| *key < least)).is_some_and(|key| *key <= greatest)
    }

    fn has_bytes_in(&self, least: &[u8], greatest: &[u8]) -> bool {
        let keys = &self.sorted_bytes;
        keys.get(keys.partition_point(|key| **key < *least)).is_some_and(|key| **key <= *greatest)
    }

    fn may_be_in(&self, file: &DataFile) -> bool {
        match file.bounds.get(&self.column) {
            Some(Bounds::Int(least, greatest)) => self.has_int_in(*least, *greatest),
            Some(Bounds::Text(least, greatest)) => self.has_bytes_in(least.as_bytes(), greatest.as_bytes()),
            None => !(self.sorted_ints.is_empty() && self.sorted_bytes.is_empty()),
        }
    }

    /// The rows of the pages whose bounds admit a key. None if the file has no page index.
    fn pages(&self, metadata: &ParquetMetaData, leaf: usize) -> Option<RowSelection> {
        let mut selectors = Vec::new();
        for (group, row_group) in metadata.row_groups().iter().enumerate() {
            let bounds = metadata.column_index()?.get(group)?.get(leaf)?;
            let pages = metadata.offset_index()?.get(group)?.get(leaf)?.page_locations();
            let starts = pages.iter().map(|page| page.first_row_index).chain([row_group.num_rows()]);
            for (page, (start, end)) in starts.tuple_windows().enumerate() {
                let may_hold = match bounds {
                    ColumnIndexMetaData::INT64(bounds) => bounds
                        .min_value(page)
                        .zip(bounds.max_value(page))
                        .map(|(min, max)| self.has_int_in(*min, *max)),
                    ColumnIndexMetaData::BYTE_ARRAY(bounds) => bounds
                        .min_value(page)
                        .zip(bounds.max_value(page))
                        .map(|(min, max)| self.has_bytes_in(min, max)),
                    _ => None,
                };
                selectors
                    .push(RowSelector { row_count: (end - start) as usize, skip: may_hold == Some(false) });
            }
        }
        Some(selectors.into())
    }
}

/// A file whose end has been fetched. That is all of a small file.
struct Source {
    store: Store,
    file: Arc<DataFile>,
    tail_start: u64,
    tail: Bytes,
}

impl AsyncFileReader for Source {
    fn get_bytes(&mut self, range: Range<u64>) -> BoxFuture<'_, ParquetResult<Bytes>> {
        async move { Ok(self.get_byte_ranges(vec![range]).await?.pop().unwrap_or_default()) }.boxed()
    }

    fn get_byte_ranges(&mut self, ranges: Vec<Range<u64>>) -> BoxFuture<'_, ParquetResult<Vec<Bytes>>> {
        let in_tail = |range: &Range<u64>| {
            let (start, end) =
                (range.start.checked_sub(self.tail_start)?, range.end.checked_sub(self.tail_start)?);
            self.tail.get(start as usize..end as usize).map(|bytes| self.tail.slice_ref(bytes))
        };
        let held: Option<Vec<Bytes>> = ranges.iter().map(in_tail).collect();
        let fetch = async move {
            match held {
                Some(held) => Ok(held),
                None => self.store.get_ranges(&self.file.location(), &ranges).await,
            }
        };
        fetch.map(|fetched| fetched.map_err(|error| ParquetError::External(error.into()))).boxed()
    }

    fn get_metadata<'a>(
        &'a mut self,
        _: Option<&'a ArrowReaderOptions>,
    ) -> BoxFuture<'a, ParquetResult<Arc<ParquetMetaData>>> {
        let (reader, size) =
            (ParquetMetaDataReader::new().with_page_index_policy(PageIndexPolicy::Optional), self.file.size);
        async move { Ok(Arc::new(reader.load_and_finish(self, size).await?)) }.boxed()
    }
}

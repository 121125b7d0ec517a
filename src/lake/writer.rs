//! Encodes one table's rows as Parquet files on the calling thread. Use a writer per thread.

use std::collections::BTreeMap;

use arrow::array::RecordBatch;
use arrow::compute::cast;
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use parquet::file::statistics::Statistics;

use super::encoder::Encoder;
use super::file::new_name;
use super::row::{Row, Rows};
use super::table::schema_of;
use super::{Bounds, Column, DataFile, LAKE_COMMIT, Merged, Result, Role, Stage, Table};
use crate::digest::sha256_hex;
use crate::time;

/// Rows are encoded once they would no longer fit a core's cache.
const BATCH_BYTES: usize = 1 << 20;
const BATCH_ROWS: usize = 4096;
/// A lookup decodes whole pages, so they are short.
const PAGE_ROWS: usize = 2048;
/// Evidence is mostly read whole, and each page of each column has a fixed cost.
const EVIDENCE_PAGE_ROWS: usize = 16 << 10;
/// Smaller columns do not sway a query plan, and would only lengthen the log.
const LARGE_COLUMN_BYTES: u64 = 256 << 10;

pub struct TableWriter {
    stage: Stage,
    table: &'static Table,
    columns: Vec<Column>,
    schema: SchemaRef,
    folder: String,
    /// Set for merged files: the commit from which their rows are all past, if there is one.
    merging: Option<Option<u64>>,
    rows: Rows,
    file: Option<Encoder>,
}

impl TableWriter {
    pub(super) fn new(stage: Stage, table: &'static Table) -> Self {
        let columns = (table.columns)();
        let writer = Self {
            stage,
            table,
            schema: schema_of(&columns),
            folder: table.folder(),
            merging: None,
            rows: Rows::new(&columns),
            columns,
            file: None,
        };
        if table.role == Role::Evidence { writer.in_partition(&today()) } else { writer }
    }

    /// Files evidence under `source=SOURCE/date=TODAY`.
    pub fn for_source(self, source: &str) -> Self {
        self.in_partition(&format!("source={source}/{}", today()))
    }

    /// Writes into the partition that holds `file`.
    pub fn beside(self, file: &DataFile) -> Self {
        Self {
            folder: file.path.rsplit_once('/').map_or(self.table.folder(), |(folder, _)| folder.into()),
            ..self
        }
    }

    fn in_partition(self, partition: &str) -> Self {
        Self { folder: format!("{}/{partition}", self.table.folder()), ..self }
    }

    /// Writes larger, harder-compressed files of rows that already have a `lake_commit`.
    pub fn merging(self, past_since: Option<u64>) -> Self {
        let columns = self.table.columns_with_commit();
        Self { schema: schema_of(&columns), columns, merging: Some(past_since), ..self }
    }

    pub fn push(&mut self, row: &impl Row) -> Result<()> {
        self.rows.push(row);
        // Adding up every column's size is not free, so it is done now and then.
        let is_large = self.rows.len().is_multiple_of(8) && self.rows.text_bytes() >= BATCH_BYTES;
        if is_large || self.rows.len() >= BATCH_ROWS { self.encode_rows() } else { Ok(()) }
    }

    /// Writes the table's columns out of `batch`, found by name and cast to their types.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.encode_rows()?;
        for start in (0..batch.num_rows()).step_by(BATCH_ROWS) {
            let part = batch.slice(start, BATCH_ROWS.min(batch.num_rows() - start));
            let columns = self.schema.fields().iter().map(|field| {
                let missing = || ArrowError::SchemaError(format!("no {}.{}", self.table.name, field.name()));
                cast(part.column_by_name(field.name()).ok_or_else(missing)?, field.data_type())
            });
            let part = RecordBatch::try_new(self.schema.clone(), columns.collect::<Result<_, _>>()?)?;
            self.encode(&part)?;
        }
        Ok(())
    }

    /// Hands the last file to the stage. A writer with no rows makes none.
    pub fn finish(mut self) -> Result<()> {
        self.encode_rows()?;
        self.close_file()
    }

    fn encode_rows(&mut self) -> Result<()> {
        if self.rows.is_empty() {
            return Ok(());
        }
        let batch = self.rows.finish()?;
        self.encode(&batch)
    }

    fn encode(&mut self, batch: &RecordBatch) -> Result<()> {
        let (level, row_groups) = if self.merging.is_some() { (5, 4) } else { (1, 1) };
        let page_rows = if self.table.role == Role::Evidence { EVIDENCE_PAGE_ROWS } else { PAGE_ROWS };
        let file = self.file.take().map_or_else(|| Encoder::new(&self.columns, level, page_rows), Ok)?;
        let file = self.file.insert(file);
        file.write(batch)?;
        if file.closed_groups() >= row_groups { self.close_file() } else { Ok(()) }
    }

    fn close_file(&mut self) -> Result<()> {
        let Some(file) = self.file.take() else { return Ok(()) };
        let (bytes, metadata) = file.finish()?;
        let mut file = DataFile {
            table: self.table.name.into(),
            path: format!("{}/{}", self.folder, new_name()),
            size: bytes.len() as u64,
            sha256: sha256_hex(&bytes),
            rows: metadata.file_metadata().num_rows().cast_unsigned(),
            commit: 0,
            merged: None,
            bounds: bounds(&metadata),
            column_bytes: column_bytes(&metadata),
        };
        if let (Some(past_since), Some((first, last))) = (self.merging, file.int_bounds(LAKE_COMMIT)) {
            file.merged = Some(Merged {
                first_commit: first.cast_unsigned(),
                last_commit: last.cast_unsigned(),
                past_since,
            });
        }
        self.stage.upload(file, bytes);
        Ok(())
    }
}

fn today() -> String {
    format!("date={}", time::now().date_naive())
}

fn chunks(metadata: &ParquetMetaData) -> impl Iterator<Item = (&String, &ColumnChunkMetaData)> {
    let chunks = metadata.row_groups().iter().flat_map(|group| group.columns());
    chunks.filter_map(|chunk| Some((chunk.column_path().parts().first()?, chunk)))
}

fn bounds(metadata: &ParquetMetaData) -> BTreeMap<String, Bounds> {
    let mut all = BTreeMap::new();
    for (name, chunk) in chunks(metadata).filter(|(_, chunk)| chunk.column_path().parts().len() == 1) {
        let text = |bytes: &parquet::data_type::ByteArray| bytes.as_utf8().ok().map(String::from);
        let found = match chunk.statistics() {
            Some(Statistics::Int64(of)) => {
                of.min_opt().zip(of.max_opt()).map(|(min, max)| Bounds::Int(*min, *max))
            }
            Some(Statistics::ByteArray(of)) => of
                .min_opt()
                .and_then(text)
                .zip(of.max_opt().and_then(text))
                .map(|(min, max)| Bounds::Text(min, max)),
            _ => None,
        };
        let widened = match (all.remove(name), found) {
            (Some(Bounds::Int(a, b)), Some(Bounds::Int(c, d))) => Some(Bounds::Int(a.min(c), b.max(d))),
            (Some(Bounds::Text(a, b)), Some(Bounds::Text(c, d))) => Some(Bounds::Text(a.min(c), b.max(d))),
            (known, found) => known.or(found),
        };
        all.extend(widened.map(|bounds| (name.clone(), bounds)));
    }
    all
}

fn column_bytes(metadata: &ParquetMetaData) -> BTreeMap<String, u64> {
    let mut sizes = BTreeMap::<String, u64>::new();
    for (name, chunk) in chunks(metadata) {
        *sizes.entry(name.clone()).or_default() += chunk.uncompressed_size().cast_unsigned();
    }
    sizes.retain(|_, size| *size >= LARGE_COLUMN_BYTES);
    sizes
}

//! Encodes one table's rows as Parquet files on the calling thread. Use a writer per thread.

use std::collections::BTreeMap;

use arrow::array::RecordBatch;
use arrow::compute::cast;
use arrow::datatypes::{DataType, SchemaRef};
use arrow::error::ArrowError;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::{Compression, Encoding as ParquetEncoding, ZstdLevel};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesBuilder};
use parquet::file::statistics::Statistics;
use parquet::schema::types::ColumnPath;

use super::file::new_name;
use super::row::{Row, Rows};
use super::table::schema_of;
use super::{Bounds, Column, DataFile, Encoding, LAKE_COMMIT, Merged, Result, Role, Stage, Table};
use crate::digest::sha256_hex;
use crate::time;

/// Rows are encoded once they would no longer fit a core's cache.
const BATCH_BYTES: usize = 1 << 20;
const BATCH_ROWS: usize = 4096;
/// A lookup decodes whole pages, so they are short.
const PAGE_ROWS: usize = 2048;
/// Evidence is mostly read whole, and each page of each column has a fixed cost.
const EVIDENCE_PAGE_ROWS: usize = 16 << 10;
/// Each page is compressed alone, so raw records pack better in longer ones.
const PAGE_BYTES: usize = 2 << 20;
const ROW_GROUP_ROWS: usize = 256 << 10;
const ROW_GROUP_BYTES: usize = 16 << 20;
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
    parquet: Option<ArrowWriter<Vec<u8>>>,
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
            parquet: None,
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
        let parquet = match self.parquet.take() {
            Some(parquet) => parquet,
            None => ArrowWriter::try_new_with_options(Vec::new(), self.schema.clone(), self.options()?)?,
        };
        let parquet = self.parquet.insert(parquet);
        parquet.write(batch)?;
        let row_groups = if self.merging.is_some() { 4 } else { 1 };
        if parquet.in_progress_size() >= ROW_GROUP_BYTES || parquet.in_progress_rows() >= ROW_GROUP_ROWS {
            parquet.flush()?;
        }
        if parquet.flushed_row_groups().len() >= row_groups { self.close_file() } else { Ok(()) }
    }

    fn options(&self) -> Result<ArrowWriterOptions> {
        let level = ZstdLevel::try_new(if self.merging.is_some() { 5 } else { 1 })?;
        let properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(level))
            .set_dictionary_enabled(false)
            .set_statistics_enabled(EnabledStatistics::None)
            .set_data_page_size_limit(PAGE_BYTES)
            .set_data_page_row_count_limit(if self.table.role == Role::Evidence {
                EVIDENCE_PAGE_ROWS
            } else {
                PAGE_ROWS
            });
        let properties =
            self.columns.iter().fold(properties, |properties, column| tune(properties, &[], column));
        Ok(ArrowWriterOptions::new().with_properties(properties.build()).with_skip_arrow_metadata(true))
    }

    fn close_file(&mut self) -> Result<()> {
        let Some(mut parquet) = self.parquet.take() else { return Ok(()) };
        let metadata = parquet.finish()?;
        let bytes = std::mem::take(parquet.inner_mut());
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

/// Applies the encoding of `column`, or of its children, to the Parquet leaves under `parent`.
fn tune(properties: WriterPropertiesBuilder, parent: &[String], column: &Column) -> WriterPropertiesBuilder {
    let mut parts = [parent, std::slice::from_ref(column.field.name())].concat();
    if let DataType::List(item) = column.field.data_type() {
        parts.extend(["list".into(), item.name().clone()]);
    }
    if !column.children.is_empty() {
        return column.children.iter().fold(properties, |properties, child| tune(properties, &parts, child));
    }
    let path = ColumnPath::new(parts);
    match column.encoding {
        Encoding::Plain => properties,
        Encoding::Prefixed => properties.set_column_encoding(path, ParquetEncoding::DELTA_BYTE_ARRAY),
        Encoding::Category => properties.set_column_dictionary_enabled(path, true),
        Encoding::Key => properties.set_column_statistics_enabled(path, EnabledStatistics::Page),
        Encoding::SharedKey => properties
            .set_column_dictionary_enabled(path.clone(), true)
            .set_column_statistics_enabled(path, EnabledStatistics::Page),
        Encoding::Serial => properties
            .set_column_encoding(path.clone(), ParquetEncoding::DELTA_BINARY_PACKED)
            .set_column_statistics_enabled(path, EnabledStatistics::Page),
        Encoding::Random if column.field.data_type() == &DataType::Binary => properties
            .set_column_encoding(path.clone(), ParquetEncoding::DELTA_LENGTH_BYTE_ARRAY)
            .set_column_compression(path, Compression::UNCOMPRESSED),
        Encoding::Random => properties.set_column_compression(path, Compression::UNCOMPRESSED),
    }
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

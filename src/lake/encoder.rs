//! One Parquet file in the making, with each column stored as its [`Encoding`] asks.

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::DataType;
use itertools::izip;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{
    ArrowColumnWriter, ArrowRowGroupWriterFactory, ArrowWriterOptions, compute_leaves,
};
use parquet::basic::{Compression, Encoding as ParquetEncoding, ZstdLevel};
use parquet::errors::Result;
use parquet::file::metadata::ParquetMetaData;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesBuilder};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::ColumnPath;

use super::documents::{Documents, PAGE_BYTES};
use super::table::schema_of;
use super::{Column, Encoding};

const ROW_GROUP_ROWS: usize = 256 << 10;
const ROW_GROUP_BYTES: usize = 16 << 20;

pub struct Encoder {
    file: SerializedFileWriter<Vec<u8>>,
    factory: ArrowRowGroupWriterFactory,
    level: ZstdLevel,
    /// For each column, whether it is an [`Encoding::Document`].
    is_document: Vec<bool>,
    /// The open row group, by column. Empty if there is none.
    group: Vec<Chunk>,
    group_rows: usize,
}

enum Chunk {
    Leaves(Vec<ArrowColumnWriter>),
    Documents(Box<Documents>),
}

impl Chunk {
    fn bytes(&self) -> usize {
        match self {
            Self::Leaves(leaves) => leaves.iter().map(ArrowColumnWriter::get_estimated_total_bytes).sum(),
            Self::Documents(documents) => documents.bytes(),
        }
    }
}

impl Encoder {
    pub fn new(columns: &[Column], level: i32, page_rows: usize) -> Result<Self> {
        let level = ZstdLevel::try_new(level)?;
        let properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(level))
            .set_dictionary_enabled(false)
            .set_statistics_enabled(EnabledStatistics::None)
            .set_data_page_size_limit(PAGE_BYTES)
            .set_data_page_row_count_limit(page_rows);
        let properties = columns.iter().fold(properties, |properties, column| tune(properties, &[], column));
        let options =
            ArrowWriterOptions::new().with_properties(properties.build()).with_skip_arrow_metadata(true);
        let (file, factory) = ArrowWriter::try_new_with_options(Vec::new(), schema_of(columns), options)?
            .into_serialized_writer()?;
        let is_document = columns.iter().map(|column| column.encoding == Encoding::Document).collect();
        Ok(Self { file, factory, level, is_document, group: Vec::new(), group_rows: 0 })
    }

    /// `batch` has just the file's columns.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        if self.group.is_empty() {
            self.open_group()?;
        }
        for (chunk, field, values) in izip!(&mut self.group, batch.schema_ref().fields(), batch.columns()) {
            match chunk {
                Chunk::Documents(documents) => documents.write(values.as_string())?,
                Chunk::Leaves(leaves) => izip!(leaves, compute_leaves(field, values)?)
                    .try_for_each(|(writer, leaf)| writer.write(&leaf))?,
            }
        }
        self.group_rows += batch.num_rows();
        let is_full = self.group_rows >= ROW_GROUP_ROWS || self.group_bytes() >= ROW_GROUP_BYTES;
        if is_full { self.close_group() } else { Ok(()) }
    }

    pub fn closed_groups(&self) -> usize {
        self.file.flushed_row_groups().len()
    }

    pub fn finish(mut self) -> Result<(Vec<u8>, ParquetMetaData)> {
        if !self.group.is_empty() {
            self.close_group()?;
        }
        let metadata = self.file.finish()?;
        Ok((std::mem::take(self.file.inner_mut()), metadata))
    }

    fn group_bytes(&self) -> usize {
        self.group.iter().map(Chunk::bytes).sum()
    }

    fn open_group(&mut self) -> Result<()> {
        let (schema, page_rows) =
            (self.file.schema_descr(), self.file.properties().data_page_row_count_limit());
        for (leaf, writer) in
            self.factory.create_column_writers(self.closed_groups())?.into_iter().enumerate()
        {
            let column = schema.get_column_root_idx(leaf);
            if let Some(Chunk::Leaves(leaves)) = self.group.get_mut(column) {
                leaves.push(writer);
            } else if self.is_document[column] {
                self.group.push(Chunk::Documents(
                    Documents::new(schema.column(leaf), self.level, page_rows)?.into(),
                ));
            } else {
                self.group.push(Chunk::Leaves(vec![writer]));
            }
        }
        Ok(())
    }

    fn close_group(&mut self) -> Result<()> {
        // Growing step by step would copy the file, and leave the steps behind.
        let room = self.group_bytes() * 9 / 8;
        self.file.inner_mut().reserve(room);
        let mut group = self.file.next_row_group()?;
        for chunk in self.group.drain(..) {
            match chunk {
                Chunk::Documents(documents) => documents.append_to(&mut group)?,
                Chunk::Leaves(leaves) => {
                    leaves.into_iter().try_for_each(|leaf| leaf.close()?.append_to_row_group(&mut group))?;
                }
            }
        }
        self.group_rows = 0;
        group.close().map(drop)
    }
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
        Encoding::Plain | Encoding::Document => properties,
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

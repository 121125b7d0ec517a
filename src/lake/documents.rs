//! A Parquet column of long texts, which are most of a lake's bytes.
//!
//! Parquet's own writer moves each value through three new buffers before it compresses it. This one
//! fills a single buffer over and over. The pages are ordinary ones: version 2, plain, zstd.

use arrow::array::{BooleanBufferBuilder, StringArray};
use bytes::Bytes;
use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result;
use parquet::file::metadata::{ColumnChunkMetaData, OffsetIndexBuilder};
use parquet::file::writer::{SerializedPageWriter, SerializedRowGroupWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;
use zstd::bulk::Compressor;
use zstd::zstd_safe::{CParameter, compress_bound};

/// Each page is compressed alone, so records pack better in longer ones.
pub const PAGE_BYTES: usize = 2 << 20;

/// One column of one row group.
pub struct Documents {
    column: ColumnDescPtr,
    level: ZstdLevel,
    compressor: Compressor<'static>,
    page_rows: usize,
    /// The open page: its values, and which of its rows have one.
    values: Vec<u8>,
    present: BooleanBufferBuilder,
    packed: Vec<u8>,
    /// The closed pages.
    pages: TrackedWrite<Vec<u8>>,
    places: OffsetIndexBuilder,
    rows: usize,
    unpacked_bytes: usize,
}

impl Documents {
    pub fn new(column: ColumnDescPtr, level: ZstdLevel, page_rows: usize) -> Result<Self> {
        let mut compressor = Compressor::new(level.compression_level())?;
        // A match may then lie anywhere in the page.
        compressor.set_parameter(CParameter::WindowLog(PAGE_BYTES.ilog2()))?;
        Ok(Self {
            column,
            level,
            compressor,
            page_rows,
            values: Vec::new(),
            present: BooleanBufferBuilder::new(0),
            packed: Vec::new(),
            pages: TrackedWrite::new(Vec::new()),
            places: OffsetIndexBuilder::new(),
            rows: 0,
            unpacked_bytes: 0,
        })
    }

    pub fn write(&mut self, texts: &StringArray) -> Result<()> {
        for text in texts {
            let length = text.map_or(0, str::len);
            if self.present.len() == self.page_rows || self.values.len() + 4 + length > PAGE_BYTES {
                self.close_page()?;
            }
            self.present.append(text.is_some());
            if let Some(text) = text {
                self.values.extend((length as u32).to_le_bytes());
                self.values.extend(text.as_bytes());
            }
        }
        Ok(())
    }

    /// The size of the closed pages.
    pub fn bytes(&self) -> usize {
        self.pages.bytes_written()
    }

    fn close_page(&mut self) -> Result<()> {
        let present = self.present.finish();
        if present.is_empty() {
            return Ok(());
        }
        let levels = if self.column.max_def_level() > 0 { bit_packed(present.values()) } else { Vec::new() };
        self.packed.clear();
        self.packed.reserve(compress_bound(self.values.len()));
        self.compressor.compress_to_buffer(&self.values, &mut self.packed)?;
        let page = Page::DataPageV2 {
            buf: [&levels[..], &self.packed].concat().into(),
            num_values: present.len() as u32,
            encoding: Encoding::PLAIN,
            num_nulls: (present.len() - present.count_set_bits()) as u32,
            num_rows: present.len() as u32,
            def_levels_byte_len: levels.len() as u32,
            rep_levels_byte_len: 0,
            is_compressed: true,
            statistics: None,
        };
        let page = CompressedPage::new(page, levels.len() + self.values.len());
        let written = SerializedPageWriter::new(&mut self.pages).write_page(page)?;
        self.places.append_offset_and_size(written.offset.cast_signed(), written.compressed_size as i32);
        self.places.append_row_count(present.len() as i64);
        self.rows += present.len();
        self.unpacked_bytes += written.uncompressed_size;
        self.values.clear();
        Ok(())
    }

    pub fn append_to(mut self, group: &mut SerializedRowGroupWriter<'_, Vec<u8>>) -> Result<()> {
        self.close_page()?;
        let pages = Bytes::from(self.pages.into_inner()?);
        let metadata = ColumnChunkMetaData::builder(self.column)
            .set_compression(Compression::ZSTD(self.level))
            .set_encodings(vec![Encoding::PLAIN, Encoding::RLE])
            .set_num_values(self.rows as i64)
            .set_total_compressed_size(pages.len() as i64)
            .set_total_uncompressed_size(self.unpacked_bytes as i64)
            .set_data_page_offset(0);
        let closed = ColumnCloseResult {
            bytes_written: pages.len() as u64,
            rows_written: self.rows as u64,
            metadata: metadata.build()?,
            bloom_filter: None,
            column_index: None,
            offset_index: Some(self.places.build()),
        };
        group.append_column(&pages, closed)
    }
}

/// A bitmap as definition levels: runs of bytes, each short enough for a header of one byte.
fn bit_packed(bitmap: &[u8]) -> Vec<u8> {
    bitmap.chunks(63).flat_map(|run| [(run.len() as u8) << 1 | 1].into_iter().chain(run.to_vec())).collect()
}

//! One published Parquet file: how it is encoded, and what its footer says about it.

use std::io::{self, Write};

use anyhow::Result;
use arrow::datatypes::SchemaRef;
use datafusion::prelude::DataFrame;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;
use object_store::{GetOptions, ObjectMeta, ObjectStoreExt, PutPayload, PutPayloadMut};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::metadata::{KeyValue, ParquetMetaDataReader};
use parquet::file::properties::{EnabledStatistics, WriterProperties};

use super::{Pseudonyms, plain};
use crate::digest::fingerprint;
use crate::lake::store::Store;
use crate::lake::{LAKE_COMMIT, Snapshot};
use crate::query::print;

const CONTENT: &str = "content_print";
const ROW_GROUP_BYTES: usize = 32 << 20;
const BLOCK_BYTES: usize = 1 << 20;
const FOOTER_BYTES: u64 = 64 << 10;

/// What a file says about itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Deserialize, serde::Serialize)]
pub struct Label {
    pub lake_commit: u64,
    pub rows: u64,
    pub bytes: u64,
    /// The same for the same columns and rows, in any order.
    pub content_print: String,
}

/// Gathers a file in blocks, since one buffer would be copied each time it grew.
struct Blocks(PutPayloadMut);

impl Write for Blocks {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.extend_from_slice(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub async fn encode(
    parts: Vec<DataFrame>,
    schema: SchemaRef,
    pseudonyms: Option<&Pseudonyms>,
    snapshot: &Snapshot,
) -> Result<(Label, PutPayload)> {
    let properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(Default::default()))
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_max_row_group_bytes(Some(ROW_GROUP_BYTES));
    let options =
        ArrowWriterOptions::new().with_properties(properties.build()).with_skip_arrow_metadata(true);
    let blocks = Blocks(PutPayloadMut::new().with_block_size(BLOCK_BYTES));
    let mut writer = ArrowWriter::try_new_with_options(blocks, schema.clone(), options)?;
    let (mut rows, mut content) = (0, fingerprint([schema.to_string().as_str()]).cast_unsigned());
    let mut batches = stream::iter(parts).then(DataFrame::execute_stream).try_flatten().boxed();
    while let Some(batch) = batches.try_next().await? {
        let mut batch = plain::convert(&batch, &schema)?;
        if let Some(pseudonyms) = pseudonyms {
            batch = pseudonyms.hide(&batch)?;
        }
        content = print::of_batch(&batch)?.wrapping_add(content);
        rows += batch.num_rows() as u64;
        writer.write(&batch)?;
    }
    let content_print = format!("{content:016x}");
    for (key, value) in [
        (LAKE_COMMIT, snapshot.number.to_string()),
        ("committed_at", snapshot.time.to_rfc3339()),
        (CONTENT, content_print.clone()),
    ] {
        writer.append_key_value_metadata(KeyValue::new(key.into(), value));
    }
    let payload = writer.into_inner()?.0.freeze();
    let label =
        Label { lake_commit: snapshot.number, rows, bytes: payload.content_length() as u64, content_print };
    Ok((label, payload))
}

/// The file at `path`, if there is one. One that is damaged has the default label, and so is replaced.
pub async fn inspect(store: &Store, path: &Path) -> Result<Option<(Label, ObjectMeta)>> {
    let found = match store.head(path).await {
        Err(object_store::Error::NotFound { .. }) => return Ok(None),
        found => found?,
    };
    let (mut footer, mut wanted) = (ParquetMetaDataReader::new(), FOOTER_BYTES);
    let footer = loop {
        let range = found.size.saturating_sub(wanted)..found.size;
        let options = GetOptions::new().with_range(Some(range)).with_if_match(found.e_tag.clone());
        let tail = match store.get_opts(path, options).await {
            Ok(tail) => tail.bytes().await?,
            // If it has just been replaced, the put that follows fails its condition too.
            Err(object_store::Error::Precondition { .. }) => Default::default(),
            Err(_) if found.size == 0 => Default::default(),
            Err(error) => return Err(error.into()),
        };
        match footer.try_parse_sized(&tail, found.size).and_then(|()| footer.finish()) {
            Ok(footer) => break footer,
            Err(ParquetError::NeedMoreData(bytes)) if bytes as u64 > wanted => wanted = bytes as u64,
            Err(_) => return Ok(Some((Label::default(), found))),
        }
    };
    let pairs = footer.file_metadata().key_value_metadata();
    let value = |key: &str| pairs?.iter().find(|pair| pair.key == key)?.value.clone();
    let label = Label {
        lake_commit: value(LAKE_COMMIT).and_then(|number| number.parse().ok()).unwrap_or(0),
        rows: footer.file_metadata().num_rows().cast_unsigned(),
        bytes: found.size,
        content_print: value(CONTENT).unwrap_or_default(),
    };
    Ok(Some((label, found)))
}

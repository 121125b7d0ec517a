//! Reading a data file whole, after checking it against the log. Whatever rewrites or audits rows
//! reads them this way, so that damage is never copied under a fresh hash.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, new_null_array};
use arrow::compute::cast;
use arrow::datatypes::{Schema, SchemaRef};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use super::{DataFile, Error, LAKE_COMMIT, Lake, Result, Table, store};
use crate::digest::sha256_hex;

/// Few enough that a batch of bodies stays in a core's cache.
const BATCH_ROWS: usize = 512;
const PARALLEL_CHECKS: usize = 8;

/// A file that is not as it was committed.
#[derive(Debug)]
pub struct Damage {
    pub file: Arc<DataFile>,
    pub cause: &'static str,
}

impl Lake {
    async fn checked_bytes(&self, file: &DataFile) -> Result<Bytes> {
        let damaged = |cause| Error::Damaged { path: file.path.clone(), cause };
        let bytes =
            store::read(self.store(), &file.location()).await?.ok_or_else(|| damaged("is missing"))?;
        let is_sound = sha256_hex(&bytes) == file.sha256;
        if is_sound { Ok(bytes) } else { Err(damaged("does not have the hash that the log records")) }
    }

    /// Those of `files` that are missing or have another hash.
    pub async fn damage(&self, files: Vec<Arc<DataFile>>) -> Result<Vec<Damage>> {
        let check = |file: Arc<DataFile>| {
            let lake = self.clone();
            tokio::spawn(async move {
                match lake.checked_bytes(&file).await {
                    Err(Error::Damaged { cause, .. }) => Ok(Some(Damage { file, cause })),
                    checked => checked.map(|_| None),
                }
            })
        };
        let checked: Vec<_> = stream::iter(files).map(check).buffered(PARALLEL_CHECKS).try_collect().await?;
        checked.into_iter().filter_map(Result::transpose).collect()
    }

    /// The rows of a committed file, in [`Table::merged_schema`] less the `skipped` columns. They
    /// are decoded as they are taken.
    pub async fn rows(
        &self,
        table: &'static Table,
        file: &DataFile,
        skipped: &[&str],
    ) -> Result<impl Iterator<Item = Result<RecordBatch>> + Send + use<>> {
        let reader = ParquetRecordBatchReaderBuilder::try_new(self.checked_bytes(file).await?)?;
        let (declared, stored) = (table.merged_schema(), reader.schema().clone());
        if let Some(field) = stored.fields().iter().find(|field| declared.index_of(field.name()).is_err()) {
            return Err(Error::NewerColumn { path: file.path.clone(), column: field.name().clone() });
        }
        let wanted = |schema: &Schema| -> Vec<usize> {
            (0..schema.fields().len())
                .filter(|index| !skipped.contains(&schema.field(*index).name().as_str()))
                .collect()
        };
        let (schema, commit) = (Arc::new(declared.project(&wanted(&declared))?), file.commit);
        let columns = ProjectionMask::roots(reader.parquet_schema(), wanted(&stored));
        let batches = reader.with_projection(columns).with_batch_size(BATCH_ROWS).build()?;
        Ok(batches.map(move |batch| conform(&batch?, &schema, commit)))
    }
}

fn conform(batch: &RecordBatch, schema: &SchemaRef, commit: u64) -> Result<RecordBatch> {
    let columns = schema.fields().iter().map(|field| match batch.column_by_name(field.name()) {
        Some(column) => cast(column, field.data_type()),
        None if field.name() == LAKE_COMMIT => {
            Ok(Arc::new(Int64Array::from_value(commit.cast_signed(), batch.num_rows())) as ArrayRef)
        }
        None => Ok(new_null_array(field.data_type(), batch.num_rows())),
    });
    Ok(RecordBatch::try_new(schema.clone(), columns.collect::<Result<_, _>>()?)?)
}

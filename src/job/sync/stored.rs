//! What the lake holds of a source, read in bulk to compare with what the source lists.

use anyhow::Result;
use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::TimestampMicrosecondType;
use datafusion::common::ScalarValue;
use foldhash::{HashMap, HashMapExt};

use super::run::Run;
use crate::time::Time;

/// A time as a query's parameter.
pub fn time_value(time: Time) -> ScalarValue {
    ScalarValue::TimestampMicrosecond(Some(time.timestamp_micros()), Some("UTC".into()))
}

/// The values of a column of stored text, without its NULLs.
pub fn texts(batches: &[RecordBatch], column: usize) -> impl Iterator<Item = &str> {
    batches.iter().flat_map(move |batch| batch.column(column).as_string_view().iter().flatten())
}

/// The id and modification time of each current record of a source.
pub struct Stamps(Vec<RecordBatch>);

impl Stamps {
    pub async fn read(run: &Run<'_>) -> Result<Self> {
        let sql = "select source_id, modified_at from advisory_record where source = $1";
        Ok(Self(run.session().await?.batches(sql, &[run.source.into()]).await?))
    }

    pub fn by_id(&self) -> HashMap<&str, Time> {
        let stamps = self
            .0
            .iter()
            .flat_map(|batch| batch.column(1).as_primitive::<TimestampMicrosecondType>().values());
        let mut by_id = HashMap::with_capacity(crate::column::row_count(&self.0));
        by_id.extend(
            texts(&self.0, 0).zip(stamps.map(|&at| Time::from_timestamp_micros(at).unwrap_or_default())),
        );
        by_id
    }
}

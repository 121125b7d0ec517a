//! The commit log as a table. `compact` copies entries into Parquet, so that a scan reads only
//! the newer ones one by one.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::cast;
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{DataFusionError, Result};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::logical_expr::TableType;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::union::UnionExec;
use datafusion::prelude::Expr;
use futures::{Stream, StreamExt, TryStreamExt};

use super::provider::{LAKE_URL, StoredTable};
use crate::lake::row::Rows;
use crate::lake::store::Store;
use crate::lake::{self, Commit, Role, Snapshot, Table};
use crate::row;
use crate::time::Time;

const BATCH_ENTRIES: usize = 4096;

/// Each row's `lake_commit` is the commit that it describes, not the one that copied it.
pub static LOG_ENTRY: Table =
    Table::new::<LogEntry>("lake", Role::Derived, "log_entry", "The entries of the commit log.");

row! {
    pub struct LogEntry {
        /// When the commit was made.
        committed_at: Time => Serial,
        /// What made it, such as `import`, `sync` or `compact`.
        job: String => Category,
        /// What the job counted, as a JSON object.
        counts: String,
        /// The rows that it added to all tables. Moving rows between files adds none.
        added_row_count: i64,
        /// The SHA-256 of the entry, which covers every earlier entry.
        hash: String,
        /// The data files that it took out of the lake.
        removed: Vec<String>,
    }
}

/// The last commit that the Parquet files of [`LOG_ENTRY`] describe.
pub fn copied_through(snapshot: &Snapshot) -> u64 {
    snapshot.files(&LOG_ENTRY).map(|file| file.last_commit()).max().unwrap_or(0)
}

/// These entries as rows of [`LOG_ENTRY`], from the log itself.
pub fn read(
    store: &Store,
    numbers: RangeInclusive<u64>,
) -> impl Stream<Item = lake::Result<RecordBatch>> + use<> {
    let chunks = lake::entries(store, numbers).chunks(BATCH_ENTRIES);
    chunks.map(|commits| batch(commits.into_iter().collect::<lake::Result<_>>()?))
}

fn batch(commits: Vec<Commit>) -> lake::Result<RecordBatch> {
    let numbers: arrow::array::Int64Array =
        commits.iter().map(|commit| commit.number.cast_signed()).collect();
    let rows = commits.into_iter().map(|commit| LogEntry {
        committed_at: commit.time,
        counts: serde_json::json!(commit.counts).to_string(),
        added_row_count: commit
            .added
            .iter()
            .filter(|file| file.merged.is_none())
            .map(|file| file.rows.cast_signed())
            .sum(),
        job: commit.job,
        hash: commit.hash,
        removed: commit.removed,
    });
    let (schema, mut columns) = (LOG_ENTRY.read_schema(), Rows::batch(rows)?.columns().to_vec());
    columns.push(Arc::new(numbers));
    let columns = columns.iter().zip(schema.fields()).map(|(column, field)| cast(column, field.data_type()));
    Ok(RecordBatch::try_new(schema.clone(), columns.collect::<Result<_, _>>()?)?)
}

#[derive(Debug)]
pub struct CommitLog {
    copied: StoredTable,
    newer: RangeInclusive<u64>,
}

impl CommitLog {
    pub fn new(snapshot: Arc<Snapshot>) -> Self {
        let newer = copied_through(&snapshot) + 1..=snapshot.number;
        Self { copied: StoredTable::all_versions(&LOG_ENTRY, snapshot), newer }
    }
}

#[async_trait]
impl TableProvider for CommitLog {
    fn schema(&self) -> SchemaRef {
        self.copied.schema()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let store = state.runtime_env().object_store(ObjectStoreUrl::parse(LAKE_URL)?)?;
        let newer: lake::Result<Vec<RecordBatch>> =
            read(&store, self.newer.clone()).boxed().try_collect().await;
        let newer = newer.map_err(|error| DataFusionError::External(error.into()))?;
        let newer = MemorySourceConfig::try_new_exec(&[newer], self.schema(), projection.cloned())?;
        UnionExec::try_new(vec![self.copied.scan(state, projection, filters, limit).await?, newer])
    }
}

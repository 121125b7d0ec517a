//! Read-only SQL over one snapshot of a lake. It can reach no file or URL outside that lake.

use std::sync::Arc;

use anyhow::Result;
use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::catalog::MemTable;
use datafusion::common::ScalarValue;
use datafusion::datasource::provider_as_source;
use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::LogicalPlanBuilder;
use datafusion::prelude::{DataFrame, SessionConfig, ident};
use serde::de::DeserializeOwned;

use super::provider::LAKE_URL;
use super::schemas::{CATALOG, Names};
use super::{KeySet, functions, output, statement, window};
use crate::lake::{Lake, Snapshot, Table};

#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    /// Past this many bytes, sorts and aggregates spill to disk and other operators fail.
    pub memory: Option<usize>,
}

/// Cheap to clone.
#[derive(Clone, Debug)]
pub struct Session(Arc<Names>);

fn config() -> SessionConfig {
    let mut config = SessionConfig::new()
        .with_information_schema(true)
        .with_create_default_catalog_and_schema(false)
        .with_default_catalog_and_schema(CATALOG, "public");
    let options = config.options_mut();
    options.execution.time_zone = Some("UTC".into());
    // A view's own `order by` holds, as it does in Postgres.
    options.sql_parser.enable_subquery_sort_elimination = false;
    // Wide columns are then decoded only for the rows that a filter keeps.
    options.execution.parquet.pushdown_filters = true;
    options.execution.parquet.reorder_filters = true;
    config
}

impl Session {
    pub fn new(lake: &Lake, snapshot: Arc<Snapshot>) -> Result<Self> {
        Self::limited(lake, snapshot, Limits::default())
    }

    pub fn limited(lake: &Lake, snapshot: Arc<Snapshot>, limits: Limits) -> Result<Self> {
        let mut runtime = RuntimeEnvBuilder::new();
        if let Some(bytes) = limits.memory {
            runtime = runtime.with_memory_pool(Arc::new(FairSpillPool::new(bytes)));
        }
        let runtime = runtime.build_arc()?;
        runtime.deregister_object_store(ObjectStoreUrl::local_filesystem().as_ref())?;
        runtime.register_object_store(ObjectStoreUrl::parse(LAKE_URL)?.as_ref(), lake.store().clone());
        let engine = SessionStateBuilder::new()
            .with_config(config().with_extension(lake.settings().clone()))
            .with_runtime_env(runtime)
            .with_default_features();
        let mut engine = window::install(engine, limits.memory)?;
        functions::register(&mut engine)?;
        Ok(Self::of(engine, snapshot))
    }

    fn of(engine: SessionState, snapshot: Arc<Snapshot>) -> Self {
        let (inputs, retracted, views) = Default::default();
        Self(Arc::new(Names { engine, snapshot, inputs, retracted, views }))
    }

    /// A session on another snapshot of the same lake, which shares this one's cache of footers.
    pub fn at(&self, snapshot: Arc<Snapshot>) -> Self {
        Self::of(self.0.engine.clone(), snapshot)
    }

    pub fn snapshot(&self) -> &Arc<Snapshot> {
        &self.0.snapshot
    }

    fn changed(&self, change: impl FnOnce(&mut Names)) -> Self {
        let Names { engine, snapshot, inputs, retracted, .. } = &*self.0;
        let (engine, snapshot, inputs, retracted) =
            (engine.clone(), snapshot.clone(), inputs.clone(), retracted.clone());
        let mut names = Names { engine, snapshot, inputs, retracted, views: Default::default() };
        change(&mut names);
        Self(Arc::new(names))
    }

    /// Runs each query on one thread: for small inputs, and for jobs that divide the work themselves.
    pub fn single_threaded(&self) -> Self {
        self.changed(|names| names.engine.config_mut().options_mut().execution.target_partitions = 1)
    }

    /// Makes `name` stand for these rows, in views too. This is how a job feeds `queries/steps/`.
    pub fn with_rows(&self, name: &str, schema: SchemaRef, batches: Vec<RecordBatch>) -> Result<Self> {
        let table = Arc::new(MemTable::try_new(schema, vec![batches])?);
        Ok(self.changed(|names| drop(names.inputs.insert(name.into(), table))))
    }

    pub fn with_batch(&self, name: &str, batch: RecordBatch) -> Result<Self> {
        self.with_rows(name, batch.schema(), vec![batch])
    }

    /// Makes `name` stand for a query, which runs wherever it is read.
    pub fn with_frame(&self, name: &str, frame: DataFrame) -> Self {
        self.changed(|names| drop(names.inputs.insert(name.into(), frame.into_view())))
    }

    /// Runs a view once and keeps its rows under its name, since a view runs again at each mention.
    pub async fn with_stored(&self, view: &str) -> Result<Self> {
        let frame = self.sql(&format!("select * from {view}")).await?;
        let planned = frame.schema().inner().clone();
        let batches = frame.collect().await?;
        self.with_rows(view, batches.first().map_or(planned, RecordBatch::schema), batches)
    }

    /// DataFusion's own state for this session, with `now()` fixed at this call.
    pub fn state(&self) -> Result<SessionState> {
        Ok(self.0.state()?)
    }

    /// Plans one statement, refusing any that would change something.
    pub async fn sql(&self, sql: &str) -> Result<DataFrame> {
        statement::check_size(sql)?;
        let state = self.state()?;
        let plan = state.create_logical_plan(sql).await?;
        statement::check_read_only(&plan)?;
        Ok(DataFrame::new(state, plan))
    }

    /// The columns of a table or view of the catalog.
    pub async fn columns(&self, table: &str) -> Result<SchemaRef> {
        Ok(self.sql(&format!("select * from {table}")).await?.schema().inner().clone())
    }

    /// The whole result of a query, whose `$1`, `$2`... are `parameters`.
    pub async fn batches(&self, sql: &str, parameters: &[ScalarValue]) -> Result<Vec<RecordBatch>> {
        let mut frame = self.sql(sql).await?;
        if !parameters.is_empty() {
            frame = frame.with_param_values(parameters.to_vec())?;
        }
        Ok(frame.collect().await?)
    }

    /// A small result as structs, matched to columns by name.
    pub async fn rows<T: DeserializeOwned>(&self, sql: &str, parameters: &[ScalarValue]) -> Result<Vec<T>> {
        output::deserialize(&self.batches(sql, parameters).await?)
    }

    /// The current rows of a stored table.
    pub fn table(&self, table: &'static Table) -> Result<DataFrame> {
        let scan = LogicalPlanBuilder::scan(table.name, provider_as_source(self.0.current(table)), None)?;
        Ok(DataFrame::new(self.state()?, scan.build()?))
    }

    /// Some columns of a stored table's current rows, or of those whose `key` is in a set.
    pub async fn read(
        &self,
        table: &'static Table,
        columns: &[&str],
        only: Option<(&str, KeySet)>,
    ) -> Result<Vec<RecordBatch>> {
        if self.0.snapshot.current_files(table).next().is_none() {
            return Ok(Vec::new());
        }
        let mut rows = self.table(table)?;
        if let Some((key, keys)) = only {
            rows = rows.filter(keys.holds(ident(key)))?;
        }
        Ok(rows.select_columns(columns)?.collect().await?)
    }
}

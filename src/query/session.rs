//! Read-only SQL over one snapshot of a lake. It can reach no file or URL outside that lake.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::catalog::MemTable;
use datafusion::common::ScalarValue;
use datafusion::datasource::provider_as_source;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::LogicalPlanBuilder;
use datafusion::prelude::{DataFrame, ident};
use serde::de::DeserializeOwned;

use super::schemas::{Edition, Names};
use super::shared::RunsHere;
use super::spill::SpillPast;
use super::{KeySet, Part, engine, output, statement};
use crate::lake::{Lake, Snapshot, Table};

/// The memory that users' own SQL gets, unless they say otherwise.
pub const DEFAULT_MEMORY_MIB: u32 = 2048;

/// Cheap to clone.
#[derive(Clone, Debug)]
pub struct Session(Arc<Names>);

impl Session {
    pub fn new(lake: &Lake, snapshot: Arc<Snapshot>) -> Result<Self> {
        Self::limited(lake, snapshot, None)
    }

    /// Past `memory` bytes, sorts and aggregates spill to disk and other operators fail.
    pub fn limited(lake: &Lake, snapshot: Arc<Snapshot>, memory: Option<usize>) -> Result<Self> {
        let mut config =
            engine::config().with_extension(lake.settings().clone()).with_extension(Arc::new(RunsHere));
        lake.tails().into_iter().for_each(|tails| config.set_extension(tails.clone()));
        let builder = engine::builder(config, engine::runtime(lake.store(), memory)?);
        Ok(Self::of(engine::finish(engine::with_operators(builder, memory))?, snapshot))
    }

    pub fn of(engine: SessionState, snapshot: Arc<Snapshot>) -> Self {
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

    pub(super) fn edition(&self) -> Edition {
        self.0.edition()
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

    /// Makes each sort spill to disk past `bytes`. No query fails for want of memory.
    pub fn spilling(&self, bytes: usize) -> Result<Self> {
        let runtime = RuntimeEnvBuilder::from_runtime_env(self.0.engine.runtime_env());
        let runtime = runtime.with_memory_pool(Arc::new(SpillPast(bytes))).build_arc()?;
        let engine = SessionStateBuilder::new_from_existing(self.0.engine.clone()).with_runtime_env(runtime);
        Ok(self.changed(|names| names.engine = engine.build()))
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

    /// Makes a view stand for one part of its rows, cut by `key`.
    pub async fn narrowed(&self, view: &str, part: Part, key: &[&str]) -> Result<Self> {
        Ok(self.with_frame(view, self.view(view).await?.filter(part.holds(key))?))
    }

    /// Runs a view once and keeps its rows under its name, since a view runs again at each mention.
    pub async fn with_stored(&self, view: &str) -> Result<Self> {
        let frame = self.view(view).await?;
        self.with_result(view, frame.schema().inner().clone(), frame.collect().await?)
    }

    /// Makes a view stand for rows that it gave. Their types may be narrower than the `planned` ones.
    pub fn with_result(&self, view: &str, planned: SchemaRef, batches: Vec<RecordBatch>) -> Result<Self> {
        self.with_rows(view, batches.first().map_or(planned, RecordBatch::schema), batches)
    }

    /// DataFusion's own state for this session, with `now()` fixed at this call.
    pub fn state(&self) -> Result<SessionState> {
        Ok(self.0.state()?)
    }

    /// Plans one statement, refusing any that would change something.
    pub async fn sql(&self, sql: &str) -> Result<DataFrame> {
        let state = self.state()?;
        let plan = state.statement_to_plan(statement::parse(&state, sql)?).await?;
        statement::check_read_only(&plan)?;
        Ok(DataFrame::new(state, plan))
    }

    /// Every row of a table or view of the catalog.
    pub async fn view(&self, name: &str) -> Result<DataFrame> {
        self.sql(&format!("select * from {name}")).await
    }

    /// The columns of a table or view of the catalog.
    pub async fn columns(&self, table: &str) -> Result<SchemaRef> {
        Ok(self.view(table).await?.schema().inner().clone())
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

    /// The values of a small result's one column, without the NULLs.
    pub async fn values<T: DeserializeOwned>(&self, sql: &str, parameters: &[ScalarValue]) -> Result<Vec<T>> {
        let rows: Vec<BTreeMap<String, Option<T>>> = self.rows(sql, parameters).await?;
        Ok(rows.into_iter().flat_map(BTreeMap::into_values).flatten().collect())
    }

    /// The rows of a query that has none while `table` is empty. Even planning it is then saved.
    pub async fn rows_if_stored<T: DeserializeOwned>(
        &self,
        table: &Table,
        sql: &str,
        parameters: &[ScalarValue],
    ) -> Result<Vec<T>> {
        match self.snapshot().files(table).next() {
            Some(_) => self.rows(sql, parameters).await,
            None => Ok(Vec::new()),
        }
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
        let is_for_none = only.as_ref().is_some_and(|(_, keys)| keys.is_empty());
        if self.0.snapshot.current_files(table).next().is_none() || is_for_none {
            return Ok(Vec::new());
        }
        let mut rows = self.table(table)?;
        if let Some((key, keys)) = only {
            rows = rows.filter(keys.holds(ident(key)))?;
        }
        Ok(rows.select_columns(columns)?.collect().await?)
    }
}

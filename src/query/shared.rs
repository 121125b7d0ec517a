//! A step that runs once however often the SQL names it. Any other view runs again at each mention.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Result;
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::logical_expr::{Expr, LogicalPlan, TableType};
use datafusion::physical_plan::{ExecutionPlan, collect};
use tokio::sync::OnceCell;

/// The steps that are slow, give few rows, and gain nothing from a filter above them.
pub const STEPS: &[&str] = &[crate::alert::fold::REPEAT.fold];

/// Marks a session that runs its own queries. One that only plans them for a cluster must run no step.
#[derive(Debug)]
pub struct RunsHere;

/// It runs when a query that names it is planned.
#[derive(Debug)]
pub struct SharedStep {
    plan: LogicalPlan,
    rows: OnceCell<Vec<RecordBatch>>,
}

impl SharedStep {
    pub fn new(plan: LogicalPlan) -> Self {
        Self { plan, rows: OnceCell::new() }
    }
}

#[async_trait]
impl TableProvider for SharedStep {
    fn schema(&self) -> SchemaRef {
        self.plan.schema().inner().clone()
    }

    fn table_type(&self) -> TableType {
        TableType::View
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        _filters: &[Expr],
        _limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let run = async || {
            let plan = state.create_physical_plan(&self.plan).await?;
            collect(plan, state.task_ctx()).await
        };
        let rows = self.rows.get_or_try_init(run).await?;
        Ok(MemorySourceConfig::try_new_exec(std::slice::from_ref(rows), self.schema(), projection.cloned())?)
    }
}

//! Sends each statement's plan to a scheduler, and streams back its rows.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use ballista_core::execution_plans::execute_physical_plan;
use ballista_core::extension::SessionConfigExt;
use ballista_core::optimizer::ballista_default_optimizer_rules;
use ballista_core::planner::scans_only_information_schema;
use datafusion::catalog::Session;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, exec_datafusion_err, plan_err};
use datafusion::execution::context::QueryPlanner;
use datafusion::execution::{SendableRecordBatchStream, SessionState, TaskContext};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};
use datafusion_proto::protobuf::PhysicalPlanNode;
use futures::{TryStreamExt, stream};
use url::Url;

use super::codec::Codec;
use super::nested;
use crate::lake::Lake;
use crate::query::engine as local;

const READY_TIMEOUT: Duration = Duration::from_secs(10);

/// Where a scheduler listens, written `df://HOST:PORT`.
#[derive(Clone, Debug)]
pub struct Scheduler {
    pub(super) host: String,
    pub(super) port: u16,
}

impl FromStr for Scheduler {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let url = Url::parse(text).ok().filter(|url| url.scheme() == "df");
        url.and_then(|url| Some(Self { host: url.host_str()?.into(), port: url.port()? }))
            .ok_or("give df://HOST:PORT, as `vulnlake cluster scheduler` prints it")
    }
}

impl fmt::Display for Scheduler {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "df://{}:{}", self.host, self.port)
    }
}

impl Scheduler {
    fn http(&self) -> String {
        format!("http://{}:{}", self.host, self.port)
    }

    /// A scheduler with no executor would keep a job waiting for ever.
    async fn check_ready(&self) -> anyhow::Result<()> {
        let client = reqwest::Client::builder().no_proxy().timeout(READY_TIMEOUT).build()?;
        let reply = client.get(format!("{}/readyz", self.http())).send().await;
        let reply = reply.context("no scheduler answers; start one with `vulnlake cluster scheduler`")?;
        ensure!(
            reply.status().is_success(),
            "it has no executor; start one with `vulnlake cluster executor`"
        );
        Ok(())
    }
}

/// An engine that runs its statements at `scheduler`, each stage as up to `partitions` tasks.
pub fn engine(lake: &Lake, scheduler: Scheduler, partitions: usize) -> Result<SessionState> {
    let config = super::config().with_target_partitions(partitions).with_extension(lake.settings().clone());
    let builder = local::builder(config, local::runtime(lake.store(), None)?);
    local::finish(
        builder
            .with_optimizer_rules(ballista_default_optimizer_rules())
            .with_query_planner(Arc::new(scheduler)),
    )
}

#[async_trait]
impl QueryPlanner for Scheduler {
    async fn create_physical_plan(
        &self,
        logical: &LogicalPlan,
        state: &dyn Session,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        logical.apply_with_subqueries(|node| match node {
            LogicalPlan::RecursiveQuery(_) => {
                plan_err!("a cluster cannot run `with recursive`; leave out --cluster")
            }
            LogicalPlan::Analyze(_) => {
                plan_err!("a cluster cannot run `explain analyze`; leave out --cluster")
            }
            _ => Ok(TreeNodeRecursion::Continue),
        })?;
        let plan = DefaultPhysicalPlanner::default().create_physical_plan(logical, state).await?;
        // These read no rows of the lake.
        if matches!(logical, LogicalPlan::Explain(_) | LogicalPlan::DescribeTable(_))
            || scans_only_information_schema(logical)?
        {
            return Ok(plan);
        }
        let schema = plan.schema();
        let job =
            Arc::new(Job { scheduler: self.clone(), schema: schema.clone(), plan: nested::cut(plan, 0)? });
        Ok(Arc::new(StreamingTableExec::try_new(schema, vec![job], None, [], false, None)?))
    }
}

#[derive(Debug)]
struct Job {
    scheduler: Scheduler,
    schema: SchemaRef,
    plan: Arc<dyn ExecutionPlan>,
}

impl PartitionStream for Job {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, context: Arc<TaskContext>) -> SendableRecordBatchStream {
        let (scheduler, plan) = (self.scheduler.clone(), self.plan.clone());
        let place = format!("the cluster at {scheduler} could not run the statement");
        let rows = async move {
            scheduler.check_ready().await.map_err(|error| exec_datafusion_err!("{error:#}"))?;
            let (config, session) = (context.session_config().clone(), context.session_id());
            let (url, ballista, codec) = (scheduler.http(), config.ballista_config(), Codec::default());
            execute_physical_plan::<PhysicalPlanNode>(url, &ballista, plan, &codec, session, config).await
        };
        let rows = stream::once(rows)
            .try_flatten()
            .map_err(move |error| exec_datafusion_err!("{place}: {}", error.message()));
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), rows))
    }
}

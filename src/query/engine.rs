//! DataFusion as vulnlake sets it up: its settings, its rules, and a runtime that reaches only the lake.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::optimizer::{Optimizer, OptimizerRule};
use datafusion::prelude::SessionConfig;

use super::provider::LAKE_URL;
use super::schemas::CATALOG;
use super::{functions, window};
use crate::lake::store::Store;

pub fn config() -> SessionConfig {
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
    for pair in std::env::var("XSET").unwrap_or_default().split_whitespace() {
        let (key, value) = pair.split_once('=').unwrap();
        options.set(&format!("datafusion.{key}"), value).unwrap();
    }
    config
}

/// Past `memory` bytes, sorts and aggregates spill to disk and other operators fail.
pub fn runtime(store: &Store, memory: Option<usize>) -> Result<Arc<RuntimeEnv>> {
    let mut runtime = RuntimeEnvBuilder::new();
    if let Some(bytes) = memory {
        runtime = runtime.with_memory_pool(Arc::new(FairSpillPool::new(bytes)));
    }
    let runtime = runtime.build_arc()?;
    runtime.deregister_object_store(ObjectStoreUrl::local_filesystem().as_ref())?;
    runtime.register_object_store(ObjectStoreUrl::parse(LAKE_URL)?.as_ref(), store.clone());
    Ok(runtime)
}

pub fn builder(config: SessionConfig, runtime: Arc<RuntimeEnv>) -> SessionStateBuilder {
    SessionStateBuilder::new()
        .with_config(config)
        .with_runtime_env(runtime)
        .with_default_features()
        .with_optimizer_rules(logical_rules())
}

/// A state with every function, and no catalog.
pub fn finish(builder: SessionStateBuilder) -> Result<SessionState> {
    let mut state = builder.build();
    functions::register(&mut state)?;
    window::register(&mut state)?;
    Ok(state)
}

fn logical_rules() -> Vec<Arc<dyn OptimizerRule + Send + Sync>> {
    let stock = Optimizer::new().rules;
    let Ok(names) = std::env::var("XRULES") else { return stock };
    let find = |name| stock.iter().find(|rule| rule.name() == name).unwrap().clone();
    names.split_whitespace().map(find).collect()
}

pub async fn xtime(state: &SessionState, plan: &datafusion::logical_expr::LogicalPlan) {
    use datafusion::physical_planner::*;
    let mut at = std::time::Instant::now();
    let mut lap = |name: &str| {
        eprintln!("X {name} {}", at.elapsed().as_micros());
        at = std::time::Instant::now();
    };
    let plan = state
        .analyzer()
        .execute_and_check(plan.clone(), state.config_options(), |_, rule| lap(rule.name()))
        .unwrap();
    let plan = state.optimizer().optimize(plan, state, |_, rule| lap(rule.name())).unwrap();
    let rules = state.physical_optimizers().to_vec();
    let bare =
        SessionStateBuilder::new_from_existing(state.clone()).with_physical_optimizer_rules(vec![]).build();
    lap("-");
    let mut physical = match DefaultPhysicalPlanner::default().create_physical_plan(&plan, &bare).await {
        Ok(p) => p,
        Err(e) => {
            lap("P:initial");
            let _ = e;
            state.query_planner().create_physical_plan(&plan, state).await.unwrap();
            lap("P:all");
            return;
        }
    };
    lap("P:initial");
    for rule in rules {
        physical = rule.optimize(physical, state.config_options()).unwrap();
        lap(&format!("P:{}", rule.name()));
    }
}

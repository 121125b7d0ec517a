//! DataFusion as vulnlake sets it up: its settings, its rules, and a runtime that reaches only the lake.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;
use datafusion::prelude::SessionConfig;

use super::packing::PackBetweenJoins;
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
    // Planning a scan may wait for the store, not for a core.
    options.execution.planning_concurrency = options.execution.planning_concurrency.max(16);
    // Sharing one hash table costs less than dealing both sides of a join out to the cores.
    options.optimizer.hash_join_single_partition_threshold = 32 << 20;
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
    SessionStateBuilder::new().with_config(config).with_runtime_env(runtime).with_default_features()
}

/// Adds our own operators, which only this process can run.
pub fn with_operators(builder: SessionStateBuilder, memory: Option<usize>) -> SessionStateBuilder {
    let mut rules = PhysicalOptimizer::new().rules;
    rules.insert(0, Arc::new(window::HashWindows { memory }));
    rules.push(Arc::new(window::ChainWindows));
    rules.push(Arc::new(PackBetweenJoins));
    builder.with_physical_optimizer_rules(rules)
}

/// A state with every function, and no catalog.
pub fn finish(builder: SessionStateBuilder) -> Result<SessionState> {
    let mut state = builder.build();
    functions::register(&mut state)?;
    window::register(&mut state)?;
    Ok(state)
}

//! The two kinds of node. Neither has a login, and neither can reach a file outside its lake.

use std::net::{IpAddr, SocketAddr, TcpListener};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use ballista_executor::executor_process::{ExecutorProcessConfig, start_executor_process};
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::SchedulerConfig;
use ballista_scheduler::scheduler_process::{create_scheduler, start_grpc_service_with_listener};
use datafusion::execution::SessionState;
use datafusion::prelude::SessionConfig;
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};
use object_store::memory::InMemory;

use super::codec::Codec;
use super::unmetered::Unmetered;
use super::{MESSAGE_BYTES, Scheduler, config};
use crate::lake::Lake;
use crate::lake::store::Store;
use crate::query::engine;

const HEARTBEAT_SECONDS: u64 = 3;
/// An executor that is silent for this long is given up, and its work goes to the others.
const SILENCE_SECONDS: u64 = 15;
/// How long a finished job's results stay for its client to fetch.
const RESULT_SECONDS: u64 = 3600;

fn state(config: SessionConfig, store: &Store) -> datafusion::common::Result<SessionState> {
    engine::finish(engine::builder(config, engine::runtime(store, None)?))
}

/// Serves until it fails. `announce` is told where.
pub async fn run_scheduler(address: SocketAddr, announce: impl FnOnce(&Scheduler)) -> Result<()> {
    let listener = tokio::net::TcpListener::bind(address).await;
    let listener = listener.with_context(|| format!("cannot listen on {address}"))?;
    let address = listener.local_addr()?;
    // Reading a plan looks the lake's store up, but opens no file.
    let no_lake: Store = Arc::new(InMemory::new());
    let config = SchedulerConfig {
        external_host: host(address.ip()),
        bind_port: address.port(),
        executor_timeout_seconds: SILENCE_SECONDS,
        expire_dead_executor_interval_seconds: HEARTBEAT_SECONDS,
        no_executors_grace_period_seconds: SILENCE_SECONDS,
        finished_job_data_clean_up_interval_seconds: RESULT_SECONDS,
        grpc_server_max_decoding_message_size: MESSAGE_BYTES,
        grpc_server_max_encoding_message_size: MESSAGE_BYTES,
        grpc_client_max_message_size: MESSAGE_BYTES,
        override_config_producer: Some(Arc::new(config)),
        override_session_builder: Some(Arc::new(move |config| state(config, &no_lake))),
        override_physical_codec: Some(Arc::new(Codec::default())),
        ..SchedulerConfig::default()
    };
    let cluster = BallistaCluster::new_from_config(&config).await?;
    let server = create_scheduler::<LogicalPlanNode, PhysicalPlanNode>(cluster, Arc::new(config)).await?;
    announce(&Scheduler { host: host(address.ip()), port: address.port() });
    Ok(start_grpc_service_with_listener(listener, server).await?)
}

/// An address as it stands before `:PORT`.
fn host(address: IpAddr) -> String {
    if address.is_ipv6() { format!("[{address}]") } else { address.to_string() }
}

#[derive(Debug)]
pub struct Executor {
    pub scheduler: Scheduler,
    /// Where the other nodes and the clients reach it.
    pub host: IpAddr,
    /// For results and for tasks; 0 takes a free one.
    pub ports: [u16; 2],
    /// Without it, 70% of the machine's.
    pub memory: Option<u64>,
}

impl Executor {
    /// Serves until it is stopped.
    pub async fn run(self, lake: &Lake) -> Result<()> {
        ensure!(
            !self.host.is_unspecified(),
            "give --host the address at which the other nodes reach this one"
        );
        lake.snapshot().await?;
        let work = tempfile::tempdir().context("cannot write in the temporary folder; set TMPDIR")?;
        // Ballista tells the scheduler its ports before it binds them, so free ones are found first.
        let bind = |port| {
            let address = SocketAddr::new(self.host, port);
            TcpListener::bind(address).with_context(|| format!("cannot listen on {address}"))
        };
        let (port, grpc_port) = {
            let (results, tasks) = (bind(self.ports[0])?, bind(self.ports[1])?);
            (results.local_addr()?.port(), tasks.local_addr()?.port())
        };
        let store = lake.store().clone();
        let config = ExecutorProcessConfig {
            bind_host: host(self.host),
            external_host: Some(host(self.host)),
            port,
            grpc_port,
            scheduler_host: self.scheduler.host.clone(),
            scheduler_port: self.scheduler.port,
            work_dir: Some(work.path().display().to_string()),
            memory_pool_size: self.memory,
            executor_heartbeat_interval_seconds: HEARTBEAT_SECONDS,
            grpc_max_decoding_message_size: MESSAGE_BYTES,
            grpc_max_encoding_message_size: MESSAGE_BYTES,
            override_config_producer: Some(Arc::new(config)),
            override_execution_engine: Some(Arc::new(Unmetered)),
            override_function_registry: Some(Arc::new((&state(config(), &store)?).into())),
            override_runtime_producer: Some(Arc::new(move |_| engine::runtime(&store, None))),
            override_physical_codec: Some(Arc::new(Codec::default())),
            ..ExecutorProcessConfig::default()
        };
        let outcome = start_executor_process(Arc::new(config)).await;
        outcome.with_context(|| format!("cannot work for the scheduler at {}", self.scheduler))
    }
}

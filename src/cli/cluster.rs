//! `vulnlake cluster`, and the flags of `sql` that use one.

use std::net::{IpAddr, SocketAddr};
use std::num::NonZero;
use std::sync::Arc;

use anyhow::Result;

use super::{Context, Exit, note};
use crate::lake::{Lake, Snapshot};
use crate::query::Session;
use crate::query::cluster::{self, Executor, Scheduler};

/// Run a node of a cluster for `sql --cluster`
///
/// Nodes have no login and no TLS: whoever reaches one can read its lake. Keep them on a private network.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  vulnlake cluster scheduler --listen 10.0.0.1:50050\n  \
                        vulnlake --lake s3://acme/lake cluster executor --scheduler df://10.0.0.1:50050 --host 10.0.0.2")]
pub struct Args {
    #[command(subcommand)]
    node: Node,
}

#[derive(Debug, clap::Subcommand)]
enum Node {
    /// Share statements out among the executors. It needs no lake
    #[command(after_help = "Example:\n  vulnlake cluster scheduler --listen 10.0.0.1:50050")]
    Scheduler {
        /// Port 0 takes a free one
        #[arg(long, default_value = "127.0.0.1:0", value_name = "ADDR")]
        listen: SocketAddr,
    },
    /// Run parts of statements on this machine, reading the lake with this machine's credentials
    #[command(
        after_help = "Example:\n  vulnlake cluster executor --scheduler df://10.0.0.1:50050 --host 10.0.0.2"
    )]
    Executor {
        /// df://HOST:PORT
        #[arg(long, value_name = "URL")]
        scheduler: Scheduler,
        /// This machine's address, as the other nodes and the clients reach it
        #[arg(long, default_value = "127.0.0.1", value_name = "IP")]
        host: IpAddr,
        /// The port for results; 0 takes a free one
        #[arg(long, default_value_t = 0, value_name = "PORT")]
        result_port: u16,
        /// The port for tasks; 0 takes a free one
        #[arg(long, default_value_t = 0, value_name = "PORT")]
        task_port: u16,
        /// Past this many MiB, sorts and joins spill to disk [default: 70% of the machine's memory]
        #[arg(long, value_name = "MIB")]
        memory_limit: Option<NonZero<u32>>,
    },
}

#[derive(Debug, clap::Args)]
pub struct Remote {
    /// Run the statements on the cluster at df://HOST:PORT, and never here
    #[arg(long, value_name = "URL", conflicts_with = "memory_limit")]
    cluster: Option<Scheduler>,
    /// How many tasks each stage is cut into. More need less memory each
    #[arg(long, default_value = "16", requires = "cluster", value_name = "COUNT")]
    partitions: NonZero<u16>,
}

impl Remote {
    /// `None` without `--cluster`.
    pub fn session(&self, lake: &Lake, snapshot: &Arc<Snapshot>) -> Result<Option<Session>> {
        let engine = |scheduler| cluster::engine(lake, scheduler, self.partitions.get().into());
        Ok(self.cluster.clone().map(engine).transpose()?.map(|engine| Session::of(engine, snapshot.clone())))
    }
}

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    match args.node {
        Node::Scheduler { listen } => {
            cluster::run_scheduler(listen, |scheduler| note(&format!("The scheduler is at {scheduler}")))
                .await?
        }
        Node::Executor { scheduler, host, result_port, task_port, memory_limit } => {
            let memory = memory_limit.map(|mebibytes| u64::from(mebibytes.get()) << 20);
            note(&format!("Working for {scheduler} on {}", context.lake.location()));
            Executor { scheduler, host, ports: [result_port, task_port], memory }.run(&context.lake).await?
        }
    }
    Ok(Exit::Done)
}

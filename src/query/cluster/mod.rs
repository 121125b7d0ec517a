//! SQL on a Ballista cluster.
//!
//! The client plans a statement against its commit, exactly as it would for itself, and sends the
//! physical plan: file names, expressions and settings. Each executor reads those files from its own
//! `--lake` with its own credentials. The scheduler needs neither.

mod client;
mod codec;
mod nested;
mod nodes;
mod unmetered;

use ballista_core::extension::SessionConfigExt;
use datafusion::prelude::SessionConfig;

pub use self::client::{Scheduler, engine};
pub use self::nodes::{Executor, run_scheduler};

/// The largest plan or batch that a node takes. A plan lists its files and their ended row versions.
const MESSAGE_BYTES: u32 = 256 << 20;

fn config() -> SessionConfig {
    super::engine::config()
        .upgrade_for_ballista()
        .with_ballista_grpc_client_max_message_size(MESSAGE_BYTES as usize)
}

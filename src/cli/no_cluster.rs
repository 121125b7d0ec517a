//! `vulnlake cluster` and `sql --cluster` in a build without them, which say how to get them.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use super::{Context, Exit};
use crate::lake::{Lake, Snapshot};
use crate::query::Session;

const ABSENT: &str = "this vulnlake was built without cluster support; install it with `--features cluster`";

/// Run a node of a cluster for `sql --cluster` (not in this build)
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  vulnlake cluster scheduler")]
pub struct Args {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true, hide = true)]
    ignored: Vec<String>,
}

#[derive(Debug, clap::Args)]
pub struct Remote {
    /// Run the statements on a cluster (not in this build)
    #[arg(long, value_name = "URL")]
    cluster: Option<String>,
}

impl Remote {
    pub fn session(&self, _: &Lake, _: &Arc<Snapshot>) -> Result<Option<Session>> {
        ensure!(self.cluster.is_none(), ABSENT);
        Ok(None)
    }
}

pub async fn run(_: &Context, _: Args) -> Result<Exit> {
    bail!(ABSENT)
}

//! `vulnlake sql`

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::as_of::AsOf;
use super::cluster::Remote;
use super::shell::Shell;
use super::{Context, Exit, page};
use crate::lake::{Lake, Snapshot};
use crate::query::output::Format;
use crate::query::{DEFAULT_MEMORY_MIB, Session};

/// Run read-only SQL on the lake
///
/// With no query, a terminal gets a shell, in which \d lists the tables; a pipe is read as a script.
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Example:\n  vulnlake sql \"select severity, count(*) from advisory_canonical where is_kev group by 1\""
)]
pub struct Args {
    /// A statement, or several with ; between them
    query: Option<String>,
    /// Run this script
    #[arg(long, value_name = "FILE", conflicts_with = "query")]
    file: Option<PathBuf>,
    #[arg(long, short, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    as_of: AsOf,
    #[command(flatten)]
    memory: Memory,
    #[command(flatten)]
    remote: Remote,
    /// Exit 3 if the query returns any row
    #[arg(long)]
    fail_if_rows: bool,
}

/// How users' own SQL is run, by any command.
#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Memory {
    /// Past this many MiB, sorts and aggregates spill to disk and joins fail
    #[arg(long, default_value_t = DEFAULT_MEMORY_MIB, value_name = "MIB")]
    memory_limit: u32,
}

impl Memory {
    pub fn session(self, lake: &Lake, snapshot: Arc<Snapshot>) -> Result<Session> {
        Session::limited(lake, snapshot, Some((self.memory_limit as usize) << 20))
    }
}

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let is_binary = args.format == Format::Parquet;
    ensure!(
        !(is_binary && io::stdout().is_terminal()),
        "Parquet is binary; redirect it to a file with `> FILE`"
    );
    let snapshot = args.as_of.snapshot(&context.lake).await?;
    let session = match args.remote.session(&context.lake, &snapshot)? {
        Some(remote) => remote,
        None => args.memory.session(&context.lake, snapshot)?,
    };
    let mut shell = Shell::new(session, args.format);
    let outcome = match (&args.query, &args.file) {
        (Some(query), _) => shell.run(query, None).await,
        (_, Some(path)) => shell.run_file(path).await,
        _ if io::stdin().is_terminal() => shell.prompt(&context.lake).await,
        _ => shell.run_stdin().await,
    };
    let has_rows = match outcome {
        // Piping a check into `head` must not make it pass.
        Err(_) if page::is_closed() => true,
        outcome => outcome.map(|()| shell.has_rows)?,
    };
    ensure!(shell.has_run() || !args.fail_if_rows, "there is no statement to check");
    Ok(if args.fail_if_rows && has_rows { Exit::Matched } else { Exit::Done })
}

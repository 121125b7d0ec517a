//! The command line: a file per command, which holds its flags, calls a job and prints.
//! Results go to stdout; progress, notes and errors to stderr.

mod alert;
mod as_of;
#[cfg_attr(not(feature = "cluster"), path = "no_cluster.rs")]
mod cluster;
mod compact;
mod completions;
mod import;
mod inventory;
mod memory;
mod page;
mod publish;
mod report;
mod reprocess;
mod scan;
mod scratch;
mod serve;
mod shell;
mod show;
mod signals;
mod sql;
mod status;
mod sync;
mod tickets;
mod verify;

use std::error::Error;
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use datafusion::error::DataFusionError;
use parquet::errors::ParquetError;
use tracing_subscriber::EnvFilter;

use crate::job::config::Config;
use crate::lake::Lake;
use crate::owner::sla::Sla;
use crate::query::Session;
use crate::text::printable;

/// A security data lake: every advisory revision and alert observation as immutable Parquet.
#[derive(Debug, Parser)]
#[command(version, max_term_width = 110)]
struct Cli {
    /// A folder, or s3://BUCKET/PREFIX. The first write creates it
    #[arg(long, global = true, env = "VULNLAKE_LAKE", default_value = "./lake", value_name = "LOCATION")]
    lake: String,
    /// The config file [default: ./vulnlake.toml, if there is one]
    #[arg(long, global = true, env = "VULNLAKE_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    Import(import::Args),
    Sync(sync::Args),
    Sql(sql::Args),
    Show(show::Args),
    Scan(scan::Args),
    Inventory(inventory::Args),
    Alert(alert::Args),
    Status(status::Args),
    Report(report::Args),
    Compact(compact::Args),
    Publish(publish::Args),
    Reprocess(reprocess::Args),
    Verify(verify::Args),
    Serve(serve::Args),
    Tickets(tickets::Args),
    Cluster(cluster::Args),
    Completions(completions::Args),
}

/// How a command that ran to its end went. Wrong usage exits 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    /// Also for an error.
    SomethingFailed = 1,
    /// A `--fail-...` flag matched.
    Matched = 3,
}

/// What every command is given.
#[derive(Debug)]
pub struct Context {
    pub lake: Lake,
    pub config: Config,
}

impl Context {
    /// SQL on the newest commit of a lake that must exist.
    async fn session(&self) -> Result<Session> {
        Session::new(&self.lake, self.lake.snapshot().await?)
    }
}

async fn run(cli: Cli) -> Result<Exit> {
    let config = Config::load(cli.config.as_deref())?;
    let lake = Lake::open(&cli.lake)?.with_settings(config.sla.map(Sla::settings).unwrap_or_default());
    let context = Context { config, lake };
    match cli.command {
        Command::Import(args) => import::run(&context, args).await,
        Command::Sync(args) => sync::run(&context, args).await,
        Command::Sql(args) => sql::run(&context, args).await,
        Command::Show(args) => show::run(&context, args).await,
        Command::Scan(args) => scan::run(&context, args).await,
        Command::Inventory(args) => inventory::run(&context, args).await,
        Command::Alert(args) => alert::run(&context, args).await,
        Command::Status(args) => status::run(&context, args).await,
        Command::Report(args) => report::run(&context, args).await,
        Command::Compact(args) => compact::run(&context, args).await,
        Command::Publish(args) => publish::run(&context, args).await,
        Command::Reprocess(args) => reprocess::run(&context, args).await,
        Command::Verify(args) => verify::run(&context, args).await,
        Command::Serve(args) => serve::run(&context, args).await,
        Command::Tickets(args) => tickets::run(&context, args).await,
        Command::Cluster(args) => cluster::run(&context, args).await,
        Command::Completions(args) => completions::run(&args),
    }
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    memory::tune_for(&cli.command);
    let filter = EnvFilter::try_from_env("VULNLAKE_LOG").unwrap_or_else(|_| "vulnlake=info".into());
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_target(false).with_writer(io::stderr);
    // Reporting that stderr is closed, on stderr, would panic.
    log.with_ansi(io::stderr().is_terminal()).log_internal_errors(false).init();

    // A server finishes its requests first, and then ends like any command.
    let watching = if matches!(cli.command, Command::Serve(_)) { Ok(()) } else { signals::watch() };
    let _scratch = scratch::Scratch::open();
    let outcome = watching.and_then(|()| crate::runtime::start()).map_err(Into::into).and_then(|runtime| {
        let outcome = runtime.block_on(run(cli));
        runtime.shutdown_background();
        outcome
    });
    ExitCode::from(match outcome {
        Ok(exit) => exit,
        Err(error) => {
            note(&format!("error: {}", explain(&error)));
            error.chain().find_map(advice).into_iter().for_each(note);
            Exit::SomethingFailed
        }
    } as u8)
}

/// An error with its causes, leaving out those that an outer message already quotes.
fn explain(error: &anyhow::Error) -> String {
    let causes = error.chain().skip(1).map(ToString::to_string);
    causes.fold(
        error.to_string(),
        |text, cause| if text.contains(&cause) { text } else { format!("{text}: {cause}") },
    )
}

/// What to do about an error whose message comes from a library.
fn advice(cause: &(dyn Error + 'static)) -> Option<&'static str> {
    match cause.downcast_ref::<DataFusionError>().map(DataFusionError::find_root) {
        Some(DataFusionError::ResourcesExhausted(_)) => Some(
            "raise --memory-limit; after a large import of alerts, `vulnlake compact` makes their queries small",
        ),
        root if cause.is::<ParquetError>() || matches!(root, Some(DataFusionError::ParquetError(_))) => {
            Some("a file of the lake may be damaged; `vulnlake verify` says which, and what can be done")
        }
        _ => None,
    }
}

/// Tells the user something on stderr. It may quote their files, so it is made safe first.
fn note(text: &str) {
    let _ = io::Write::write_all(&mut io::stderr(), format!("{}\n", printable(text)).as_bytes());
}

/// Notes the first few of `texts`, and how many more there are.
fn tell(prefix: &str, texts: &[String], where_more: &str) {
    const TOLD: usize = 10;
    texts.iter().take(TOLD).for_each(|text| note(&format!("{prefix}: {text}")));
    if texts.len() > TOLD {
        note(&format!("{prefix}: and {} more{where_more}", texts.len() - TOLD));
    }
}

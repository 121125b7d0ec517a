//! `vulnlake sql`

use std::io::{self, IsTerminal};

use anyhow::{Result, ensure};

use super::as_of::AsOf;
use super::{Context, Exit, is_closed_pipe, page};
use crate::query::output::{self, Format};
use crate::query::{Limits, Session};
use crate::text::decoded;

/// Run read-only SQL on the lake
///
/// `show tables` lists the tables, and `describe TABLE` the columns of one.
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Example:\n  vulnlake sql \"select severity, count(*) from advisory_canonical where is_kev group by 1\""
)]
pub struct Args {
    /// One statement; without it, standard input is read
    query: Option<String>,
    #[arg(long, short, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    as_of: AsOf,
    /// Past this many MiB, sorts and aggregates spill to disk and joins fail
    #[arg(long, default_value_t = 2048, value_name = "MIB")]
    memory_limit: u32,
    /// Exit 3 if the query returns any row
    #[arg(long)]
    fail_if_rows: bool,
}

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let is_binary = args.format == Format::Parquet;
    ensure!(
        !(is_binary && io::stdout().is_terminal()),
        "Parquet is binary; redirect it to a file with `> FILE`"
    );
    let limits = Limits { memory: Some((args.memory_limit as usize) << 20) };
    let session = Session::limited(&context.lake, args.as_of.snapshot(&context.lake).await?, limits)?;
    let query = args.query.map_or_else(|| io::read_to_string(decoded(io::stdin())), Ok)?;
    let frame = session.sql(&query).await?;
    let has_rows = match output::write(frame, args.format, page::terminal_width(), page::stdout()).await {
        // Piping a check into `head` must not make it pass.
        Err(error) if is_closed_pipe(&error) => true,
        rows => rows? > 0,
    };
    Ok(if args.fail_if_rows && has_rows { Exit::Matched } else { Exit::Done })
}

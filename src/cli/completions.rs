//! `vulnlake completions`

use std::io::Write;

use anyhow::Result;
use clap::CommandFactory;

use super::{Cli, Exit, page};

/// Print a script that completes commands and flags in your shell
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  source <(vulnlake completions bash)")]
pub struct Args {
    #[arg(value_enum)]
    shell: clap_complete::Shell,
}

pub fn run(args: &Args) -> Result<Exit> {
    // The generator panics if it cannot write, as to a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "vulnlake", &mut script);
    let mut out = page::stdout();
    out.write_all(&script)?;
    out.flush()?;
    Ok(Exit::Done)
}

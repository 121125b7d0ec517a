//! Runs statements and backslash commands, from a script or at a prompt.
//!
//! A script reads one commit and stops at its first error. At the prompt each entry reads the newest
//! commit, and neither an error nor Ctrl-C ends the shell.

mod editor;
mod script;

use std::io::{self, IsTerminal};
use std::path::Path;
use std::time::Instant;

use anyhow::{Context as _, Result, bail, ensure};
use clap::ValueEnum;
use datafusion::error::DataFusionError;

use self::editor::Editor;
use super::page::{self, Page};
use super::{explain, note, signals};
use crate::lake::Lake;
use crate::query::output::{self, Format};
use crate::query::{Session, catalog};
use crate::text::{self, grouped};

const HELP: [[&str; 2]; 8] = [
    ["\\d", "List the tables"],
    ["\\d TABLE", "Describe a table and its columns"],
    ["\\format FORMAT", "Print rows as table, csv, json or ndjson"],
    ["\\timing [on|off]", "Show each statement's row count and time"],
    ["\\i FILE", "Run a script"],
    ["\\q", "Leave; so does Ctrl-D"],
    ["Tab", "Complete a table, a column or a keyword"],
    ["Ctrl-C", "Cancel the query, or clear the line"],
];

/// A script that runs itself is stopped here.
const MAX_NESTED_SCRIPTS: usize = 16;
const LARGEST_SCRIPT_MIB: u64 = 16;

pub struct Shell {
    session: Session,
    format: Format,
    is_timing: bool,
    has_quit: bool,
    nested_scripts: usize,
    statements: usize,
    /// Whether any statement has returned a row.
    pub has_rows: bool,
}

impl Shell {
    pub fn new(session: Session, format: Format) -> Self {
        Self {
            session,
            format,
            is_timing: false,
            has_quit: false,
            nested_scripts: 0,
            statements: 0,
            has_rows: false,
        }
    }

    pub async fn prompt(&mut self, lake: &Lake) -> Result<()> {
        let mut editor = Editor::new(self.session.clone())?;
        self.is_timing = true;
        signals::spare(usize::MAX);
        note(&format!(
            "{}, commit {}.\nEnd a statement with ; and type \\d for the tables or \\? for help.",
            lake.location(),
            self.session.snapshot().number
        ));
        while !self.has_quit
            && let Some(text) = editor.read()?
        {
            self.nested_scripts = 0;
            let entry = async {
                if !self.session.snapshot().is_past && !text.trim_start().starts_with("\\q") {
                    let head = lake.snapshot().await?;
                    if head.number != self.session.snapshot().number {
                        self.session = self.session.at(head);
                    }
                }
                self.run(&text, None).await
            };
            tokio::select! {
                biased;
                Ok(()) = tokio::signal::ctrl_c() => note("\nCancelled."),
                outcome = entry => match outcome {
                    Err(error) if !page::is_closed() => note(&format!("error: {}", explain(&error))),
                    outcome => outcome?,
                },
            }
        }
        Ok(())
    }

    pub async fn run_file(&mut self, path: &Path) -> Result<()> {
        ensure!(self.nested_scripts < MAX_NESTED_SCRIPTS, "scripts nest over {MAX_NESTED_SCRIPTS} deep");
        let text = text::read_file(path, LARGEST_SCRIPT_MIB)?;
        self.nested_scripts += 1;
        Box::pin(self.run(&text, Some(&path.display().to_string()))).await?;
        self.nested_scripts -= 1;
        Ok(())
    }

    pub async fn run_stdin(&mut self) -> Result<()> {
        let text = text::read(io::stdin(), LARGEST_SCRIPT_MIB).context("cannot read standard input")?;
        self.run(&text, Some("standard input")).await
    }

    /// An error names `origin` and the line, if there is an origin.
    pub async fn run(&mut self, text: &str, origin: Option<&str>) -> Result<()> {
        let pieces = script::pieces(text);
        if self.format == Format::Parquet {
            let is_one = matches!(&pieces[..], [piece] if !piece.text.starts_with('\\'));
            ensure!(is_one && self.statements == 0, "a Parquet file holds one result; run one statement");
        }
        for piece in pieces {
            let outcome = match piece.text.strip_prefix('\\') {
                _ if self.has_quit => break,
                Some(command) => self.command(command).await,
                None => self.statement(piece.text).await,
            };
            match origin {
                Some(origin) => outcome.with_context(|| format!("{origin}, line {}", piece.line))?,
                None => outcome?,
            }
        }
        Ok(())
    }

    /// Whether anything was run: a check made of an empty script must not pass.
    pub fn has_run(&self) -> bool {
        self.statements > 0
    }

    async fn statement(&mut self, sql: &str) -> Result<()> {
        let start = Instant::now();
        self.statements += 1;
        let frame = self.session.sql(sql).await.map_err(plainly)?;
        let rows = output::write(frame, self.format, page::terminal_width(), page::stream()).await?;
        self.has_rows |= rows > 0;
        if self.is_timing {
            let unit = if rows == 1 { "row" } else { "rows" };
            note(&format!("{} {unit} in {:.3} s", grouped(rows as u64), start.elapsed().as_secs_f64()));
        }
        Ok(())
    }

    async fn command(&mut self, command: &str) -> Result<()> {
        let (name, argument) = command.split_once(char::is_whitespace).unwrap_or((command, ""));
        let mut page = Page::default();
        match (name, argument.trim().trim_matches(['\'', '"'])) {
            ("d" | "d+" | "dt" | "dv", "") => {
                let tables = catalog::public_names().into_iter();
                page.rows(tables.map(|name| [name.into(), catalog::describe(name).unwrap_or_default()]));
            }
            ("d" | "d+", table) => self.describe(&table.to_lowercase(), &mut page).await?,
            ("format", format) => match Format::from_str(format, true) {
                Ok(format) if format != Format::Parquet => self.format = format,
                _ => bail!("write \\format and one of table, csv, json and ndjson"),
            },
            ("timing", setting @ ("" | "on" | "off")) => {
                self.is_timing = if setting.is_empty() { !self.is_timing } else { setting == "on" };
                if io::stdin().is_terminal() {
                    note(if self.is_timing { "Timing is on." } else { "Timing is off." });
                }
            }
            ("i", path) if !path.is_empty() => self.run_file(path.as_ref()).await?,
            ("q", "") => self.has_quit = true,
            ("?" | "h", _) => page.rows(HELP.map(|row| row.map(String::from))),
            _ => bail!("there is no command \\{command}; \\? lists them"),
        }
        page.print()
    }

    async fn describe(&self, table: &str, page: &mut Page) -> Result<()> {
        let about =
            catalog::describe(table).with_context(|| format!("there is no table {table}; \\d lists them"))?;
        page.rows([[table.into(), about]]);
        let schema = self.session.columns(table).await?;
        let columns = schema.fields().iter().map(|field| {
            let about = catalog::describe_column(table, field.name()).unwrap_or_default();
            [field.name().clone(), output::type_name(field.data_type()), about.into()]
        });
        page.section("Columns", columns);
        Ok(())
    }
}

/// DataFusion words a syntax error twice, once as Rust's debug output.
fn plainly(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref().map(DataFusionError::find_root) {
        Some(DataFusionError::SQL(syntax, _)) => (**syntax).clone().into(),
        _ => error,
    }
}

//! Standard output: a writer that notices a closed pipe, and text laid out for people.

use std::io::{self, BufWriter, IsTerminal, Write};

use anyhow::Result;
use comfy_table::{ContentArrangement, presets};
use serde::Serialize;

use crate::text::printable;

/// The width of text when stdout is not a terminal.
const PIPE_WIDTH: u16 = 110;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

/// Tells a closed stdout from a broken connection to a server, which has the same error kind.
#[derive(Debug, thiserror::Error)]
#[error("standard output was closed")]
pub struct Closed;

struct Stdout {
    out: io::Stdout,
    is_terminal: bool,
}

fn mark_closed(error: io::Error) -> io::Error {
    if error.kind() == io::ErrorKind::BrokenPipe { io::Error::other(Closed) } else { error }
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !self.is_terminal {
            return self.out.write(bytes).map_err(mark_closed);
        }
        // CSV and JSON are exact in a file or a pipe, but a terminal would obey what they quote.
        for chunk in bytes.utf8_chunks() {
            self.out.write_all(printable(chunk.valid()).as_bytes())?;
            self.out.write_all(chunk.invalid())?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush().map_err(mark_closed)
    }
}

/// Buffered, so flush it.
pub fn stdout() -> impl Write + Send {
    BufWriter::with_capacity(64 << 10, Stdout { out: io::stdout(), is_terminal: io::stdout().is_terminal() })
}

pub fn terminal_width() -> Option<u16> {
    io::stdout().is_terminal().then(|| comfy_table::Table::new().width()).flatten()
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    let mut out = stdout();
    writeln!(out, "{}", serde_json::to_string_pretty(value)?)?;
    Ok(out.flush()?)
}

/// Headings, and aligned rows under them. All text is made safe for a terminal.
#[derive(Debug, Default)]
pub struct Page(String);

impl Page {
    pub fn line(&mut self, text: &str) {
        self.0.push_str(&printable(text));
        self.0.push('\n');
    }

    /// Aligned columns, wrapped to the terminal.
    pub fn rows<const N: usize>(&mut self, rows: impl IntoIterator<Item = [String; N]>) {
        let mut table = comfy_table::Table::new();
        table.load_preset(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic);
        table.set_width(terminal_width().unwrap_or(PIPE_WIDTH));
        table.add_rows(rows.into_iter().map(|row| row.map(|cell| printable(&cell).replace('\t', " "))));
        table.column_iter_mut().for_each(|column| _ = column.set_padding((2, 0)));
        if !table.is_empty() {
            self.line(&table.trim_fmt());
        }
    }

    /// A heading with its rows, or nothing if there are none.
    pub fn section<const N: usize>(&mut self, heading: &str, rows: impl IntoIterator<Item = [String; N]>) {
        let mut rows = rows.into_iter().peekable();
        if rows.peek().is_some() {
            self.line(&format!("\n{heading}"));
            self.rows(rows);
        }
    }

    pub fn print(&self) -> Result<()> {
        let mut out = stdout();
        out.write_all(self.0.as_bytes())?;
        Ok(out.flush()?)
    }
}

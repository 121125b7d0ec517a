//! Standard output: a writer that notices a closed pipe, and text laid out for people.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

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

static IS_CLOSED: AtomicBool = AtomicBool::new(false);

/// Whether whoever reads our output has seen enough, as `head` does. An error's kind cannot tell, since
/// a broken connection to a server has the same one.
pub fn is_closed() -> bool {
    IS_CLOSED.load(Relaxed)
}

struct Stdout {
    /// On a terminal, the start of a character that the next write completes.
    unfinished: Option<Vec<u8>>,
    fails_when_closed: bool,
}

impl Stdout {
    fn buffered(fails_when_closed: bool) -> BufWriter<Self> {
        let unfinished = io::stdout().is_terminal().then(Vec::new);
        BufWriter::with_capacity(64 << 10, Self { unfinished, fails_when_closed })
    }

    fn judge(&self, outcome: io::Result<()>) -> io::Result<()> {
        if outcome.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            IS_CLOSED.store(true, Relaxed);
            return if self.fails_when_closed { outcome } else { Ok(()) };
        }
        outcome
    }
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let outcome = match &mut self.unfinished {
            None => io::stdout().write_all(bytes),
            // CSV and JSON are exact in a file or a pipe, but a terminal would obey what they quote.
            Some(unfinished) => io::stdout().write_all(shown(unfinished, bytes).as_bytes()),
        };
        self.judge(outcome).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.judge(io::stdout().flush())
    }
}

/// The whole characters of `unfinished` and `bytes`, made safe. The rest is left in `unfinished`.
fn shown(unfinished: &mut Vec<u8>, bytes: &[u8]) -> String {
    let text = [unfinished.as_slice(), bytes].concat();
    *unfinished = text.utf8_chunks().last().map_or_else(Vec::new, |chunk| chunk.invalid().into());
    printable(&String::from_utf8_lossy(&text[..text.len() - unfinished.len()])).into_owned()
}

/// Buffered, so flush it. What a closed pipe refuses is dropped: a reader that stops early must not
/// change a command's exit code.
pub fn stdout() -> impl Write + Send {
    Stdout::buffered(false)
}

/// The same for rows that are still being computed. A closed pipe is an error, which stops that work.
pub fn stream() -> impl Write + Send {
    Stdout::buffered(true)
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

#[cfg(test)]
mod tests {
    #[test]
    fn a_control_character_that_two_writes_share_is_spelled_out() {
        let mut unfinished = Vec::new();
        let bytes = "é\u{9b}2J".as_bytes().chunks(1);
        assert_eq!(bytes.map(|byte| super::shown(&mut unfinished, byte)).collect::<String>(), r"é\u{9b}2J");
    }
}

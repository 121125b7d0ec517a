//! Delimited text as people save it: any usual separator, any letter case in the header, a title
//! above it, empty rows, and the header again where two sheets were joined.

use anyhow::{Context, Result, bail, ensure};
use csv::{ByteRecord, ReaderBuilder, StringRecord, Trim};
use itertools::Itertools;

const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// How far down a header is looked for.
const TITLE_ROWS: usize = 20;

#[derive(Debug)]
pub struct Sheet<'a> {
    /// The column names as written.
    pub header: Vec<String>,
    /// The text above the header.
    pub title: &'a [u8],
    text: &'a [u8],
    rows_start: usize,
    separator: u8,
}

/// One row that is not empty.
#[derive(Debug)]
pub struct SheetRow<'a> {
    pub line: u64,
    cells: &'a StringRecord,
}

/// A column name without its letter case, blanks and punctuation.
fn plain(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

fn reader(text: &[u8], separator: u8) -> csv::Reader<&[u8]> {
    ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .trim(Trim::All)
        .from_reader(text)
}

/// The reader places a row before the line ends that precede it.
fn row_start(text: &[u8], position: usize) -> usize {
    position + text[position..].iter().take_while(|byte| b"\r\n".contains(byte)).count()
}

/// A line ends with LF, CRLF or CR.
fn line_ends(text: &[u8]) -> u64 {
    let ends = memchr::memchr2_iter(b'\n', b'\r', text);
    ends.filter(|at| !text[*at..].starts_with(b"\r\n")).count() as u64
}

/// The reader would take every row up to the next quote, or to the end, for one cell.
fn leaves_quote_open(row: &[u8]) -> bool {
    memchr::memchr_iter(b'"', row).count() % 2 == 1 && line_ends(row.trim_ascii_end()) > 0
}

fn has(cells: &[String], column: &str) -> bool {
    cells.iter().map(|cell| plain(cell)).contains(&plain(column))
}

impl<'a> Sheet<'a> {
    /// The sheet whose header has all of `columns`, if `text` holds one.
    pub fn with_header(text: &'a [u8], columns: &[&str]) -> Option<Self> {
        Self::find(text, |cells| columns.iter().all(|column| has(cells, column)))
    }

    /// A sheet with no header, whose rows start at the first that `is_row` accepts.
    pub fn without_header(
        text: &'a [u8],
        columns: &[&str],
        is_row: impl Fn(&[String]) -> bool,
    ) -> Option<Self> {
        let sheet = Self::find(text, is_row)?;
        let header = columns.iter().map(ToString::to_string).collect();
        Some(Self { header, rows_start: sheet.title.len(), ..sheet })
    }

    /// What is amiss, if a header has only one of two `columns`.
    pub fn half_header(text: &'a [u8], [one, other]: [&str; 2]) -> Option<String> {
        let sheet = Self::find(text, |cells| has(cells, one) != has(cells, other))?;
        let (held, lacked) = if has(&sheet.header, one) { (one, other) } else { (other, one) };
        Some(format!("line {} has the column `{held}` but no `{lacked}`", line_ends(sheet.title) + 1))
    }

    /// The sheet whose header is the first row that `accepts`.
    fn find(text: &'a [u8], accepts: impl Fn(&[String]) -> bool) -> Option<Self> {
        SEPARATORS.into_iter().find_map(|separator| {
            let (mut rows, mut cells) = (reader(text, separator), ByteRecord::new());
            for _ in 0..TITLE_ROWS {
                let title = &text[..row_start(text, rows.position().byte() as usize)];
                rows.read_byte_record(&mut cells).ok().filter(|is_row| *is_row)?;
                let header = cells.iter().map(|cell| String::from_utf8_lossy(cell).into()).collect_vec();
                if accepts(&header) {
                    let rows_start = rows.position().byte() as usize;
                    return Some(Self { header, title, text, rows_start, separator });
                }
            }
            None
        })
    }

    pub fn column(&self, name: &str) -> Option<usize> {
        self.header.iter().position(|cell| plain(cell) == plain(name))
    }

    /// Visits each row. An error gains the row's line number.
    pub fn each_row(&self, mut visit: impl FnMut(&SheetRow) -> Result<()>) -> Result<()> {
        let (mut rows, mut cells) =
            (reader(&self.text[self.rows_start..], self.separator), StringRecord::new());
        let offset = |position: &csv::Position| self.rows_start + position.byte() as usize;
        let (mut line, mut counted) = (1, 0);
        loop {
            let start = row_start(self.text, offset(rows.position()));
            line += line_ends(&self.text[counted..start]);
            counted = start;
            match rows.read_record(&mut cells) {
                Ok(true) => {}
                Ok(false) => return Ok(()),
                Err(_) => bail!("line {line}: the text is not UTF-8; save the file as CSV UTF-8"),
            }
            let (width, columns) = (cells.len(), self.header.len());
            ensure!(
                !leaves_quote_open(&self.text[start..offset(rows.position()).max(start)]),
                "line {line}: a quote is left open, and takes in the lines below"
            );
            ensure!(
                cells.iter().skip(columns).all(str::is_empty),
                "line {line}: it has {width} cells under {columns} columns"
            );
            if !cells.iter().all(str::is_empty) && cells != self.header {
                visit(&SheetRow { line, cells: &cells }).with_context(|| format!("line {line}"))?;
            }
        }
    }
}

impl SheetRow<'_> {
    /// The trimmed text of a cell, unless it is empty or the sheet lacks its column.
    pub fn get(&self, column: Option<usize>) -> Option<&str> {
        self.cells.get(column?).filter(|cell| !cell.is_empty())
    }

    pub fn width(&self) -> usize {
        self.cells.len()
    }
}

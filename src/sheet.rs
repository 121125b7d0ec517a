//! Delimited text as people save it: any usual separator, any letter case in the header, a title
//! above it, and empty rows.

use anyhow::{Context, Result, anyhow, bail};
use csv::{ReaderBuilder, StringRecord, Trim};

const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// How far down a header is looked for.
const TITLE_LINES: usize = 20;

#[derive(Debug)]
pub struct Sheet<'a> {
    /// The column names as written.
    pub header: Vec<String>,
    /// The text above the header.
    pub title: &'a [u8],
    rows: &'a [u8],
    separator: u8,
    lines_above: u64,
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

impl<'a> Sheet<'a> {
    /// The sheet whose header has all of `columns`, if `text` holds one.
    pub fn with_header(text: &'a [u8], columns: &[&str]) -> Option<Self> {
        let is_header =
            |cells: &[String]| columns.iter().all(|name| cells.iter().any(|cell| plain(cell) == plain(name)));
        let (sheet, header_length) = Self::find(text, is_header)?;
        Some(Self { rows: &sheet.rows[header_length..], lines_above: sheet.lines_above + 1, ..sheet })
    }

    /// A sheet with no header, whose rows start at the first that `is_row` accepts.
    pub fn without_header(
        text: &'a [u8],
        columns: &[&str],
        is_row: impl Fn(&[String]) -> bool,
    ) -> Option<Self> {
        let (sheet, _) = Self::find(text, is_row)?;
        Some(Self { header: columns.iter().map(ToString::to_string).collect(), ..sheet })
    }

    /// The sheet from the first line that `accepts` on, and that line's length.
    fn find(text: &'a [u8], accepts: impl Fn(&[String]) -> bool) -> Option<(Self, usize)> {
        let line_end = if text.contains(&b'\n') { b'\n' } else { b'\r' };
        let mut start = 0;
        for (index, line) in text.split_inclusive(|byte| *byte == line_end).take(TITLE_LINES).enumerate() {
            for separator in SEPARATORS {
                let Some(Ok(cells)) = reader(line, separator).into_records().next() else { continue };
                let header: Vec<String> = cells.iter().map(String::from).collect();
                if accepts(&header) {
                    let (title, rows) = text.split_at(start);
                    return Some((
                        Self { header, title, rows, separator, lines_above: index as u64 },
                        line.len(),
                    ));
                }
            }
            start += line.len();
        }
        None
    }

    pub fn column(&self, name: &str) -> Option<usize> {
        self.header.iter().position(|cell| plain(cell) == plain(name))
    }

    /// Visits each row. An error gains the row's line number.
    pub fn each_row(&self, mut visit: impl FnMut(&SheetRow) -> Result<()>) -> Result<()> {
        let (mut rows, mut cells) = (reader(self.rows, self.separator), StringRecord::new());
        let line = |place: Option<&csv::Position>| self.lines_above + place.map_or(0, csv::Position::line);
        while rows.read_record(&mut cells).map_err(|error| {
            anyhow!("line {}: the text is not UTF-8; save the file as CSV UTF-8", line(error.position()))
        })? {
            // The reader places a row before the line ends and blank lines that precede it.
            let start = cells.position().map_or(0, |place| place.byte() as usize);
            let skipped =
                self.rows[start..].iter().take_while(|byte| b"\r\n".contains(byte)).filter(|b| **b == b'\n');
            let row = SheetRow { line: line(cells.position()) + skipped.count() as u64, cells: &cells };
            if cells.iter().skip(self.header.len()).any(|cell| !cell.is_empty()) {
                bail!("line {}: it has {} cells under {} columns", row.line, cells.len(), self.header.len());
            }
            if cells.iter().any(|cell| !cell.is_empty()) {
                visit(&row).with_context(|| format!("line {}", row.line))?;
            }
        }
        Ok(())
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

//! Text on its way in and out: what people saved, and what a terminal may safely show.

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::de::DeserializeOwned;

/// Reads UTF-8, or UTF-16 with a byte order mark, as UTF-8 without the mark.
pub fn decoded<R: Read>(bytes: R) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

/// All of `source`, which is refused as soon as it passes `mebibytes`.
pub fn read_bytes(source: impl Read, mebibytes: u64) -> Result<Vec<u8>> {
    let (mut bytes, limit) = (Vec::new(), mebibytes << 20);
    source.take(limit + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= limit, "it is larger than the limit of {mebibytes} MiB");
    Ok(bytes)
}

/// The same as text, with a line feed for each line end.
pub fn read(source: impl Read, mebibytes: u64) -> Result<String> {
    let text = String::from_utf8(read_bytes(decoded(source), mebibytes)?).map_err(|error| {
        let line = line_at(error.as_bytes(), error.utf8_error().valid_up_to());
        anyhow!("line {line}: the text is not UTF-8; save the file as UTF-8 text")
    })?;
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

pub fn read_file(path: &Path, mebibytes: u64) -> Result<String> {
    let text = File::open(path).map_err(Into::into).and_then(|file| read(file, mebibytes));
    text.with_context(|| format!("cannot read {}", path.display()))
}

/// The number of the line that holds the byte at `offset`.
pub fn line_at(text: impl AsRef<[u8]>, offset: usize) -> usize {
    memchr::memchr_iter(b'\n', text.as_ref()).take_while(|at| *at < offset).count() + 1
}

/// An error starts with its line. The parser's own message quotes that line, which might hold a secret.
pub fn from_toml<T: DeserializeOwned>(text: &str) -> Result<T> {
    toml::from_str(text).map_err(|error| {
        anyhow!("line {}: {}", line_at(text, error.span().map_or(0, |span| span.start)), error.message())
    })
}

/// A name without the characters of no width that come along when it is copied from a page.
pub fn visible(name: &str) -> String {
    name.replace(['\u{ad}', '\u{200b}', '\u{200e}', '\u{200f}', '\u{2060}', '\u{feff}'], "")
}

/// Spells out the characters that a terminal would obey. Line feeds and tabs stay.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| {
        (c.is_control() && c != '\n' && c != '\t')
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if is_unsafe(c) {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown.into()
}

/// A count with thousands separators.
pub fn grouped(count: u64) -> String {
    indicatif::HumanCount(count).to_string()
}

//! Cuts one stream of text into documents: JSON values, lines of JSON, the items of arrays and
//! pages, or one whole sheet.

use std::io::Read;

use anyhow::{Result, anyhow};

use super::kind::{self, Shape};
use super::name::{has_extension, is_json, is_json_lines};
use super::{Chunk, Document, Kind, MAX_RECORD_BYTES, stray};
use crate::json::{self, Stop};

const CHUNK_BYTES: usize = 1 << 20;
/// Arrays of pages of records are real; anything deeper is not an import.
const MAX_LIST_DEPTH: usize = 4;

/// Why splitting ended early.
enum Halt {
    /// The text is not what its start promised.
    Broken(String),
    /// Nothing in it so far is of a known kind.
    Stray,
    Failed(anyhow::Error),
}

struct Splitter<'a> {
    reader: &'a mut dyn Read,
    emit: &'a mut dyn FnMut(Chunk) -> Result<()>,
    chunk: Chunk,
    /// The first byte of `chunk` that is not yet part of a document.
    at: usize,
    is_at_end: bool,
    /// Whether anything showed this to be a file that is read.
    is_known: bool,
    last_kind: Option<Kind>,
    /// Whether the last document was a whole line.
    is_in_lines: bool,
}

/// Sends the documents of `reader` to `emit`, or one stray chunk if it has none of a known kind.
pub(super) fn split(
    input: usize,
    name: &str,
    reader: &mut dyn Read,
    emit: &mut dyn FnMut(Chunk) -> Result<()>,
) -> Result<()> {
    let chunk = Chunk { input, name: name.into(), ..Chunk::default() };
    let mut splitter = Splitter {
        reader,
        emit,
        chunk,
        at: 0,
        is_at_end: false,
        is_known: false,
        last_kind: None,
        is_in_lines: false,
    };
    match splitter.run() {
        Ok(()) => Ok(()),
        Err(Halt::Failed(error)) => Err(error),
        // A `.json` file that is not JSON may be a download that failed, so it never passes as a stray.
        Err(Halt::Broken(cause)) if splitter.is_known || is_json(name) || is_json_lines(name) => {
            let here = Document { range: splitter.at..splitter.at, kind: None };
            Err(anyhow!("{}: {cause}", splitter.chunk.place(&here)))
        }
        Err(Halt::Broken(_))
            if has_extension(name, &["zip"])
                || (name.ends_with(".gz") && splitter.chunk.bytes.is_empty()) =>
        {
            Err(anyhow!("{name}: it is not the archive that its name says; the download may have failed"))
        }
        Err(Halt::Broken(_) | Halt::Stray) => {
            (splitter.emit)(Chunk::of_stray(input, name.into(), stray::reason(name, &splitter.chunk.bytes)))
        }
    }
}

impl From<Stop> for Halt {
    fn from(stop: Stop) -> Self {
        Self::Broken(match stop {
            Stop::Incomplete => "the JSON is cut short; the file may be truncated".into(),
            other => other.to_string(),
        })
    }
}

impl Splitter<'_> {
    fn run(&mut self) -> Result<(), Halt> {
        self.is_in_lines = is_json_lines(&self.chunk.name);
        match self.peek()? {
            None if !self.is_in_lines => return Err(Halt::Broken("the file is empty".into())),
            None => self.is_known = true,
            Some(b'{' | b'[') => {}
            Some(_) if self.is_in_lines => {}
            Some(_) => self.sheet()?,
        }
        while let Some(first) = self.peek()? {
            match first {
                b'{' | b'[' => self.value(0)?,
                _ if self.is_in_lines => self.line(None)?,
                _ => return Err(Halt::Broken("text that is not JSON follows the JSON".into())),
            }
        }
        if !self.is_known {
            return Err(Halt::Stray);
        }
        (self.emit)(std::mem::take(&mut self.chunk)).map_err(Halt::Failed)
    }

    fn rest(&self) -> &[u8] {
        &self.chunk.bytes[self.at..]
    }

    /// Reads on, handing over the documents found so far. False at the end of the stream.
    fn refill(&mut self) -> Result<bool, Halt> {
        if self.is_at_end {
            return Ok(false);
        }
        let kept = self.rest().len();
        if kept > MAX_RECORD_BYTES {
            let cause = format!("a record is larger than the limit of {} MiB", MAX_RECORD_BYTES >> 20);
            return Err(if self.is_known { Halt::Broken(cause) } else { Halt::Stray });
        }
        if !self.is_known && !self.chunk.documents.is_empty() {
            return Err(Halt::Stray);
        }
        // Doubling keeps the rescans of a long record linear in all.
        let wanted = kept.min(MAX_RECORD_BYTES + 1 - kept).max(CHUNK_BYTES);
        let is_first = self.chunk.bytes.is_empty();
        let mut bytes = Vec::with_capacity(if is_first { 8 << 10 } else { kept + wanted });
        bytes.extend_from_slice(self.rest());
        let read = self.reader.take(wanted as u64).read_to_end(&mut bytes);
        self.is_at_end =
            read.map_err(|error| Halt::Failed(anyhow!("{}: {error}", self.chunk.name)))? < wanted;

        let lines_before =
            self.chunk.lines_before + memchr::memchr_iter(b'\n', &self.chunk.bytes[..self.at]).count();
        let next = Chunk {
            input: self.chunk.input,
            name: self.chunk.name.clone(),
            bytes,
            lines_before,
            ..Chunk::default()
        };
        let done = std::mem::replace(&mut self.chunk, next);
        self.at = 0;
        if !done.documents.is_empty() {
            (self.emit)(done).map_err(Halt::Failed)?;
        }
        Ok(true)
    }

    /// Runs `find` on the rest, reading on for as long as it needs more.
    fn scan<T>(&mut self, find: impl Fn(&[u8]) -> Result<T, Stop>) -> Result<Result<T, Stop>, Halt> {
        loop {
            match find(self.rest()) {
                Err(Stop::Incomplete) if self.refill()? => {}
                found => return Ok(found),
            }
        }
    }

    /// Moves to the next byte that is not blank.
    fn peek(&mut self) -> Result<Option<u8>, Halt> {
        loop {
            self.at = json::skip_blanks(&self.chunk.bytes, self.at);
            // Files joined with `cat` keep their byte order marks.
            if self.rest().starts_with("\u{feff}".as_bytes()) {
                self.at += 3;
            } else if !self.rest().is_empty() || !self.refill()? {
                return Ok(self.rest().first().copied());
            }
        }
    }

    fn take(&mut self, length: usize, kind: Option<Kind>) {
        if self.last_kind.is_none() && kind.is_some() {
            self.chunk.documents.iter_mut().for_each(|earlier| earlier.kind = kind);
        }
        self.last_kind = kind.or(self.last_kind);
        self.chunk.documents.push(Document { range: self.at..self.at + length, kind: self.last_kind });
        self.at += length;
    }

    fn sheet(&mut self) -> Result<(), Halt> {
        self.at = 0;
        let kind = kind::of_sheet(self.rest()).ok_or(Stop::Malformed)?;
        self.is_known = true;
        while self.refill()? {}
        self.take(self.rest().len(), Some(kind));
        Ok(())
    }

    /// Takes the value at hand, which stands inside `depth` arrays.
    fn value(&mut self, depth: usize) -> Result<(), Halt> {
        if self.rest().starts_with(b"[") && depth < MAX_LIST_DEPTH {
            return self.list(depth);
        }
        let kind = match self.shape(0, depth)? {
            Shape::Page(offset) if depth < MAX_LIST_DEPTH => {
                return self.inside(offset, |this| this.list(depth));
            }
            Shape::Wrapper(offset) if depth > 0 => {
                return self.inside(offset, |this| {
                    this.bracketed(Some(Kind::Advisory(crate::advisory::Source::Nvd)))
                });
            }
            Shape::Wrapper(offset) => match self.shape(offset, depth)? {
                Shape::Document(kind) if self.is_broken_line()? => {
                    self.is_known = true;
                    self.at += offset;
                    return self.line(Some(kind));
                }
                Shape::Document(kind) => return self.inside(offset, |this| this.bracketed(Some(kind))),
                _ => None,
            },
            Shape::Document(kind) => Some(kind),
            Shape::Page(_) | Shape::Unknown => None,
        };
        self.is_known |= kind.is_some();
        if depth == 0 && self.is_line()? { self.line(kind) } else { self.bracketed(kind) }
    }

    /// What the object at `offset` is. A broken line is not followed into the lines after it.
    fn shape(&mut self, offset: usize, depth: usize) -> Result<Shape, Halt> {
        let of_object = |rest: &[u8]| kind::of_object(&rest[offset..]);
        let near = self.scan(|rest| match of_object(rest) {
            Err(Stop::Incomplete) if depth == 0 && rest.contains(&b'\n') => Ok(None),
            found => found.map(Some),
        })?;
        Ok(match near {
            Ok(Some(shape)) => shape,
            Ok(None) if !self.is_line()? => self.scan(of_object)?.unwrap_or(Shape::Unknown),
            _ => Shape::Unknown,
        })
    }

    /// Reads the member at `offset` of the object at hand, and passes over the rest of the object.
    fn inside(
        &mut self,
        offset: usize,
        read: impl FnOnce(&mut Self) -> Result<(), Halt>,
    ) -> Result<(), Halt> {
        self.is_known = true;
        self.at += offset;
        read(self)?;
        self.at += self.scan(|rest| json::container_end(rest, 0))??;
        Ok(())
    }

    fn list(&mut self, depth: usize) -> Result<(), Halt> {
        self.at += 1;
        // An empty page says nothing about its kind, and is no stray.
        self.is_known |= depth == 0 && self.peek()? == Some(b']') && self.rest().trim_ascii_end().len() == 1;
        loop {
            match self.peek()?.ok_or(Stop::Incomplete)? {
                b']' => break,
                b',' => self.at += 1,
                _ => self.value(depth + 1)?,
            }
        }
        self.at += 1;
        Ok(())
    }

    fn bracketed(&mut self, kind: Option<Kind>) -> Result<(), Halt> {
        let length = self.scan(|rest| json::value_end(rest, 0))??;
        self.take(length, kind);
        Ok(())
    }

    fn line_end(&mut self) -> Result<Option<usize>, Halt> {
        let found = |rest: &[u8]| memchr::memchr(b'\n', rest).ok_or(Stop::Incomplete);
        Ok(self.scan(found)?.ok())
    }

    /// Whether the object at hand is taken as a line, without following its brackets. That is
    /// quicker, and lets the lines after a broken one be read.
    fn is_line(&mut self) -> Result<bool, Halt> {
        let is_at_end = self.is_at_end;
        // Objects may follow one another with no line end at all, as `unzip -p` prints them.
        let end = self.scan(|rest| match memchr::memchr(b'\n', rest) {
            None if !is_at_end => json::value_end(rest, 0).map(|_| None).or(Err(Stop::Incomplete)),
            end => Ok(end),
        })?;
        let Ok(Some(end)) = end else { return Ok(false) };
        let line = self.rest()[..end].trim_ascii_end();
        let is_whole = line.ends_with(b"}");
        if self.is_in_lines && is_whole {
            return Ok(true);
        }
        let own_end = json::value_end(line, 0);
        let (is_alone, is_opening) = (own_end == Ok(line.len()), line == b"{");
        // A document that goes on over several lines indents them, or starts them with a key.
        let next = self.scan(|rest| {
            rest[end..].iter().find(|byte| !b"\r\n".contains(byte)).copied().ok_or(Stop::Incomplete)
        })?;
        let is_broken = own_end.is_err()
            && !is_opening
            && next.map_or(self.is_in_lines, |byte| !b" \t\"}]".contains(&byte));
        self.is_in_lines = is_alone || is_broken;
        Ok(self.is_in_lines)
    }

    fn is_broken_line(&mut self) -> Result<bool, Halt> {
        Ok(self.is_line()?
            && self.line_end()?.is_some_and(|end| json::value_end(&self.rest()[..end], 0).is_err()))
    }

    fn line(&mut self, kind: Option<Kind>) -> Result<(), Halt> {
        let end = self.line_end()?.unwrap_or(self.rest().len());
        self.take(self.rest()[..end].trim_ascii_end().len(), kind);
        Ok(())
    }
}

/// The whole of a `.json` archive entry that did not split, as one record to set aside. The archive
/// vouches for its bytes, so this is a bad record and not a truncated file. A page is never one record.
pub(super) fn as_bad_record(input: usize, name: &str, bytes: Vec<u8>) -> Option<Chunk> {
    let text = bytes.trim_ascii_start();
    let kind = match kind::of_object(text) {
        _ if text.starts_with(b"[") => return None,
        Ok(Shape::Document(kind @ Kind::Advisory(_))) => Some(kind),
        Ok(Shape::Unknown) | Err(_) => None,
        Ok(_) => return None,
    };
    let documents = vec![Document { range: bytes.len() - text.len()..bytes.len(), kind }];
    Some(Chunk { input, name: name.into(), bytes, documents, ..Chunk::default() })
}

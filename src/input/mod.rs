//! From files, folders, archives and streams to the documents in them, in order.
//!
//! Nothing is held whole: a reader cuts each input into pieces of [`Work`] of about a megabyte,
//! which any thread can then open.

mod archive;
mod kind;
mod name;
mod split;
mod stray;
mod walk;

use std::ops::Range;
use std::path::PathBuf;
use std::sync::OnceLock;

use bytes::Bytes;

pub use self::kind::{AlertForm, Kind, source_of};
pub use self::walk::{Work, walk};
use crate::time::{self, Time};

/// The largest record, KEV catalog or EPSS file. The largest real ones are near 15 MB.
pub const MAX_RECORD_BYTES: usize = 64 << 20;

#[derive(Clone, Debug)]
pub struct Input {
    /// What messages call it. A date in its last part dates a KEV or EPSS file that has none inside.
    pub name: String,
    pub body: Body,
    pub fetched_at: Time,
    /// When the source produced it. Setting this applies the revision rules of `sync`.
    pub produced_at: Option<Time>,
    /// The repository of saved REST alerts that do not name theirs.
    pub repository_id: Option<i64>,
}

#[derive(Clone, Debug)]
pub enum Body {
    /// A file or a folder.
    Path(PathBuf),
    Bytes(Bytes),
    Stdin,
}

impl Input {
    pub fn new(name: impl Into<String>, body: Body) -> Self {
        Self { name: name.into(), body, fetched_at: time::now(), produced_at: None, repository_id: None }
    }

    /// A file, a folder, or standard input for `-`.
    pub fn path(path: impl Into<PathBuf>) -> Self {
        match path.into() {
            path if path.as_os_str() == "-" => Self::new("standard input", Body::Stdin),
            path => Self::new(path.display().to_string(), Body::Path(path)),
        }
    }

    pub fn bytes(name: &str, bytes: impl Into<Bytes>) -> Self {
        Self::new(name, Body::Bytes(bytes.into()))
    }
}

/// Some of the documents of one file, or the news that the file is of no kind that is read.
#[derive(Debug, Default)]
pub struct Chunk {
    /// The index of the [`Input`] that it came from.
    pub input: usize,
    /// The file; within an archive, `ARCHIVE!ENTRY`.
    pub name: String,
    pub bytes: Vec<u8>,
    pub documents: Vec<Document>,
    /// Why the file is passed over, if it is.
    pub stray: Option<String>,
    lines_before: usize,
    /// Found once, since every line of a chunk may need a message.
    line_feeds: OnceLock<Vec<usize>>,
}

#[derive(Clone, Debug)]
pub struct Document {
    pub range: Range<usize>,
    /// For text that shows no kind, that of its neighbours, if it has any.
    pub kind: Option<Kind>,
}

impl Chunk {
    fn of_stray(input: usize, name: String, reason: impl Into<String>) -> Self {
        Self { input, name, stray: Some(reason.into()), ..Self::default() }
    }

    pub fn text(&self, document: &Document) -> &[u8] {
        &self.bytes[document.range.clone()]
    }

    /// Where a document starts, for messages.
    pub fn place(&self, document: &Document) -> String {
        let line_feeds = self.line_feeds.get_or_init(|| memchr::memchr_iter(b'\n', &self.bytes).collect());
        let line = self.lines_before + line_feeds.partition_point(|at| *at < document.range.start) + 1;
        format!("{}, line {line}", self.name)
    }

    /// The date in the file's own name, else in that of an archive around it.
    pub fn date_in_name(&self) -> Option<Time> {
        self.name.rsplit('!').filter_map(|path| path.rsplit(['/', '\\']).next()).find_map(time::find_date)
    }
}

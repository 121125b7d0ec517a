//! Bytes from a source, with the times that decide how far they are to be believed.

use bytes::Bytes;
use tempfile::TempPath;

use super::Reply;
use crate::time::Time;

#[derive(Debug)]
pub struct Payload {
    /// Where it came from, without secrets. An undated EPSS file is dated by this.
    pub name: String,
    pub body: Body,
    pub fetched_at: Time,
    /// When the source made this copy, if it says.
    pub produced_at: Option<Time>,
}

#[derive(Debug)]
pub enum Body {
    Memory(Bytes),
    /// Removed when dropped.
    File(TempPath),
}

impl Payload {
    pub(super) fn new(reply: Reply, produced_at: Option<Time>) -> Self {
        Self {
            name: super::request::shown(&reply.url),
            body: reply.file.map_or(Body::Memory(reply.body), Body::File),
            fetched_at: reply.fetched_at,
            // A source's clock may run ahead of ours, but no copy is made after it has arrived.
            produced_at: produced_at.map(|time| time.min(reply.fetched_at)),
        }
    }

    /// The answer of an API, which is made on request.
    pub(super) fn live(reply: Reply) -> Self {
        let produced_at = reply.produced_at();
        Self::new(reply, Some(produced_at))
    }

    /// A stored object, which may have been made long before it was asked for.
    pub(super) fn stored(reply: Reply) -> Self {
        let produced_at = reply.last_modified();
        Self::new(reply, produced_at)
    }

    pub fn bytes_in_memory(&self) -> usize {
        match &self.body {
            Body::Memory(bytes) => bytes.len(),
            Body::File(_) => 0,
        }
    }
}

//! Zip archives that several threads read at once, and the limit on what packed input may unpack to.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read, Seek};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use bytes::Bytes;
use tempfile::NamedTempFile;

/// Real dumps unpack to about 20 times their size.
const MAX_RATIO: i64 = 200;
const FREE_BYTES: i64 = 256 << 20;

pub(super) trait Seekable: Read + Seek {}
impl<T: Read + Seek> Seekable for T {}

#[derive(Clone, Debug)]
pub(super) enum Archive {
    File(PathBuf),
    Memory(Bytes),
    /// A copy of one that came from a pipe or from another archive.
    Spooled(Arc<NamedTempFile>),
}

impl Archive {
    pub fn spool(stream: &mut dyn Read) -> io::Result<Self> {
        let mut copy = NamedTempFile::new()?;
        io::copy(stream, &mut copy)?;
        Ok(Self::Spooled(Arc::new(copy)))
    }

    /// The zip reader seeks for each entry, which empties the buffer, so `buffer` should fit one read.
    pub fn open(&self, buffer: usize) -> io::Result<Box<dyn Seekable>> {
        Ok(match self {
            Self::File(path) => Box::new(BufReader::with_capacity(buffer, File::open(path)?)),
            Self::Memory(bytes) => Box::new(Cursor::new(bytes.clone())),
            Self::Spooled(copy) => Box::new(BufReader::with_capacity(buffer, copy.reopen()?)),
        })
    }
}

/// How many more bytes one file may unpack to, through every layer of packing.
#[derive(Clone, Debug)]
pub(super) struct Allowance(Arc<AtomicI64>);

impl Allowance {
    pub fn for_size(packed: u64) -> Self {
        Self(Arc::new(AtomicI64::new(
            packed.cast_signed().saturating_mul(MAX_RATIO).saturating_add(FREE_BYTES),
        )))
    }

    /// For a pipe, whose size is known only as it is read.
    pub fn earning<R: Read>(&self, packed: R) -> impl Read + use<R> {
        Metered { reader: packed, allowance: self.clone(), rate: MAX_RATIO }
    }

    pub fn spending<R: Read>(&self, unpacked: R) -> impl Read + use<R> {
        Metered { reader: unpacked, allowance: self.clone(), rate: -1 }
    }
}

struct Metered<R> {
    reader: R,
    allowance: Allowance,
    rate: i64,
}

impl<R: Read> Read for Metered<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(buffer).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => {
                io::Error::other("the packed data is cut short; the file may be truncated")
            }
            _ => error,
        })?;
        if self.allowance.0.fetch_add(count as i64 * self.rate, Ordering::Relaxed) < 0 {
            let limit = format!("{} MiB plus {MAX_RATIO} times its size", FREE_BYTES >> 20);
            return Err(io::Error::other(format!("the file unpacks to more than the limit of {limit}")));
        }
        Ok(count)
    }
}

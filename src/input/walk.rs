//! Visits inputs in order: a folder in path order, an archive in the order of its directory.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use flate2::bufread::MultiGzDecoder;
use walkdir::WalkDir;
use zip::read::{ZipFileEntry, ZipReadOptions};
use zip::unstable::read::ZipIterable;

use super::archive::{Allowance, Archive};
use super::name::{is_hidden, is_json, is_workbook};
use super::split::{as_bad_record, split};
use super::{Body, Chunk, Input, stray};
use crate::text::decoded;

/// `.json` files up to this size are opened by the workers, this many bytes at a time.
const BATCH_BYTES: u64 = 1 << 20;
/// What opening a file counts as, so that a batch of empty ones ends too.
const OPENING_BYTES: u64 = 512;
/// The CVE List ships a zip in a zip.
const MAX_PACKING_DEPTH: usize = 4;

/// A piece of the input that one thread turns into chunks.
#[derive(Debug)]
pub struct Work(Piece);

#[derive(Debug)]
enum Piece {
    Ready(Chunk),
    Files { input: usize, paths: Vec<PathBuf> },
    Entries { of: Place, archive: Archive, entries: Vec<(String, ZipFileEntry<'static>)> },
}

/// A file, or something packed in one.
#[derive(Clone, Debug)]
struct Place {
    input: usize,
    name: String,
    allowance: Allowance,
    depth: usize,
}

type Emit<'a> = &'a mut dyn FnMut(Work) -> Result<()>;

pub fn walk(inputs: &[Input], emit: Emit) -> Result<()> {
    for (index, Input { name, body, .. }) in inputs.iter().enumerate() {
        match body {
            Body::Path(path) if path.is_dir() => folder(index, path, emit)?,
            Body::Path(path) => file(index, name, path, emit)?,
            Body::Bytes(bytes) => {
                let place = Place::new(index, name, bytes.len() as u64);
                place.unpack(&mut &bytes[..], Some(Archive::Memory(bytes.clone())), emit)?;
            }
            Body::Stdin => Place::new(index, name, 0).pipe(io::stdin().lock(), emit)?,
        }
    }
    Ok(())
}

fn pass_over(input: usize, name: String, reason: &str) -> Work {
    Work(Piece::Ready(Chunk::of_stray(input, name, reason)))
}

/// Whether a file or an entry is left for a worker to open.
fn is_small_record(name: &str, size: u64) -> bool {
    is_json(name) && !name.ends_with(".gz") && size <= BATCH_BYTES
}

/// Small items that wait to be handed over together.
struct Batch<T> {
    items: Vec<T>,
    bytes: u64,
}

impl<T> Batch<T> {
    fn new() -> Self {
        Self { items: Vec::new(), bytes: 0 }
    }

    /// Returns whether the batch is full.
    fn add(&mut self, item: T, bytes: u64) -> bool {
        self.items.push(item);
        self.bytes += bytes + OPENING_BYTES;
        self.bytes >= BATCH_BYTES
    }

    fn flush(&mut self, piece: impl Fn(Vec<T>) -> Piece, emit: Emit) -> Result<()> {
        let Self { items, .. } = std::mem::replace(self, Self::new());
        if items.is_empty() { Ok(()) } else { emit(Work(piece(items))) }
    }
}

fn folder(input: usize, root: &Path, emit: Emit) -> Result<()> {
    let piece = |paths| Piece::Files { input, paths };
    let mut small = Batch::new();
    let mut entries = WalkDir::new(root).follow_links(true).min_depth(1).sort_by_file_name().into_iter();
    while let Some(entry) = entries.next() {
        let entry = entry.map_err(|error| anyhow!("{error}"))?;
        let (name, kind) = (entry.path().display().to_string(), entry.file_type());
        let reasons = [
            (is_hidden(&entry.file_name().to_string_lossy()), stray::HIDDEN),
            (kind.is_dir() && entry.path().join("_log").is_dir(), stray::LAKE),
            (!kind.is_dir() && !kind.is_file(), stray::NO_FILE),
        ];
        if let Some((_, reason)) = reasons.into_iter().find(|(holds, _)| *holds) {
            if kind.is_dir() {
                entries.skip_current_dir();
            }
            emit(pass_over(input, name, reason))?;
        } else if kind.is_file() {
            let size = entry.metadata().with_context(|| name.clone())?.len();
            if !is_small_record(&name, size) {
                small.flush(piece, emit)?;
                file(input, &name, entry.path(), emit)?;
            } else if small.add(entry.into_path(), size) {
                small.flush(piece, emit)?;
            }
        }
    }
    small.flush(piece, emit)
}

fn file(input: usize, name: &str, path: &Path, emit: Emit) -> Result<()> {
    let opened = File::open(path).and_then(|file| Ok((file.metadata()?, file)));
    let (metadata, mut file) = opened.with_context(|| format!("cannot read {name}"))?;
    let place = Place::new(input, name, metadata.len());
    if metadata.is_file() {
        place.unpack(&mut file, Some(Archive::File(path.into())), emit)
    } else {
        place.pipe(file, emit)
    }
}

impl Place {
    fn new(input: usize, name: &str, size: u64) -> Self {
        Self { input, name: name.into(), allowance: Allowance::for_size(size), depth: 0 }
    }

    fn within(&self, name: String) -> Result<Self> {
        ensure!(
            self.depth < MAX_PACKING_DEPTH,
            "{name}: it is packed more than {MAX_PACKING_DEPTH} levels deep"
        );
        Ok(Self { name, depth: self.depth + 1, allowance: self.allowance.clone(), input: self.input })
    }

    fn pipe(&self, stream: impl Read, emit: Emit) -> Result<()> {
        self.unpack(&mut self.allowance.earning(stream), None, emit)
    }

    /// Reads `stream` by what its first bytes say it is. `whole` gives the same bytes with seeking.
    fn unpack(&self, stream: &mut dyn Read, whole: Option<Archive>, emit: Emit) -> Result<()> {
        let mut magic = Vec::with_capacity(4);
        stream.take(4).read_to_end(&mut magic).with_context(|| self.name.clone())?;
        let mut stream = magic.as_slice().chain(stream);
        match magic[..] {
            [0x1f, 0x8b, ..] => {
                let unpacked = MultiGzDecoder::new(BufReader::with_capacity(64 << 10, stream));
                self.within(self.name.clone())?.unpack(&mut self.allowance.spending(unpacked), None, emit)
            }
            [b'P', b'K', 3, 4] | [b'P', b'K', 5, 6] if !is_workbook(&self.name) => {
                let archive = whole
                    .map_or_else(|| Archive::spool(&mut stream), Ok)
                    .with_context(|| format!("cannot copy {} to the temporary folder", self.name))?;
                self.zip(&archive, emit)
            }
            _ => split(self.input, &self.name, &mut decoded(stream), &mut |chunk| {
                emit(Work(Piece::Ready(chunk)))
            }),
        }
    }

    fn zip(&self, archive: &Archive, emit: Emit) -> Result<()> {
        let damaged = || format!("{}: the zip is damaged or cut short", self.name);
        let mut directory =
            ZipIterable::try_new(archive.open(256)?, Default::default()).with_context(damaged)?;
        let mut bodies = archive.open(64 << 10)?;
        let piece = |entries| Piece::Entries { of: self.clone(), archive: archive.clone(), entries };
        let mut small = Batch::new();
        for entry in directory.files().with_context(damaged)? {
            let entry = entry.with_context(damaged)?;
            let (name, size) =
                (format!("{}!{}", self.name, String::from_utf8_lossy(entry.name_raw())), entry.size());
            if entry.is_dir() {
            } else if is_hidden(&name[self.name.len() + 1..]) {
                emit(pass_over(self.input, name, stray::HIDDEN))?;
            } else if !is_small_record(&name, size) {
                small.flush(piece, emit)?;
                let body =
                    entry.with_reader(&mut bodies, ZipReadOptions::new()).with_context(|| name.clone())?;
                self.within(name)?.unpack(&mut self.allowance.spending(body), None, emit)?;
            } else if small.add((name, entry), size) {
                small.flush(piece, emit)?;
            }
        }
        small.flush(piece, emit)
    }
}

impl Work {
    /// Does the reading and unpacking that was left for the worker.
    pub fn open(self) -> Result<Vec<Chunk>> {
        let mut chunks = Vec::new();
        self.open_into(&mut chunks)?;
        Ok(chunks)
    }

    fn open_into(self, chunks: &mut Vec<Chunk>) -> Result<()> {
        match self.0 {
            Piece::Ready(chunk) => chunks.push(chunk),
            Piece::Files { input, paths } => {
                for path in paths {
                    file(input, &path.display().to_string(), &path, &mut |work| work.open_into(chunks))?;
                }
            }
            Piece::Entries { of, archive, entries } => {
                let mut bodies = archive.open(4 << 10)?;
                for (name, entry) in entries {
                    let mut bytes = Vec::with_capacity(entry.size() as usize + 1);
                    let body = entry
                        .with_reader(&mut bodies, ZipReadOptions::new())
                        .with_context(|| name.clone())?;
                    of.allowance.spending(body).read_to_end(&mut bytes).with_context(|| name.clone())?;
                    let (place, before) = (of.within(name)?, chunks.len());
                    if let Err(error) =
                        place.unpack(&mut &bytes[..], None, &mut |work| work.open_into(chunks))
                    {
                        chunks.truncate(before);
                        let mut bad = as_bad_record(of.input, &place.name, bytes).ok_or(error)?;
                        let neighbour = chunks.iter().rev().find_map(|chunk| chunk.documents.last()?.kind);
                        let neighbour = neighbour.filter(|kind| matches!(kind, super::Kind::Advisory(_)));
                        bad.documents
                            .iter_mut()
                            .for_each(|document| document.kind = document.kind.or(neighbour));
                        chunks.push(bad);
                    }
                }
            }
        }
        Ok(())
    }
}

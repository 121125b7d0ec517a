//! A folder as an object store whose puts are atomic, and on disk when they return.
//! `LocalFileSystem` serves everything else; its own put never calls fsync.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::ops::Range;
use std::path::{Path as FilePath, PathBuf};

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore,
    ObjectStoreExt, PutMode, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};
use uuid::Uuid;

use super::Lake;
use super::file::time_in;
use crate::time::Time;

/// The ending of a file that is still being written.
const PARTIAL_SUFFIX: &str = ".partial";
const UPDATE_LOCK: &str = "_log/update.lock";

#[derive(Debug)]
pub struct Folder {
    root: PathBuf,
    files: PrefixStore<LocalFileSystem>,
}

impl Folder {
    /// The folder need not exist: the first put creates it.
    pub fn new(root: &FilePath) -> io::Result<Self> {
        let root = resolved(&std::path::absolute(root)?)?;
        if root.is_file() {
            return Err(ErrorKind::NotADirectory.into());
        }
        let prefix = Path::from_absolute_path(&root).map_err(io::Error::other)?;
        Ok(Self { root, files: PrefixStore::new(LocalFileSystem::new(), prefix) })
    }

    /// Conditional updates take turns through one lock, which ends with the process that holds it.
    async fn lock_if_unchanged(&self, location: &Path, e_tag: Option<String>) -> Result<File> {
        let path = self.root.join(UPDATE_LOCK);
        let name = path.display().to_string();
        let lock = move || {
            File::options().create(true).append(true).open(path).and_then(|file| file.lock().map(|()| file))
        };
        let lock = tokio::task::spawn_blocking(lock).await?.map_err(|error| unwritable(&name, &error))?;
        match self.files.head(location).await {
            Ok(found) if found.e_tag == e_tag => Ok(lock),
            Ok(_) | Err(Error::NotFound { .. }) => {
                Err(Error::Precondition { path: location.to_string(), source: "it has changed".into() })
            }
            Err(error) => Err(error),
        }
    }
}

impl Lake {
    /// What puts that began before `time` left under these top folders when they were killed, with
    /// sizes. Only a lake in a folder has any.
    pub fn abandoned_puts<'a>(&self, folders: impl Iterator<Item = &'a str>, time: Time) -> Vec<(Path, u64)> {
        let root = FilePath::new(self.location());
        let abandoned = |entry: walkdir::DirEntry| {
            let name = entry.file_name().to_str()?.strip_prefix('.')?.strip_suffix(PARTIAL_SUFFIX)?;
            time_in(name).filter(|began| *began < time)?;
            let parts: Option<Path> =
                entry.path().strip_prefix(root).ok()?.iter().map(|part| part.to_str()).collect();
            Some((parts?, entry.metadata().ok()?.len()))
        };
        folders
            .flat_map(|folder| walkdir::WalkDir::new(root.join(folder)))
            .flatten()
            .filter_map(abandoned)
            .collect()
    }
}

/// Resolves links and `..` in as much of `path` as exists.
fn resolved(path: &FilePath) -> io::Result<PathBuf> {
    match (path.canonicalize(), path.parent(), path.file_name()) {
        (Err(error), Some(parent), Some(name)) if error.kind() == ErrorKind::NotFound => {
            Ok(resolved(parent)?.join(name))
        }
        (result, ..) => result,
    }
}

fn sync_folder(folder: &FilePath) -> io::Result<()> {
    // Windows cannot open a folder, and NTFS journals its entries anyway.
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}

fn create_folder(folder: &FilePath) -> io::Result<()> {
    let Some(parent) = folder.parent().filter(|_| !folder.is_dir()) else { return Ok(()) };
    create_folder(parent)?;
    match fs::create_dir(folder) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
        _ => sync_folder(parent),
    }
}

/// The bytes reach the disk before the name does, so a power cut cannot leave a visible empty file.
fn put(target: &FilePath, payload: &PutPayload, may_replace: bool) -> io::Result<()> {
    let folder = target.parent().ok_or(ErrorKind::InvalidInput)?;
    create_folder(folder)?;
    let partial = folder.join(format!(".{}{PARTIAL_SUFFIX}", Uuid::now_v7().simple()));
    let placed = File::create_new(&partial).and_then(|mut file| {
        payload.iter().try_for_each(|bytes| file.write_all(bytes))?;
        file.sync_all()?;
        if may_replace { fs::rename(&partial, target) } else { fs::hard_link(&partial, target) }
    });
    // A leftover is harmless, and `compact` clears it.
    let _ = fs::remove_file(&partial);
    // Sync even if the name was taken: the taker may be an earlier try of this same put.
    let synced = sync_folder(folder);
    synced.and(placed)
}

impl std::fmt::Display for Folder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.root.display().fmt(f)
    }
}

fn unwritable(path: &str, error: &io::Error) -> Error {
    Error::Generic { store: "folder", source: format!("cannot write {path}: {error}").into() }
}

fn unsupported(operation: &str) -> Error {
    Error::NotImplemented { operation: operation.into(), implementer: "folder".into() }
}

#[async_trait]
impl ObjectStore for Folder {
    async fn put_opts(&self, location: &Path, payload: PutPayload, opts: PutOptions) -> Result<PutResult> {
        let may_replace = opts.mode != PutMode::Create;
        let lock = match opts.mode {
            PutMode::Update(expected) => Some(self.lock_if_unchanged(location, expected.e_tag).await?),
            PutMode::Overwrite | PutMode::Create => None,
        };
        let target = self.root.join(location.as_ref());
        let path = target.display().to_string();
        // The lock goes with the put, which runs on even if this future is dropped.
        match tokio::task::spawn_blocking(move || (put(&target, &payload, may_replace), lock).0).await? {
            Ok(()) => Ok(PutResult { e_tag: None, version: None }),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                Err(Error::AlreadyExists { path, source: error.into() })
            }
            Err(error) => Err(unwritable(&path, &error)),
        }
    }

    async fn put_multipart_opts(&self, _: &Path, _: PutMultipartOptions) -> Result<Box<dyn MultipartUpload>> {
        Err(unsupported("multipart upload"))
    }

    async fn get_opts(&self, location: &Path, options: GetOptions) -> Result<GetResult> {
        self.files.get_opts(location, options).await
    }

    async fn get_ranges(&self, location: &Path, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        self.files.get_ranges(location, ranges).await
    }

    fn delete_stream(&self, locations: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        self.files.delete_stream(locations)
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.files.list(prefix)
    }

    fn list_with_offset(
        &self,
        prefix: Option<&Path>,
        offset: &Path,
    ) -> BoxStream<'static, Result<ObjectMeta>> {
        self.files.list_with_offset(prefix, offset)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.files.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, _: &Path, _: &Path, _: CopyOptions) -> Result<()> {
        Err(unsupported("copy"))
    }
}

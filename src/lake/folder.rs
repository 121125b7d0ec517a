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
    CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore, PutMode,
    PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};
use uuid::Uuid;

/// The ending of a file that is still being written.
pub const PARTIAL_SUFFIX: &str = ".partial";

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

fn unsupported(operation: &str) -> Error {
    Error::NotImplemented { operation: operation.into(), implementer: "folder".into() }
}

#[async_trait]
impl ObjectStore for Folder {
    async fn put_opts(&self, location: &Path, payload: PutPayload, opts: PutOptions) -> Result<PutResult> {
        let may_replace = match opts.mode {
            PutMode::Overwrite => true,
            PutMode::Create => false,
            PutMode::Update(_) => return Err(unsupported("conditional update")),
        };
        let target = self.root.join(location.as_ref());
        let path = target.display().to_string();
        match tokio::task::spawn_blocking(move || put(&target, &payload, may_replace)).await? {
            Ok(()) => Ok(PutResult { e_tag: None, version: None }),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                Err(Error::AlreadyExists { path, source: error.into() })
            }
            Err(error) => Err(Error::Generic {
                store: "folder",
                source: format!("cannot write {path}: {error}").into(),
            }),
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

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.files.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, _: &Path, _: &Path, _: CopyOptions) -> Result<()> {
        Err(unsupported("copy"))
    }
}

//! Keeps the ends of data files in memory, for a store where each request takes tens of milliseconds.
//!
//! A data file never changes, so its bytes are never stale. The end holds the footer, and all of a
//! small file. Only reads of a range are answered from here: a check of a whole file asks the store.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::future::{BoxFuture, Shared};
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, stream};
use object_store::path::Path;
use object_store::{
    CopyOptions, GetOptions, GetRange, GetResult, GetResultPayload, ListResult, MultipartUpload, ObjectMeta,
    ObjectStore, ObjectStoreExt, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};
use quick_cache::Weighter;
use quick_cache::sync::Cache;

use super::store::Store;
use super::{DataFile, written_at};

/// Enough for the footer and page index of most files, so that opening one takes one request.
pub const FOOTER_BYTES: u64 = 128 << 10;
/// A file up to this size is fetched whole, which is quicker than a second request.
const SMALL_BYTES: u64 = 1 << 20;
const CAPACITY_BYTES: u64 = 32 << 20;
/// What an entry costs beside its bytes.
const ENTRY_BYTES: u64 = 512;

#[derive(Clone)]
struct Tail {
    start: u64,
    size: u64,
    /// `None` if the request failed. Whoever reads the file then asks again, and gets the error.
    bytes: Shared<BoxFuture<'static, Option<Bytes>>>,
}

#[derive(Clone)]
struct ByLength;

impl Weighter<Path, Tail> for ByLength {
    fn weight(&self, _: &Path, tail: &Tail) -> u64 {
        tail.size - tail.start + ENTRY_BYTES
    }
}

pub struct Tails {
    store: Store,
    kept: Cache<Path, Tail, ByLength>,
}

impl Tails {
    pub(super) fn over(store: Store) -> Arc<Self> {
        Arc::new(Self { store, kept: Cache::with_weighter(256, CAPACITY_BYTES, ByLength) })
    }

    /// Starts to fetch the end of a file that is about to be read.
    pub fn fetch(&self, file: &DataFile) {
        let (path, size, store) = (file.location(), file.size, self.store.clone());
        if self.kept.get(&path).is_none() {
            let start = if size <= SMALL_BYTES { 0 } else { size - FOOTER_BYTES };
            let location = path.clone();
            let request = tokio::spawn(async move { store.get_range(&location, start..size).await });
            let is_whole = move |bytes: &Bytes| bytes.len() as u64 == size - start;
            let bytes = request.map(move |reply| reply.ok()?.ok().filter(is_whole));
            self.kept.insert(path, Tail { start, size, bytes: bytes.boxed().shared() });
        }
    }

    async fn answer(&self, location: &Path, options: &GetOptions) -> Option<GetResult> {
        let Some(GetRange::Bounded(range)) = options.range.clone() else { return None };
        let tail =
            self.kept.get(location).filter(|tail| tail.start <= range.start && range.end <= tail.size)?;
        let Some(bytes) = tail.bytes.await else {
            self.kept.remove(location);
            return None;
        };
        let bytes = bytes.slice((range.start - tail.start) as usize..(range.end - tail.start) as usize);
        let (location, last_modified) = (location.clone(), written_at(location.as_ref())?);
        Some(GetResult {
            payload: GetResultPayload::Stream(stream::iter([Ok(bytes)]).boxed()),
            meta: ObjectMeta { location, last_modified, size: tail.size, e_tag: None, version: None },
            range,
            attributes: Default::default(),
        })
    }
}

impl fmt::Debug for Tails {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Display for Tails {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.store, f)
    }
}

#[async_trait]
impl ObjectStore for Tails {
    /// A writer often reads a small file straight back.
    async fn put_opts(&self, location: &Path, payload: PutPayload, opts: PutOptions) -> Result<PutResult> {
        let stored = self.store.put_opts(location, payload.clone(), opts).await?;
        let size = payload.content_length() as u64;
        if size <= SMALL_BYTES && written_at(location.as_ref()).is_some() {
            // The writer's buffer is larger than the file.
            let bytes = std::future::ready(Some(Bytes::copy_from_slice(&Bytes::from(payload))));
            self.kept.insert(location.clone(), Tail { start: 0, size, bytes: bytes.boxed().shared() });
        }
        Ok(stored)
    }

    async fn put_multipart_opts(
        &self,
        location: &Path,
        opts: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.store.put_multipart_opts(location, opts).await
    }

    async fn get_opts(&self, location: &Path, options: GetOptions) -> Result<GetResult> {
        match self.answer(location, &options).await {
            Some(kept) => Ok(kept),
            None => self.store.get_opts(location, options).await,
        }
    }

    fn delete_stream(&self, locations: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        self.store.delete_stream(locations)
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.store.list(prefix)
    }

    fn list_with_offset(
        &self,
        prefix: Option<&Path>,
        offset: &Path,
    ) -> BoxStream<'static, Result<ObjectMeta>> {
        self.store.list_with_offset(prefix, offset)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.store.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.store.copy_opts(from, to, options).await
    }
}

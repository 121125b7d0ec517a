//! A lake on which any job can run without changing anything: what it writes goes to a scratch
//! folder, and is read from there. Dry runs and audits therefore need only read access.

use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::BoxStream;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore,
    PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};
use tempfile::TempDir;

use super::Lake;
use super::store::Store;

#[derive(Debug)]
struct Overlay {
    lake: Store,
    scratch: LocalFileSystem,
    folder: TempDir,
}

impl Lake {
    pub fn rehearsal(&self) -> std::io::Result<Self> {
        let folder = TempDir::with_prefix("vulnlake-")?;
        let scratch = LocalFileSystem::new_with_prefix(&folder)?;
        let overlay = Arc::new(Overlay { lake: self.store().clone(), scratch, folder });
        Ok(Self::of(overlay, self.tails().cloned(), self.location()))
    }
}

impl std::fmt::Display for Overlay {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} under {}", self.lake, self.folder.path().display())
    }
}

#[async_trait]
impl ObjectStore for Overlay {
    async fn put_opts(&self, location: &Path, payload: PutPayload, opts: PutOptions) -> Result<PutResult> {
        self.scratch.put_opts(location, payload, opts).await
    }

    async fn put_multipart_opts(
        &self,
        location: &Path,
        opts: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.scratch.put_multipart_opts(location, opts).await
    }

    async fn get_opts(&self, location: &Path, options: GetOptions) -> Result<GetResult> {
        match self.scratch.get_opts(location, options.clone()).await {
            Err(Error::NotFound { .. }) => self.lake.get_opts(location, options).await,
            found => found,
        }
    }

    fn delete_stream(&self, locations: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        self.scratch.delete_stream(locations)
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.lake.list(prefix)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.lake.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.scratch.copy_opts(from, to, options).await
    }
}

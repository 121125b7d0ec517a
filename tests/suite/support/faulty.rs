//! A store that misbehaves when told to.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::BoxStream;
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore, PutMode,
    PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};
use vulnlake::lake::store::Store;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The request has no effect.
    Refused,
    /// The request has its effect, and the caller gets an error.
    ReplyLost,
    /// A put overwrites, whatever its condition.
    Unconditional,
}

type Plan = Box<dyn Fn(&str, &Path) -> Option<Fault> + Send + Sync>;

pub struct Faulty {
    inner: Store,
    plan: Plan,
}

impl Faulty {
    /// `plan` is asked about each request, given `"put"` or `"get"` and the path.
    pub fn over(inner: &Store, plan: impl Fn(&str, &Path) -> Option<Fault> + Send + Sync + 'static) -> Store {
        Arc::new(Self { inner: inner.clone(), plan: Box::new(plan) })
    }
}

async fn answer<T>(fault: Option<Fault>, request: impl Future<Output = Result<T>>) -> Result<T> {
    let failure = Err(Error::Generic { store: "faulty", source: "a planned fault".into() });
    match fault {
        Some(Fault::Refused) => failure,
        Some(Fault::ReplyLost) => {
            let _ = request.await;
            failure
        }
        Some(Fault::Unconditional) | None => request.await,
    }
}

impl fmt::Debug for Faulty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")
    }
}

impl fmt::Display for Faulty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "faulty {}", self.inner)
    }
}

#[async_trait]
impl ObjectStore for Faulty {
    async fn put_opts(&self, path: &Path, payload: PutPayload, mut options: PutOptions) -> Result<PutResult> {
        let fault = (self.plan)("put", path);
        if fault == Some(Fault::Unconditional) {
            options.mode = PutMode::Overwrite;
        }
        answer(fault, self.inner.put_opts(path, payload, options)).await
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        answer((self.plan)("get", path), self.inner.get_opts(path, options)).await
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.inner.put_multipart_opts(path, options).await
    }

    fn delete_stream(&self, paths: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        self.inner.delete_stream(paths)
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.inner.list(prefix)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.inner.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.inner.copy_opts(from, to, options).await
    }
}

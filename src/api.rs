//! The library's public interface: open a lake, import into it, and query it.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use arrow::array::RecordBatch;
use serde::de::DeserializeOwned;
use tokio::runtime::Runtime;

use crate::input::Input;
use crate::job::import::import;
use crate::query::{self, Session};
use crate::{lake, runtime};

/// A lake in a folder or on S3. Other processes may read and write it at the same time.
///
/// Its methods block, and run their work on threads of its own. From async code, make, use and drop
/// it inside `spawn_blocking`.
#[derive(Clone, Debug)]
pub struct Lake {
    lake: lake::Lake,
    runtime: Arc<Runtime>,
}

/// The lake at one commit. Later commits never change its answers.
#[derive(Clone, Debug)]
pub struct Reader {
    session: Session,
    runtime: Arc<Runtime>,
}

/// What an import did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Imported {
    /// The commit that it made, or `None` if the files held nothing new.
    pub commit: Option<u64>,
    /// The file, line and cause of each record that did not parse. Such a record is kept as evidence.
    pub set_aside: Vec<String>,
}

/// Runs `work` on the runtime's threads, whose stacks are deep enough to plan a view.
fn wait<T: Send + 'static>(
    runtime: &Runtime,
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    runtime.block_on(runtime.spawn(work))?
}

impl Lake {
    /// Opens a folder, or `s3://BUCKET/PREFIX` with the `AWS_*` settings of the environment.
    /// Nothing is created until the first import.
    pub fn open(location: &str) -> Result<Self> {
        Ok(Self { lake: lake::Lake::open(location)?, runtime: runtime::start()?.into() })
    }

    /// Imports files and folders as one commit, as `vulnlake import` does. On an error, nothing is committed.
    pub fn import(&self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Imported> {
        let (lake, inputs) =
            (self.lake.clone(), paths.into_iter().map(|path| Input::path(path.as_ref())).collect());
        let report = wait(&self.runtime, async move { import(&lake, inputs, Arc::default()).await })?;
        let set_aside = report.set_aside.iter().map(|record| format!("{}: {}", record.place, record.error));
        Ok(Imported { commit: report.commit, set_aside: set_aside.collect() })
    }

    /// The newest commit. It is an error if there is no lake.
    pub fn latest(&self) -> Result<Reader> {
        let lake = self.lake.clone();
        self.reader(async move { Ok(lake.snapshot().await?) })
    }

    /// An earlier commit, as `--as-of` reads it.
    pub fn as_of(&self, commit: u64) -> Result<Reader> {
        let lake = self.lake.clone();
        self.reader(async move { Ok(lake.as_of(commit).await?) })
    }

    fn reader(
        &self,
        snapshot: impl Future<Output = Result<Arc<lake::Snapshot>>> + Send + 'static,
    ) -> Result<Reader> {
        let memory = Some((query::DEFAULT_MEMORY_MIB as usize) << 20);
        let session = Session::limited(&self.lake, wait(&self.runtime, snapshot)?, memory)?;
        Ok(Reader { session, runtime: self.runtime.clone() })
    }
}

impl Reader {
    /// The number of the commit that this reads.
    pub fn commit(&self) -> u64 {
        self.session.snapshot().number
    }

    /// Runs one read-only statement, whose `$1`, `$2`... are `parameters`, and returns all its rows.
    pub fn batches(&self, sql: &str, parameters: &[&str]) -> Result<Vec<RecordBatch>> {
        let (session, sql) = (self.session.clone(), sql.to_owned());
        let parameters: Vec<_> = parameters.iter().map(|text| (*text).into()).collect();
        wait(&self.runtime, async move { session.batches(&sql, &parameters).await })
    }

    /// Like [`Self::batches`], with each row as a `T` whose fields are matched to columns by name.
    pub fn rows<T: DeserializeOwned>(&self, sql: &str, parameters: &[&str]) -> Result<Vec<T>> {
        query::output::deserialize(&self.batches(sql, parameters)?)
    }
}

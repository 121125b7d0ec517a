//! Immutable Parquet files under a create-only commit log. This module knows nothing of advisories.
//!
//! Any number of processes may write at once. A commit is durable when it returns, and all or nothing.

mod builder;
mod checked;
mod checkpoint;
mod documents;
mod encoder;
mod error;
mod file;
mod folder;
mod history;
mod log;
mod rehearsal;
pub mod row;
mod snapshot;
mod stage;
pub mod store;
mod table;
mod tails;
mod transaction;
mod writer;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use futures::future::{OptionFuture, try_join_all};
use object_store::ObjectStoreExt;
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use tokio::sync::{Mutex, OnceCell};

pub use self::checked::Damage;
pub use self::error::{Error, Result};
pub use self::file::{Bounds, DataFile, Merged, written_at};
pub use self::history::entries;
pub use self::log::{Commit, FORMAT, entry_path};
pub use self::snapshot::Snapshot;
pub use self::stage::Stage;
use self::store::Store;
pub use self::table::{Column, Encoding, LAKE_COMMIT, Retraction, Role, Table, VERSION, new_versions};
pub use self::tails::{FOOTER_BYTES, Tails};
pub use self::transaction::{Attempt, LONGEST_WRITE, Transaction};
pub use self::writer::TableWriter;

/// The most log entries that are asked for at once.
const READ_AHEAD: u64 = 64;

/// Numbers from the config that views read as `$name` parameters.
pub type Settings = BTreeMap<&'static str, i64>;

/// A handle on one lake. Clones share what they know of its log.
#[derive(Clone, Debug)]
pub struct Lake(Arc<Shared>, Arc<Settings>);

#[derive(Debug)]
struct Shared {
    store: Store,
    tails: Option<Arc<Tails>>,
    location: String,
    head: Mutex<Option<Arc<Snapshot>>>,
    /// The log is known to reach this commit.
    listed: AtomicU64,
    is_probed: OnceCell<()>,
}

impl Lake {
    /// The lake in a folder or at `s3://BUCKET/PREFIX`. Nothing is created until the first write.
    pub fn open(location: &str) -> Result<Self> {
        let store = store::open(location)?;
        Ok(if store::is_folder(location) { Self::on(store, location) } else { Self::remote(store, location) })
    }

    /// The lake at the root of `store`, called `location` in messages.
    pub fn on(store: Store, location: &str) -> Self {
        Self::of(store, None, location)
    }

    /// Like [`Self::on`], for a store whose requests are slow.
    pub fn remote(store: Store, location: &str) -> Self {
        let tails = Tails::over(store);
        Self::of(tails.clone(), Some(tails), location)
    }

    fn of(store: Store, tails: Option<Arc<Tails>>, location: &str) -> Self {
        let (head, listed, is_probed) = Default::default();
        Self(
            Arc::new(Shared { store, tails, location: location.into(), head, listed, is_probed }),
            Arc::default(),
        )
    }

    /// Every query through this handle and its clones gets `settings`.
    pub fn with_settings(self, settings: Settings) -> Self {
        Self(self.0, settings.into())
    }

    /// A handle with the same settings that shares no lock and no connection with this one.
    pub fn reopen(&self) -> Result<Self> {
        Ok(Self(Self::open(self.location())?.0, self.1.clone()))
    }

    pub fn settings(&self) -> &Arc<Settings> {
        &self.1
    }

    /// Only a lake whose requests are slow has them.
    pub fn tails(&self) -> Option<&Arc<Tails>> {
        self.0.tails.as_ref()
    }

    pub fn store(&self) -> &Store {
        &self.0.store
    }

    pub fn location(&self) -> &str {
        &self.0.location
    }

    /// The newest commit, which is number 0 if nothing has been written.
    pub async fn head(&self) -> Result<Arc<Snapshot>> {
        let mut known = self.0.head.lock().await;
        let (mut width, mut must_list) = (2, false);
        let head = match &mut *known {
            Some(head) => head,
            none => {
                width = 8;
                let saved = checkpoint::read(self.store()).await?;
                // A lake without a checkpoint is young, or was restored, perhaps in part.
                must_list = saved.is_none();
                none.insert(Arc::new(saved.unwrap_or_default()))
            }
        };
        loop {
            let numbers = head.number + 1..=head.number + width;
            let listing = OptionFuture::from(std::mem::take(&mut must_list).then(|| self.list_log(0)));
            let entries = try_join_all(numbers.map(|number| log::read(self.store(), number)));
            let (listed, entries) = tokio::join!(listing, entries);
            let entries = listed.transpose().and(entries)?;
            let absent = entries.iter().position(Option::is_none);
            let last = entries.iter().rev().flatten().next().map_or(0, |commit| commit.number);
            let last = last.max(self.0.listed.load(Relaxed));
            for commit in entries.into_iter().map_while(|entry| entry) {
                Arc::make_mut(head).advance(commit)?;
            }
            let is_gap = absent.is_some() && head.number < last;
            if is_gap {
                // Either a writer passed between our reads, or an entry is lost.
                let cause = format!("it is missing, and the log goes on to commit {last}");
                let next = log::read(self.store(), head.number + 1).await?;
                let next = next.ok_or_else(|| log::corrupt(&entry_path(head.number + 1), cause))?;
                Arc::make_mut(head).advance(next)?;
            }
            width = match absent {
                // An absent entry is the end of the log only if the one after it is absent too.
                Some(absent) if !is_gap && absent as u64 + 1 < width => return Ok(head.clone()),
                Some(_) => 2,
                None => (width * 4).min(READ_AHEAD),
            };
        }
    }

    /// The newest commit, for a reader: a place with no lake is an error.
    pub async fn snapshot(&self) -> Result<Arc<Snapshot>> {
        let head = self.head().await?;
        if head.number == 0 { Err(Error::NoLake(self.location().into())) } else { Ok(head) }
    }

    /// One entry of the log, which must exist.
    pub async fn commit(&self, number: u64) -> Result<Commit> {
        log::read(self.store(), number).await?.ok_or_else(|| log::missing(number))
    }

    /// Starts a transaction on the newest commit.
    pub async fn begin(&self, job: &str) -> Result<Transaction> {
        let (head, ()) = tokio::try_join!(self.head(), self.probe())?;
        Ok(Transaction::new(self.clone(), head, job))
    }

    /// Commits what `work` puts into a transaction, running it again after each lost race. Gives what
    /// it last returned, and the commit if there was anything to commit.
    pub async fn transact<T, E: From<Error>>(
        &self,
        job: &str,
        mut work: impl AsyncFnMut(&mut Transaction) -> Result<T, E>,
    ) -> Result<(T, Option<u64>), E> {
        loop {
            let mut transaction = self.begin(job).await?;
            let done = match work(&mut transaction).await {
                Ok(done) => done,
                Err(error) => {
                    transaction.abandon().await;
                    return Err(error);
                }
            };
            match transaction.commit().await? {
                Attempt::Lost => {
                    tracing::debug!(job, "another writer changed the same tables; computing again")
                }
                settled => return Ok((done, settled.number())),
            }
        }
    }

    /// Starts a transaction on the last commit that this handle saw, which saves a request. It
    /// suits a writer that reads little: if that is outdated, the transaction simply loses.
    pub async fn begin_unchecked(&self, job: &str) -> Result<Transaction> {
        self.probe().await?;
        Ok(Transaction::new(self.clone(), self.last_seen().await?, job))
    }

    /// A place to write data files that a later transaction will add.
    pub async fn stage(&self) -> Result<Stage> {
        self.probe().await?;
        Ok(Stage::new(self.store().clone()))
    }

    /// The rows of one file, as they were written.
    pub async fn read(&self, file: &DataFile) -> Result<ParquetRecordBatchReader> {
        let bytes = self.store().get(&file.location()).await?.bytes().await?;
        Ok(ParquetRecordBatchReader::try_new(bytes, 1024)?)
    }

    /// Deletes files that no commit names and none will. What it cannot delete, `compact` does.
    pub async fn discard(&self, files: &[DataFile]) {
        futures::future::join_all(files.iter().map(async |file| self.store().delete(&file.location()).await))
            .await;
    }

    /// Checks that the store takes writes, and still holds the newest commit that this handle saw.
    pub async fn check(&self) -> Result<()> {
        let seen = self.last_seen().await?.number;
        if seen > 0 {
            self.commit(seen).await?;
        }
        self.check_store().await
    }

    async fn check_store(&self) -> Result<()> {
        match store::honours_create(self.store()).await {
            Ok(true) => Ok(()),
            Ok(false) => Err(Error::UnsafeStore(self.location().into())),
            Err(error) => Err(self.explained(error)),
        }
    }

    /// S3 says that a bucket is missing only inside the XML of a reply.
    fn explained(&self, error: Error) -> Error {
        match error.to_string().contains("<Code>NoSuchBucket</Code>") {
            true => {
                Error::Location { location: self.location().into(), cause: "there is no such bucket".into() }
            }
            false => error,
        }
    }

    async fn probe(&self) -> Result<()> {
        self.0.is_probed.get_or_try_init(|| self.check_store()).await.copied()
    }

    /// The newest commit that this handle has seen, with no request if it has seen one.
    async fn last_seen(&self) -> Result<Arc<Snapshot>> {
        let known = self.0.head.lock().await.clone();
        match known {
            Some(head) => Ok(head),
            None => self.head().await,
        }
    }

    /// Takes in an entry that was just written or read back.
    async fn learn(&self, commit: Commit) -> Result<()> {
        match &mut *self.0.head.lock().await {
            Some(head) if head.number + 1 == commit.number => Arc::make_mut(head).advance(commit),
            _ => Ok(()),
        }
    }
}

//! Data files on their way into the store. Uploads run beside the encoding that feeds them.

use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::RecordBatch;
use crossbeam_channel::{Receiver, Sender};
use object_store::ObjectStoreExt;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;

use super::row::Row;
use super::store::Store;
use super::{DataFile, Result, Table, TableWriter};

/// Writers of large files wait once this many are in flight, which bounds memory on a slow link.
const LARGE_UPLOADS: usize = 8;
const LARGE_BYTES: usize = 4 << 20;

/// Clones share their files. Write large amounts from blocking threads, as a writer may wait.
#[derive(Clone, Debug)]
pub struct Stage(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    store: Store,
    runtime: Handle,
    uploads: Mutex<Vec<JoinHandle<Result<DataFile>>>>,
    slots: (Sender<()>, Receiver<()>),
}

impl Stage {
    pub(super) fn new(store: Store) -> Self {
        let slots = crossbeam_channel::bounded(LARGE_UPLOADS);
        Self(Arc::new(Shared { store, runtime: Handle::current(), uploads: Mutex::default(), slots }))
    }

    pub fn writer(&self, table: &'static Table) -> TableWriter {
        TableWriter::new(self.clone(), table)
    }

    pub fn put<R: Row>(&self, table: &'static Table, rows: impl IntoIterator<Item = R>) -> Result<()> {
        let mut writer = self.writer(table);
        rows.into_iter().try_for_each(|row| writer.push(&row))?;
        writer.finish()
    }

    /// Adds query results, matching columns by name.
    pub fn put_batches(&self, table: &'static Table, batches: &[RecordBatch]) -> Result<()> {
        let mut writer = self.writer(table);
        batches.iter().try_for_each(|batch| writer.write(batch))?;
        writer.finish()
    }

    pub(super) fn upload(&self, file: DataFile, bytes: Vec<u8>) {
        let (take, release) = &self.0.slots;
        let slot = (bytes.len() > LARGE_BYTES && take.send(()).is_ok()).then(|| release.clone());
        let store = self.0.store.clone();
        let upload = self.0.runtime.spawn(async move {
            let stored = store.put(&file.location(), bytes.into()).await;
            slot.map(|slot| slot.try_recv());
            stored?;
            Ok(file)
        });
        self.0.uploads.lock().unwrap_or_else(PoisonError::into_inner).push(upload);
    }

    /// Waits until every file of a finished writer is durable, and hands them over.
    pub async fn take(&self) -> Result<Vec<DataFile>> {
        let uploads = std::mem::take(&mut *self.0.uploads.lock().unwrap_or_else(PoisonError::into_inner));
        let (mut files, mut failure) = (Vec::new(), None);
        for upload in uploads {
            match upload.await? {
                Ok(file) => files.push(file),
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        let Some(failure) = failure else { return Ok(files) };
        // The rest are of no use now, and a full disk needs the room.
        for file in files {
            let _ = self.0.store.delete(&file.location()).await;
        }
        Err(failure)
    }
}

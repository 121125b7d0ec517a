//! The newest checkpoint: a whole snapshot in one object, so that opening a lake costs one read
//! and a short tail of entries. It is only a shortcut. The log alone says the same.

use object_store::ObjectStoreExt;
use object_store::path::Path;
use serde::{Deserialize, Serialize};

use super::log::{self, FORMAT};
use super::store::{self, Store};
use super::{Error, Result, Snapshot};

#[derive(Deserialize, Serialize)]
struct Checkpoint<S> {
    format: u32,
    snapshot: S,
}

fn path() -> Path {
    Path::from("_log/checkpoint.json")
}

/// Whether the writer of `snapshot`'s commit should save it. The gap widens with the number of
/// files, which keeps the cost per commit flat however large the lake is.
pub(super) fn is_due(snapshot: &Snapshot) -> bool {
    let gap = (snapshot.file_count() as u64 / 32).next_power_of_two().max(8);
    snapshot.number.is_multiple_of(gap)
}

pub(super) async fn read(store: &Store) -> Result<Option<Snapshot>> {
    let Some(bytes) = store::read(store, &path()).await? else { return Ok(None) };
    match log::decode::<Checkpoint<Snapshot>>(&path(), &bytes) {
        Ok(checkpoint) => Ok(Some(checkpoint.snapshot)),
        Err(Error::CorruptLog { path, cause }) => {
            tracing::warn!(path, cause, "the checkpoint is damaged; reading the whole log instead");
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

/// A slow writer may replace a newer checkpoint with its own, which only lengthens the tail.
pub(super) async fn write(store: &Store, snapshot: &Snapshot) -> Result<()> {
    let bytes = serde_json::to_vec(&Checkpoint { format: FORMAT, snapshot })?;
    store.put(&path(), bytes.into()).await?;
    Ok(())
}

//! Reading the log's past: runs of entries, the commit at a time, and the whole chain again.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use futures::{Stream, StreamExt, TryStreamExt, stream};

use super::store::Store;
use super::{Commit, Error, Lake, READ_AHEAD, Result, Snapshot, entry_path, log};
use crate::time::Time;

/// These entries, in order. Each must exist.
pub fn entries(store: &Store, numbers: RangeInclusive<u64>) -> impl Stream<Item = Result<Commit>> + use<> {
    let store = store.clone();
    let read = move |number| {
        let store = store.clone();
        async move { log::read(&store, number).await?.ok_or_else(|| log::missing(number)) }
    };
    stream::iter(numbers).map(read).buffered(READ_AHEAD as usize)
}

impl Lake {
    /// The lake as it stood at commit `number`.
    pub async fn as_of(&self, number: u64) -> Result<Arc<Snapshot>> {
        let head = self.snapshot().await?;
        if !(1..=head.number).contains(&number) {
            return Err(Error::NoCommit { number, newest: head.number });
        }
        Ok(Arc::new(head.as_of(&self.commit(number).await?)))
    }

    /// The last commit made at or before `time`, among the first `newest`.
    pub async fn commit_at(&self, time: Time, newest: u64) -> Result<Option<Commit>> {
        let (mut found, mut low, mut high) = (None, 1, newest);
        while low <= high {
            let middle = self.commit(low.midpoint(high)).await?;
            if middle.time <= time {
                low = middle.number + 1;
                found = Some(middle);
            } else {
                high = middle.number - 1;
            }
        }
        Ok(found)
    }

    /// Builds the snapshot at commit `last` from the entries alone, checking each link of the chain.
    /// `visit` sees the lake after each entry.
    pub async fn replay(&self, last: u64, mut visit: impl FnMut(&Snapshot, &Commit)) -> Result<Snapshot> {
        let (mut snapshot, mut entries) = (Snapshot::default(), entries(self.store(), 1..=last));
        while let Some(commit) = entries.try_next().await? {
            snapshot.advance(commit.clone())?;
            visit(&snapshot, &commit);
        }
        Ok(snapshot)
    }

    /// Fails if the log goes on beyond a gap. Reading it entry by entry notices only short ones.
    pub async fn check_no_gap(&self) -> Result<()> {
        self.list_log(self.last_seen().await?.number).await?;
        self.head().await.map(drop)
    }

    /// Learns the highest number above `after` that any entry has, which the head must then reach.
    pub(super) async fn list_log(&self, after: u64) -> Result<()> {
        let folder = entry_path(0).parent();
        let number = |name: &str| name.strip_suffix(".json")?.parse::<u64>().ok();
        let last =
            self.store().list_with_offset(folder.as_ref(), &entry_path(after)).try_fold(0, |last, found| {
                std::future::ready(Ok(found.location.filename().and_then(number).unwrap_or(0).max(last)))
            });
        self.0.listed.fetch_max(last.await.map_err(|error| self.explained(error.into()))?, Relaxed);
        Ok(())
    }
}

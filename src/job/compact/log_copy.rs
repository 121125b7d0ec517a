//! Copies new log entries into Parquet, so that `commit_log` does not cost a request a commit.

use anyhow::Result;
use futures::TryStreamExt;

use crate::lake::{Snapshot, Transaction};
use crate::query::commit_log::{self, LOG_ENTRY};

/// Fewer are quick to read where they are. Without a floor, each copy would call for the next.
const LEAST_ENTRIES: u64 = 16;
/// A copy changes no table, so this property is what makes two changes to it conflict.
const LAST_CHANGE: &str = "log_copy_changed_at";

fn take_turn(transaction: &mut Transaction, base: &Snapshot) {
    transaction.property(LAST_CHANGE);
    transaction.set_property(LAST_CHANGE, &base.number.to_string());
}

pub async fn extend(transaction: &mut Transaction) -> Result<()> {
    let base = transaction.base();
    let copied = commit_log::copied_through(&base);
    if base.number - copied < LEAST_ENTRIES {
        return Ok(());
    }
    take_turn(transaction, &base);
    transaction.count("log entries copied", base.number - copied);
    let mut writer = transaction.stage().writer(&LOG_ENTRY).merging(None);
    let mut batches = commit_log::read(transaction.lake().store(), copied + 1..=base.number);
    while let Some(batch) = batches.try_next().await? {
        writer.write(&batch)?;
    }
    Ok(writer.finish()?)
}

/// Takes the whole copy out. The next `compact` makes it again.
pub fn forget_log_copy(transaction: &mut Transaction) {
    let base = transaction.base();
    take_turn(transaction, &base);
    base.files(&LOG_ENTRY).for_each(|file| transaction.replace(file));
}

//! Deletes the data files that nothing can need any more.
//!
//! A file goes only if this product named it, it lies in the folder of a table, the newest commit
//! does not hold it, and either a commit replaced it a grace period ago or it is so old that no
//! writer may commit it.

use std::collections::HashMap;

use anyhow::{Result, bail};
use chrono::TimeDelta;
use datafusion::common::ScalarValue;
use datafusion::prelude::{col, lit};
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use object_store::ObjectMeta;
use object_store::path::Path;

use super::merge::Tally;
use crate::column;
use crate::job::publish;
use crate::lake::{LONGEST_WRITE, Lake, written_at};
use crate::query::commit_log::LOG_ENTRY;
use crate::query::{Session, catalog};
use crate::time::{self, Time};

#[derive(Clone, Copy, Debug, Default)]
pub struct Expiry {
    pub deleted: Tally,
    /// Those that a later run will delete.
    pub waiting: Tally,
    /// Those older than the log. They may be all that is left of a lake whose log was lost.
    pub foreign: Tally,
}

pub async fn expire(lake: &Lake, grace: TimeDelta, is_dry_run: bool) -> Result<Expiry> {
    let (now, before) = (time::now(), lake.head().await?.number);
    // Twice the longest write leaves room for clocks that disagree.
    let horizon = now - grace.max(LONGEST_WRITE * 2);
    // The listing comes first, so that whatever was committed when it ran is in the head.
    let mut listed = list(lake).await?;
    let head = lake.snapshot().await?;
    for file in head.all_files().filter(|file| catalog::table(&file.table).is_some()) {
        if listed.remove(&file.location()).map(|found| found.size) != Some(file.size) && file.commit <= before
        {
            bail!("{} is missing or damaged, so nothing was deleted; run `vulnlake verify`", file.path);
        }
    }

    let (mut expiry, mut doomed) = (Expiry::default(), Vec::new());
    if !listed.is_empty() {
        let replaced = replaced_since(&Session::new(lake, head)?, horizon).await?;
        let birth = lake.commit(1).await?.time - LONGEST_WRITE;
        for (path, found) in listed {
            let Some(written_at) = written_at(path.as_ref()) else { continue };
            let is_due = match replaced.get(path.as_ref()) {
                Some(at) => *at <= now - grace,
                None => written_at < horizon,
            };
            if written_at < birth {
                expiry.foreign.add(found.size);
            } else if is_due {
                expiry.deleted.add(found.size);
                doomed.push(path);
            } else {
                expiry.waiting.add(found.size);
            }
        }
    }
    for (path, size) in lake.abandoned_puts(areas().chain(["_log", publish::FOLDER]), horizon) {
        expiry.deleted.add(size);
        doomed.push(path);
    }
    if !is_dry_run {
        let mut results = lake.store().delete_stream(stream::iter(doomed).map(Ok).boxed());
        while let Some(result) = results.next().await {
            match result {
                // Another `compact` was quicker.
                Ok(_) | Err(object_store::Error::NotFound { .. }) => {}
                Err(error) => return Err(error.into()),
            }
        }
    }
    Ok(expiry)
}

fn areas() -> impl Iterator<Item = &'static str> {
    catalog::tables().map(|table| table.area).unique()
}

/// Everything in the folders of the tables that this build knows.
async fn list(lake: &Lake) -> Result<HashMap<Path, ObjectMeta>> {
    let folders: Vec<Path> = catalog::tables().map(|table| table.folder().into()).collect();
    let areas = areas().map(|area| lake.store().list(Some(&area.into())));
    let (mut listed, mut objects) = (HashMap::new(), stream::select_all(areas));
    while let Some(found) = objects.try_next().await? {
        if folders.iter().any(|folder| found.location.prefix_matches(folder)) {
            listed.insert(found.location.clone(), found);
        }
    }
    Ok(listed)
}

/// When each file was replaced, for those replaced since `horizon`.
async fn replaced_since(session: &Session, horizon: Time) -> Result<HashMap<String, Time>> {
    let horizon = ScalarValue::TimestampMicrosecond(Some(horizon.timestamp_micros()), Some("UTC".into()));
    let recent = session.table(&LOG_ENTRY)?.filter(col("committed_at").gt_eq(lit(horizon)))?;
    let mut replaced = HashMap::new();
    for batch in recent.select_columns(&["committed_at", "removed"])?.collect().await? {
        let (times, removed) =
            (column::times(&batch, "committed_at")?, column::text_lists(&batch, "removed")?);
        for row in 0..batch.num_rows() {
            replaced.extend(removed.get(row).filter_map(|path| Some((path.into(), times.get(row)?))));
        }
    }
    Ok(replaced)
}

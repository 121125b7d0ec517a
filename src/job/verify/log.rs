//! Checks the hash chain from the first entry, and that the shortcuts through it say the same.

use std::collections::BTreeMap;

use anyhow::Result;
use futures::TryStreamExt;

use crate::lake::{self, Error, Lake, Snapshot};
use crate::query::commit_log::{self, LOG_ENTRY};
use crate::query::{Session, print};

/// What the log says that the files must bear out.
#[derive(Debug, Default)]
pub struct Claims {
    /// The rows that each table was given.
    pub rows: BTreeMap<String, u64>,
    /// The lake at the commit with the expected hash.
    pub expected: Option<Snapshot>,
}

/// `Err` inside says what is wrong with the log.
pub async fn check(lake: &Lake, head: &Snapshot, expected: Option<&str>) -> Result<Result<Claims, String>> {
    let mut claims = Claims::default();
    let replayed = lake.replay(head.number, |snapshot, commit| {
        for file in commit.added.iter().filter(|file| file.merged.is_none()) {
            *claims.rows.entry(file.table.clone()).or_default() += file.rows;
        }
        if expected == Some(&commit.hash) {
            claims.expected = Some(snapshot.clone());
        }
    });
    let replayed = match replayed.await {
        Err(error @ Error::CorruptLog { .. }) => return Ok(Err(error.to_string())),
        replayed => replayed?,
    };
    if replayed.hash != head.hash {
        return Ok(Err(format!(
            "{} does not have the hash that _log/checkpoint.json records",
            lake::entry_path(head.number)
        )));
    }
    if serde_json::to_value(&replayed)? != serde_json::to_value(head)? {
        return Ok(Err(
            "_log/checkpoint.json does not say what the log does; delete it, and it is written again".into(),
        ));
    }
    match lake.check_no_gap().await {
        Err(error @ Error::CorruptLog { .. }) => return Ok(Err(error.to_string())),
        checked => checked?,
    }
    Ok(Ok(claims))
}

/// Whether the Parquet copy of the log holds what the entries do.
pub async fn is_copied_rightly(lake: &Lake, session: &Session) -> Result<bool> {
    let mut sum = 0u64;
    let mut entries = commit_log::read(lake.store(), 1..=commit_log::copied_through(session.snapshot()));
    while let Some(batch) = entries.try_next().await? {
        sum = print::of_batch(&batch)?.wrapping_add(sum);
    }
    Ok(sum
        == print::of_query(session.sql(&format!("select * from versions.{}", LOG_ENTRY.name)).await?).await?)
}

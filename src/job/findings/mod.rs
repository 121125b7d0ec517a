//! Keeps the findings of tracked projects current, inside the commit that changes advisories or projects.

mod coverage;
pub mod ecosystems;
pub mod matcher;
mod update;

use anyhow::Result;
use arrow::array::RecordBatch;
use datafusion::prelude::{col, lit};
use foldhash::{HashMap, HashSet};

pub use self::coverage::Coverage;
pub use self::update::{PROJECTS_AT_ONCE, Tally, update_all, update_projects};
use self::update::{Reach, update};
use crate::advisory::tables::{CHANGE, MEMBER, RECORD_RETRACTION};
use crate::column;
use crate::inventory::tables::{FINDING, PROJECT};
use crate::lake::{LAKE_COMMIT, Table, Transaction, VERSION};
use crate::query::{KeySet, Lookup, Session};

/// When more records than this change, going project by project bounds the memory and is no slower.
const MANY_RECORDS: usize = 50_000;

/// Recomputes the findings of the packages whose advisories `transaction` changes.
pub async fn follow_advisories(transaction: &mut Transaction, base: &Session) -> Result<()> {
    let after = base.at(transaction.preview().await?);
    ecosystems::learn(transaction, &after).await?;
    if after.snapshot().current_files(&PROJECT).next().is_none() {
        return Ok(());
    }
    // A changed advisory rewrites all its members, so they name the new records and the regrouped ones.
    let (members, replaced, successors) = tokio::try_join!(
        added(&after, &MEMBER, &["record_version"]),
        added(&after, &RECORD_RETRACTION, &[VERSION]),
        successors(&after),
    )?;
    let mut records = distinct(&members, "record_version")?;
    records.extend(distinct(&replaced, VERSION)?);
    if records.len() > MANY_RECORDS {
        return update_all(transaction).await.map(drop);
    }
    let entries = after.sql("select version, package_key from versions.affected").await?;
    let entries = entries.filter(KeySet::Ints(records).holds(col(VERSION)))?.collect().await?;
    let mut packages = distinct(&entries, "package_key")?;
    let lookup = Lookup::new(transaction.lake(), after.snapshot().clone());
    if !successors.is_empty() {
        // An ended finding's record may have stopped naming its package long ago.
        let vanished = KeySet::of_bytes(successors.keys());
        packages.extend(distinct(
            &lookup.read(&FINDING, &["package_key"], "canonical_id", vanished).await?,
            "package_key",
        )?);
    }
    if !packages.is_empty() {
        update(transaction, &lookup, Reach::Packages(&packages), &successors).await?;
    }
    Ok(())
}

/// The current rows that the session's own commit added.
async fn added(session: &Session, table: &'static Table, columns: &[&str]) -> Result<Vec<RecordBatch>> {
    let commit = session.snapshot().number;
    if !session.snapshot().files(table).any(|file| file.commit == commit) {
        return Ok(Vec::new());
    }
    let rows = session.table(table)?.filter(col(LAKE_COMMIT).eq(lit(commit.cast_signed())))?;
    Ok(rows.select_columns(columns)?.collect().await?)
}

fn distinct(batches: &[RecordBatch], name: &str) -> Result<HashSet<i64>> {
    let mut values = HashSet::default();
    for batch in batches {
        values.extend(column::ints(batch, name)?.iter().flatten());
    }
    Ok(values)
}

/// Where the records went of each advisory that the session's own commit supersedes.
async fn successors(session: &Session) -> Result<HashMap<String, String>> {
    let mut successors = HashMap::default();
    for batch in added(session, &CHANGE, &["canonical_id", "successor_id"]).await? {
        let changes =
            column::texts(&batch, "canonical_id")?.iter().zip(column::texts(&batch, "successor_id")?);
        successors.extend(changes.filter_map(|(old, new)| Some((old?.into(), new?.into()))));
    }
    Ok(successors)
}

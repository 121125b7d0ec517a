//! Tells which stored row versions equal freshly computed ones, holding only a hash of each.

use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use arrow::array::{ArrayRef, BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use foldhash::{HashMap, HashSet};
use futures::TryStreamExt;
use futures::future::try_join_all;

use crate::column;
use crate::lake::{Table, VERSION};
use crate::query::{Session, print};

/// These say when and how a row was computed, and not what it holds.
const BOOKKEEPING: [&str; 3] = [VERSION, "parser_version", "inputs_print"];

/// For each version, a hash of all its rows in all the tables that were added.
#[derive(Debug, Default)]
pub struct Prints(HashMap<i64, u64>);

/// The columns of `table` that are compared.
pub fn compared(table: &Table) -> Vec<String> {
    let names = (table.columns)().into_iter().map(|column| column.field.name().clone());
    names.filter(|name| !BOOKKEEPING.contains(&name.as_str())).collect()
}

impl Prints {
    pub fn add(&mut self, table: &Table, batch: &RecordBatch) -> Result<()> {
        let column =
            |name: &String| batch.column_by_name(name).with_context(|| format!("no {}.{name}", table.name));
        let columns: Vec<&ArrayRef> = compared(table).iter().map(column).collect::<Result<_>>()?;
        let rows = print::of_rows(columns, batch.num_rows())?;
        self.extend(column::ints(batch, VERSION)?.values().iter().copied().zip(rows));
        Ok(())
    }

    fn extend(&mut self, rows: impl IntoIterator<Item = (i64, u64)>) {
        for (version, print) in rows {
            let sum = self.0.entry(version).or_default();
            *sum = sum.wrapping_add(print);
        }
    }

    pub fn of(&self, version: i64) -> u64 {
        self.0.get(&version).copied().unwrap_or_default()
    }

    /// The versions whose rows are not stored already. It confirms the rest.
    pub fn differing(self, stored: &Audit) -> HashSet<i64> {
        self.0.into_iter().filter(|(_, print)| !stored.confirm(*print)).map(|(version, _)| version).collect()
    }
}

/// The rows whose column `name` is one of `versions`.
pub fn only(batches: &[RecordBatch], name: &str, versions: &HashSet<i64>) -> Result<Vec<RecordBatch>> {
    let filter = |batch| {
        let is_kept =
            BooleanArray::from_unary(column::ints(batch, name)?, |version| versions.contains(&version));
        Ok(filter_record_batch(batch, &is_kept)?)
    };
    batches.iter().map(filter).collect()
}

/// The current versions of some tables that share them, each until it is confirmed.
#[derive(Debug)]
pub struct Audit(Mutex<Unconfirmed>);

#[derive(Debug, Default)]
struct Unconfirmed {
    by_print: HashMap<u64, i64>,
    /// Further versions with the same rows. They are rare, and each must be confirmed on its own.
    twins: HashMap<u64, Vec<i64>>,
}

impl Audit {
    pub async fn of(session: &Session, tables: &[&'static Table]) -> Result<Self> {
        let mut stored = Prints::default();
        for &table in tables {
            let parts =
                session.table(table)?.execute_stream_partitioned().await?.into_iter().map(|mut batches| {
                    tokio::spawn(async move {
                        let mut prints = Prints::default();
                        while let Some(batch) = batches.try_next().await? {
                            prints.add(table, &batch)?;
                        }
                        anyhow::Ok(prints)
                    })
                });
            for prints in try_join_all(parts).await? {
                stored.extend(prints?.0);
            }
        }
        let mut all = Unconfirmed::default();
        all.by_print.reserve(stored.0.len());
        for (version, print) in stored.0 {
            if let Some(twin) = all.by_print.insert(print, version) {
                all.twins.entry(print).or_default().push(twin);
            }
        }
        Ok(Self(Mutex::new(all)))
    }

    /// Whether a stored version has these very rows. If so, it stands.
    pub fn confirm(&self, print: u64) -> bool {
        let mut left = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        left.by_print.remove(&print).or_else(|| left.twins.get_mut(&print)?.pop()).is_some()
    }

    pub fn unconfirmed(self) -> HashSet<i64> {
        let left = self.0.into_inner().unwrap_or_else(PoisonError::into_inner);
        left.by_print.into_values().chain(left.twins.into_values().flatten()).collect()
    }
}

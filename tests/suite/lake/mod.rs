//! The lake's promises. Each case runs on memory, on a folder and on a real S3 server.

mod commits;
mod damage;
mod faults;
mod imports;

use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;
use futures::TryStreamExt;
use object_store::memory::InMemory;
use tempfile::TempDir;
use vulnlake::lake::store::{self, Store};
use vulnlake::lake::{Attempt, Lake, Result, Role, Snapshot, Table};

use crate::support::{Minio, block_on};

vulnlake::row! {
    pub struct Number {
        /// Any number.
        value: i64 => Serial,
    }
}

static LEFT: Table = Table::new::<Number>("test", Role::Evidence, "left", "Numbers.");
static RIGHT: Table = Table::new::<Number>("test", Role::Derived, "right", "More numbers.");

enum Backend {
    Memory,
    Folder(TempDir),
    S3(Minio),
}

impl Backend {
    fn new_store(&self) -> Store {
        match self {
            Self::Memory => Arc::new(InMemory::new()),
            Self::Folder(root) => {
                store::open(root.path().join(uuid::Uuid::new_v4().to_string()).to_str().unwrap()).unwrap()
            }
            Self::S3(server) => server.new_store(),
        }
    }
}

/// A handle that knows nothing of the log yet, like another process.
fn open(store: &Store) -> Lake {
    Lake::on(store.clone(), "the test lake")
}

async fn append(lake: &Lake, table: &'static Table, value: i64) -> Result<Attempt> {
    let transaction = lake.begin("test").await?;
    transaction.put(table, [Number { value }])?;
    transaction.commit().await
}

/// A store with this many commits, each of which adds its own number to [`LEFT`].
async fn store_with(backend: &Backend, commits: u64) -> Store {
    let store = backend.new_store();
    let lake = open(&store);
    for number in 1..=commits {
        assert_eq!(append(&lake, &LEFT, number as i64).await.unwrap(), Attempt::Won(number));
    }
    store
}

/// In log order.
async fn values_at(lake: &Lake, snapshot: &Snapshot, table: &Table) -> Vec<i64> {
    let mut values = Vec::new();
    for file in snapshot.files(table) {
        for batch in lake.read(file).await.unwrap() {
            values.extend(batch.unwrap().column(0).as_primitive::<Int64Type>().values());
        }
    }
    values
}

async fn values(store: &Store, table: &Table) -> Vec<i64> {
    let lake = open(store);
    values_at(&lake, &lake.head().await.unwrap(), table).await
}

async fn paths(store: &Store) -> Vec<String> {
    store.list(None).map_ok(|object| object.location.to_string()).try_collect().await.unwrap()
}

/// The data files that no commit names.
async fn orphans(store: &Store) -> Vec<String> {
    let head = open(store).head().await.unwrap();
    let is_named = |path: &str| head.all_files().any(|file| file.path == path);
    paths(store).await.into_iter().filter(|path| path.ends_with(".parquet") && !is_named(path)).collect()
}

macro_rules! on_every_backend {
    ($($topic:ident::$case:ident,)+) => {
        mod memory {
            use super::*;
            $(#[test] fn $case() { block_on(async || $topic::$case(&Backend::Memory).await) })+
        }

        mod folder {
            use super::*;
            $(#[test] fn $case() {
                block_on(async || $topic::$case(&Backend::Folder(TempDir::new().unwrap())).await)
            })+
        }

        #[test]
        #[ignore = "needs minio"]
        fn every_case_holds_on_s3() {
            let backend = Backend::S3(Minio::start());
            $(block_on(async || $topic::$case(&backend).await);)+
        }
    };
}

on_every_backend! {
    commits::a_reader_creates_nothing,
    commits::the_log_describes_each_file,
    commits::racing_writers_lose_no_commit,
    commits::racing_counters_lose_no_update,
    commits::a_commit_to_another_table_only_renumbers,
    commits::a_loser_keeps_only_its_staged_files,
    commits::a_property_that_was_read_conflicts,
    commits::a_busy_writer_does_not_starve_a_long_one,
    commits::entries_are_chained_and_time_never_goes_back,
    commits::a_checkpoint_spares_reading_the_log,
    commits::a_past_commit_reads_as_it_stood,
    damage::a_newer_format_is_refused_by_name,
    damage::a_damaged_entry_is_named,
    damage::a_missing_entry_is_never_the_end_of_the_log,
    damage::a_damaged_checkpoint_is_passed_over,
    faults::a_commit_is_all_or_nothing_wherever_the_store_fails,
    faults::a_lost_reply_commits_once,
    faults::a_store_that_ignores_conditions_is_refused,
    imports::a_lost_race_keeps_the_evidence_and_stores_no_revision_twice,
    imports::a_missing_data_file_is_an_error,
    imports::an_unreadable_input_leaves_nothing_behind,
}

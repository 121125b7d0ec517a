//! Commits, alone and racing.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use futures::future::join_all;
use object_store::ObjectStoreExt;
use vulnlake::digest::sha256_hex;
use vulnlake::lake::{Attempt, Error, entry_path};

use super::damage::edit_entry;
use super::{Backend, LEFT, Number, RIGHT, append, open, orphans, paths, store_with, values, values_at};
use crate::support::{Fault, Faulty};

pub async fn a_reader_creates_nothing(backend: &Backend) {
    let store = backend.new_store();
    assert!(matches!(open(&store).snapshot().await, Err(Error::NoLake(_))));
    assert_eq!(paths(&store).await, [""; 0]);
}

pub async fn the_log_describes_each_file(backend: &Backend) {
    let store = backend.new_store();
    let lake = open(&store);
    let transaction = lake.begin("test").await.unwrap();
    transaction.stage().put(&LEFT, [7, -2, 40].map(|value| Number { value })).unwrap();
    assert_eq!(transaction.commit().await.unwrap(), Attempt::Won(1));
    assert_eq!(lake.begin("test").await.unwrap().commit().await.unwrap(), Attempt::Empty);

    let file = lake.commit(1).await.unwrap().added.remove(0);
    let bytes = store.get(&file.location()).await.unwrap().bytes().await.unwrap();
    assert!(file.path.starts_with("test/evidence/left/date=20"), "{}", file.path);
    assert_eq!((file.rows, file.size, &file.sha256), (3, bytes.len() as u64, &sha256_hex(&bytes)));
    assert_eq!(file.int_bounds("value"), Some((-2, 40)));
}

pub async fn racing_writers_lose_no_commit(backend: &Backend) {
    let store = backend.new_store();
    let write = async |writer: i64| {
        let (lake, mut won) = (open(&store), Vec::new());
        for value in writer * 5..writer * 5 + 5 {
            won.push((append(&lake, &LEFT, value).await.unwrap().number().unwrap(), value));
        }
        won
    };
    let mut won = join_all((0..6).map(write)).await.concat();
    won.sort_unstable();
    let (numbers, in_log_order): (Vec<u64>, Vec<i64>) = won.into_iter().unzip();
    assert_eq!(numbers, Vec::from_iter(1..=30));
    assert_eq!(values(&store, &LEFT).await, in_log_order);
}

pub async fn racing_counters_lose_no_update(backend: &Backend) {
    let store = backend.new_store();
    let count = async |_| {
        let (lake, mut wins) = (open(&store), 0);
        while wins < 3 {
            let transaction = lake.begin("test").await.unwrap();
            let last = values_at(&lake, &transaction.base(), &LEFT).await.pop().unwrap_or(0);
            transaction.put(&LEFT, [Number { value: last + 1 }]).unwrap();
            wins += i32::from(transaction.commit().await.unwrap().is_settled());
        }
    };
    join_all((0..4).map(count)).await;
    assert_eq!(values(&store, &LEFT).await, Vec::from_iter(1..=12));
    assert_eq!(orphans(&store).await, [""; 0]);
}

pub async fn a_commit_to_another_table_only_renumbers(backend: &Backend) {
    let store = store_with(backend, 1).await;
    let transaction = open(&store).begin("test").await.unwrap();
    assert_eq!(transaction.base().files(&LEFT).count(), 1);
    transaction.put(&RIGHT, [Number { value: 1 }]).unwrap();
    assert_eq!(append(&open(&store), &RIGHT, 2).await.unwrap(), Attempt::Won(2));
    assert_eq!(transaction.commit().await.unwrap(), Attempt::Won(3));

    let head = open(&store).head().await.unwrap();
    assert_eq!(Vec::from_iter(head.files(&RIGHT).map(|file| file.commit)), [2, 3]);
    assert_eq!(values(&store, &RIGHT).await, [2, 1]);
}

pub async fn a_loser_keeps_only_its_staged_files(backend: &Backend) {
    let store = backend.new_store();
    let lake = open(&store);
    let stage = lake.stage().await.unwrap();
    stage.put(&LEFT, [Number { value: 10 }]).unwrap();
    let evidence = stage.take().await.unwrap();

    // Finding a table empty is a read too.
    let mut first = lake.begin("test").await.unwrap();
    assert_eq!(first.base().files(&LEFT).count(), 0);
    first.add(evidence.clone());
    first.put(&RIGHT, [Number { value: 0 }]).unwrap();
    assert_eq!(append(&open(&store), &LEFT, 1).await.unwrap(), Attempt::Won(1));
    assert_eq!(first.commit().await.unwrap(), Attempt::Lost);
    assert_eq!(orphans(&store).await, [evidence[0].path.clone()]);

    let mut second = lake.begin("test").await.unwrap();
    second.add(evidence);
    assert_eq!(second.commit().await.unwrap(), Attempt::Won(2));
    assert_eq!((values(&store, &LEFT).await, values(&store, &RIGHT).await), (vec![1, 10], vec![]));
}

pub async fn a_property_that_was_read_conflicts(backend: &Backend) {
    let store = backend.new_store();
    let claim = async |host: &str| {
        let mut transaction = open(&store).begin("test").await.unwrap();
        assert_eq!(transaction.property("host"), None);
        transaction.set_property("host", host);
        transaction
    };
    let (first, second) = (claim("one").await, claim("two").await);
    assert_eq!(first.commit().await.unwrap(), Attempt::Won(1));
    assert_eq!(second.commit().await.unwrap(), Attempt::Lost);
    assert_eq!(open(&store).head().await.unwrap().properties["host"], "one");
}

pub async fn a_busy_writer_does_not_starve_a_long_one(backend: &Backend) {
    let store = store_with(backend, 1).await;
    let long = open(&store).begin("long").await.unwrap();
    assert_eq!(long.base().files(&LEFT).count(), 1);
    long.put(&LEFT, [Number { value: 2 }]).unwrap();

    let (rival, is_done) = (open(&store), AtomicBool::new(false));
    for value in 0..20 {
        assert!(append(&rival, &RIGHT, value).await.unwrap().is_settled());
    }
    let busy = async {
        for value in 20..2000 {
            if is_done.load(SeqCst) {
                return;
            }
            assert!(append(&rival, &RIGHT, value).await.unwrap().is_settled());
        }
        panic!("the long writer was starved");
    };
    let commit = async {
        let attempt = long.commit().await.unwrap();
        is_done.store(true, SeqCst);
        attempt
    };
    assert!(matches!(tokio::join!(busy, commit).1, Attempt::Won(22..)));
    assert_eq!(values(&store, &LEFT).await, [1, 2]);
}

pub async fn entries_are_chained_and_time_never_goes_back(backend: &Backend) {
    let store = store_with(backend, 2).await;
    // The last writer's clock was far ahead.
    edit_entry(&store, 2, |entry| entry["time"] = "2999-01-01T00:00:00Z".into()).await;
    let lake = open(&store);
    assert_eq!(append(&lake, &LEFT, 3).await.unwrap(), Attempt::Won(3));

    assert_eq!(lake.commit(1).await.unwrap().parent, "");
    for number in 1..3 {
        let bytes = store.get(&entry_path(number)).await.unwrap().bytes().await.unwrap();
        let (entry, next) = (lake.commit(number).await.unwrap(), lake.commit(number + 1).await.unwrap());
        assert_eq!(next.parent, sha256_hex(&bytes));
        assert!(next.time >= entry.time);
    }
}

pub async fn a_checkpoint_spares_reading_the_log(backend: &Backend) {
    let store = store_with(backend, 18).await;
    let early: Vec<_> = (1..=16).map(entry_path).collect();
    let without_early = Faulty::over(&store, move |_, path| early.contains(path).then_some(Fault::Refused));
    let quick = open(&without_early).head().await.unwrap();

    store.delete(&"_log/checkpoint.json".into()).await.unwrap();
    let replayed = open(&store).head().await.unwrap();
    assert_eq!(quick.number, 18);
    assert_eq!(serde_json::to_value(quick).unwrap(), serde_json::to_value(replayed).unwrap());
}

pub async fn a_past_commit_reads_as_it_stood(backend: &Backend) {
    let lake = open(&store_with(backend, 3).await);
    let past = lake.head().await.unwrap().as_of(&lake.commit(2).await.unwrap());
    assert_eq!(values_at(&lake, &past, &LEFT).await, [1, 2]);
}

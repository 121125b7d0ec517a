//! A log that is not as it was written.

use object_store::ObjectStoreExt;
use serde_json::Value;
use vulnlake::lake::store::Store;
use vulnlake::lake::{FORMAT, entry_path};

use super::{Backend, LEFT, append, open, store_with, values};
use crate::support::assert_has;

pub async fn edit_entry(store: &Store, number: u64, edit: impl FnOnce(&mut Value)) {
    let bytes = store.get(&entry_path(number)).await.unwrap().bytes().await.unwrap();
    let mut entry = serde_json::from_slice(&bytes).unwrap();
    edit(&mut entry);
    store.put(&entry_path(number), entry.to_string().into()).await.unwrap();
}

/// Why neither a reader nor a writer can use the lake.
async fn refusal(store: &Store) -> String {
    let error = open(store).snapshot().await.unwrap_err().to_string();
    assert_eq!(append(&open(store), &LEFT, 0).await.unwrap_err().to_string(), error);
    error
}

pub async fn a_newer_format_is_refused_by_name(backend: &Backend) {
    for path in [entry_path(2), "_log/checkpoint.json".into()] {
        let store = store_with(backend, 1).await;
        store
            .put(&path, format!(r#"{{"format": {}, "shape": "unheard of"}}"#, FORMAT + 1).into())
            .await
            .unwrap();
        assert_has(refusal(&store).await, &format!("{path} has lake format {}", FORMAT + 1));
    }
}

pub async fn a_damaged_entry_is_named(backend: &Backend) {
    let store = store_with(backend, 3).await;
    let damaged = format!("damaged at {}", entry_path(2));
    edit_entry(&store, 2, |entry| entry["job"] = "altered".into()).await;
    assert_has(refusal(&store).await, &format!("{damaged}: its hash"));
    edit_entry(&store, 2, |entry| entry["number"] = 5.into()).await;
    assert_has(refusal(&store).await, &format!("{damaged}: it calls itself commit 5"));
    store.put(&entry_path(2), r#"{"format": 1, "num"#.into()).await.unwrap();
    assert_has(refusal(&store).await, &damaged);
}

pub async fn a_missing_entry_is_never_the_end_of_the_log(backend: &Backend) {
    let store = store_with(backend, 12).await;
    store.delete(&"_log/checkpoint.json".into()).await.unwrap();
    for path in (1..12).map(entry_path) {
        let bytes = store.get(&path).await.unwrap().bytes().await.unwrap();
        store.delete(&path).await.unwrap();
        assert_has(refusal(&store).await, &format!("{path}: it is missing"));
        store.put(&path, bytes.into()).await.unwrap();
    }
    for path in (3..=8).map(entry_path) {
        store.delete(&path).await.unwrap();
    }
    assert_has(refusal(&store).await, &format!("{}: it is missing", entry_path(3)));
}

pub async fn a_damaged_checkpoint_is_passed_over(backend: &Backend) {
    let store = store_with(backend, 9).await;
    store.put(&"_log/checkpoint.json".into(), "{\"format\": 1, \"snap".into()).await.unwrap();
    assert_eq!(values(&store, &LEFT).await, Vec::from_iter(1..=9));
}

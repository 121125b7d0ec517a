//! SBOMs, versions and findings.

mod ordering;
mod ranges;
mod readers;

use std::path::PathBuf;

use serde_json::{Value, json};

/// A path in the corpus of real data, which only a development checkout has beside it.
fn corpus(path: &str) -> Option<PathBuf> {
    let path = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../shared/corpus").join(path);
    if !path.exists() {
        eprintln!("skipped: {} is not there", path.display());
    }
    path.exists().then_some(path)
}

/// An OSV range from events written as `introduced=0 fixed=1.2`.
fn range(events: &str) -> Value {
    let events = events.split(' ').filter_map(|event| event.split_once('='));
    json!({"type": "ECOSYSTEM", "events": events.map(|(edge, version)| json!({edge: version})).collect::<Value>()})
}

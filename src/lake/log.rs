//! The commit log: entries numbered from 1 with no gaps, each created once and never deleted.
//! A data file is invisible until an entry names it.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use object_store::PutMode;
use object_store::path::Path;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::store::{self, Store};
use super::{DataFile, Error, Result};
use crate::digest::sha256_hex;
use crate::time::Time;

/// The lake format that this build writes, and the newest that it reads.
pub const FORMAT: u32 = 1;

/// How often an entry is sent before its outcome is reported as unknown.
const PUT_TRIES: u32 = 5;

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Commit {
    pub format: u32,
    pub number: u64,
    /// Random, so that a writer can recognise its own entry after a lost reply.
    pub id: String,
    /// The SHA-256 of the previous entry's bytes; empty in the first.
    pub parent: String,
    /// Never earlier than the previous entry's.
    pub time: Time,
    pub job: String,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub counts: BTreeMap<String, u64>,
    /// Small facts about the whole lake; each replaces its earlier value.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub properties: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub added: Vec<DataFile>,
    /// Files whose rows now stand in merged files of `added`, and those of `lost`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub removed: Vec<String>,
    /// Files that were missing or damaged, and whose rows are gone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lost: Vec<String>,
    /// The SHA-256 of this entry's bytes.
    #[serde(skip)]
    pub hash: String,
}

pub fn entry_path(number: u64) -> Path {
    Path::from(format!("_log/{number:020}.json"))
}

pub(super) fn corrupt(path: &Path, cause: impl ToString) -> Error {
    Error::CorruptLog { path: path.to_string(), cause: cause.to_string() }
}

pub(super) fn missing(number: u64) -> Error {
    corrupt(&entry_path(number), "it is missing")
}

/// Reads a file of the log, refusing a newer format whatever its shape.
pub(super) fn decode<T: DeserializeOwned>(path: &Path, bytes: &[u8]) -> Result<T> {
    #[derive(Deserialize)]
    struct Header {
        format: u32,
    }
    let found = serde_json::from_slice::<Header>(bytes).map_err(|error| corrupt(path, error))?.format;
    if found > FORMAT {
        return Err(Error::NewerFormat { path: path.to_string(), found, known: FORMAT });
    }
    serde_json::from_slice(bytes).map_err(|error| corrupt(path, error))
}

pub(super) async fn read(store: &Store, number: u64) -> Result<Option<Commit>> {
    let path = entry_path(number);
    let Some(bytes) = store::read(store, &path).await? else { return Ok(None) };
    let commit: Commit = decode(&path, &bytes)?;
    if commit.number != number {
        return Err(corrupt(&path, format!("it calls itself commit {}", commit.number)));
    }
    Ok(Some(Commit { hash: sha256_hex(&bytes), ..commit }))
}

/// Offers `commit` for its number, and returns whichever entry holds that number afterwards.
///
/// A refusal may be our own earlier try, and after any other error the put may still land. So the
/// same bytes go to the same number until the entry there can be read.
pub(super) async fn offer(store: &Store, commit: Commit) -> Result<Commit> {
    let bytes = Bytes::from(serde_json::to_vec(&commit)?);
    let path = entry_path(commit.number);
    let mut tries = 0;
    loop {
        let source = match store.put_opts(&path, bytes.clone().into(), PutMode::Create.into()).await {
            Ok(_) => return Ok(Commit { hash: sha256_hex(&bytes), ..commit }),
            Err(error) => error,
        };
        if matches!(source, object_store::Error::AlreadyExists { .. }) {
            match read(store, commit.number).await {
                Ok(Some(holder)) => return Ok(holder),
                Ok(None) | Err(Error::Store(_)) => {}
                Err(error) => return Err(error),
            }
        }
        tries += 1;
        if tries == PUT_TRIES {
            return Err(Error::Unsettled { number: commit.number, source });
        }
        tokio::time::sleep(Duration::from_millis(5 << tries)).await;
    }
}

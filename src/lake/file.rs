//! What the log knows about a data file.

use std::collections::BTreeMap;

use object_store::path::Path;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::time::Time;

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct DataFile {
    pub table: String,
    pub path: String,
    pub size: u64,
    pub sha256: String,
    pub rows: u64,
    /// The commit that added the file. A log entry leaves it out: a lost race would change it.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub commit: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub merged: Option<Merged>,
    /// The least and greatest value of each key column.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub bounds: BTreeMap<String, Bounds>,
    /// The unpacked size of each large column, so that joins keep the smaller side in memory.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub column_bytes: BTreeMap<String, u64>,
}

/// Marks a file that holds the rows of earlier commits, with `lake_commit` as a column.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct Merged {
    pub first_commit: u64,
    pub last_commit: u64,
    /// From this commit on no row of the file is current, so only readers of the past open it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub past_since: Option<u64>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(untagged)]
pub enum Bounds {
    Int(i64, i64),
    Text(String, String),
}

fn is_zero(number: &u64) -> bool {
    *number == 0
}

impl DataFile {
    pub fn location(&self) -> Path {
        Path::from(self.path.as_str())
    }

    pub fn first_commit(&self) -> u64 {
        self.merged.map_or(self.commit, |merged| merged.first_commit)
    }

    pub fn last_commit(&self) -> u64 {
        self.merged.map_or(self.commit, |merged| merged.last_commit)
    }

    pub fn int_bounds(&self, column: &str) -> Option<(i64, i64)> {
        match self.bounds.get(column)? {
            Bounds::Int(least, greatest) => Some((*least, *greatest)),
            Bounds::Text(..) => None,
        }
    }
}

/// A new data file's name, which holds the time of writing.
pub(super) fn new_name() -> String {
    format!("{}.parquet", Uuid::now_v7().simple())
}

/// When the data file at `path` was written, or `None` if this product did not name it.
pub fn written_at(path: &str) -> Option<Time> {
    time_in(path.rsplit('/').next()?.strip_suffix(".parquet")?)
}

/// The time in a name, if it is spelled just as this product spells them.
pub(super) fn time_in(name: &str) -> Option<Time> {
    let id = Uuid::try_parse(name)
        .ok()
        .filter(|id| id.get_version_num() == 7 && id.simple().to_string() == name)?;
    let (seconds, nanoseconds) = id.get_timestamp()?.to_unix();
    Time::from_timestamp(seconds.try_into().ok()?, nanoseconds)
}

//! What can go wrong in a lake.

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{location} cannot hold a lake: {cause}")]
    Location { location: String, cause: String },
    #[error(
        "there is no lake at {0}; `vulnlake import` or `vulnlake sync` creates one, and --lake names another"
    )]
    NoLake(String),
    #[error("there is no commit {number}: the lake has commits 1 to {newest}; write a date as YYYY-MM-DD")]
    NoCommit { number: u64, newest: u64 },
    #[error("{path} has lake format {found}, and this vulnlake reads up to format {known}; upgrade vulnlake")]
    NewerFormat { path: String, found: u32, known: u32 },
    #[error("the commit log is damaged at {path}: {cause}; restore that file from a backup")]
    CorruptLog { path: String, cause: String },
    #[error(
        "the store at {0} ignores conditional puts (If-None-Match), so two writers could overwrite each \
         other; use a store that honours them, such as Amazon S3, MinIO, Ceph or R2"
    )]
    UnsafeStore(String),
    #[error("{path} {cause}; `vulnlake verify` says what can be done")]
    Damaged { path: String, cause: &'static str },
    #[error("{path} has the column {column}, which this vulnlake does not know; upgrade vulnlake")]
    NewerColumn { path: String, column: String },
    #[error("{0} was written too long ago to be committed safely; run the command again")]
    StaleWrite(String),
    #[error("commit {number} may or may not have been stored; it is safe to run the command again")]
    Unsettled { number: u64, source: object_store::Error },
    #[error(transparent)]
    Store(#[from] object_store::Error),
    #[error(transparent)]
    Parquet(#[from] parquet::errors::ParquetError),
    #[error(transparent)]
    Arrow(#[from] arrow::error::ArrowError),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Task(#[from] tokio::task::JoinError),
}

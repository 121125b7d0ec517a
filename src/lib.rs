//! A security data lake: advisories and alerts as immutable Parquet, queried with SQL.

pub mod advisory;
pub mod alert;
pub mod cli;
mod column;
pub mod config;
pub mod digest;
pub mod input;
pub mod inventory;
pub mod job;
pub mod json;
pub mod lake;
pub mod owner;
pub mod query;
pub mod sheet;
pub mod text;
pub mod ticket;
pub mod time;
pub mod upstream;

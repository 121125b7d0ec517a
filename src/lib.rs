//! A security data lake: advisories and alerts as immutable Parquet, queried with SQL.
//!
//! Most users want the `vulnlake` command. A Rust program can [open](Lake::open) a lake,
//! [import](Lake::import) files into it, and [query](Reader::rows) any commit:
//!
//! ```no_run
#![doc = include_str!("../examples/exploited.rs")]
//! ```
//!
//! What this page lists is the whole public interface. The hidden modules serve the command and its
//! tests, and may change in any release.

mod api;
mod column;
mod sheet;

#[doc(hidden)]
pub mod advisory;
#[doc(hidden)]
pub mod alert;
#[doc(hidden)]
pub mod cli;
#[doc(hidden)]
pub mod digest;
#[doc(hidden)]
pub mod input;
#[doc(hidden)]
pub mod inventory;
#[doc(hidden)]
pub mod job;
#[doc(hidden)]
pub mod json;
#[doc(hidden)]
pub mod lake;
#[doc(hidden)]
pub mod owner;
#[doc(hidden)]
pub mod query;
#[doc(hidden)]
pub mod runtime;
#[doc(hidden)]
pub mod text;
#[doc(hidden)]
pub mod ticket;
#[doc(hidden)]
pub mod time;
#[doc(hidden)]
pub mod upstream;

pub use arrow;

pub use self::api::{Imported, Lake, Reader};

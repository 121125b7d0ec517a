//! SQL over a lake: the catalog of tables and views, functions, and result formats.

pub mod catalog;
mod functions;
mod key_set;
mod lookup;
pub mod output;
mod provider;
mod schemas;
mod session;
mod statement;
mod window;

pub use self::key_set::KeySet;
pub use self::lookup::Lookup;
pub use self::session::{Limits, Session};

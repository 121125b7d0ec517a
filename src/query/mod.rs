//! SQL over a lake: the catalog of tables and views, functions, and result formats.

pub mod catalog;
#[cfg(feature = "cluster")]
pub mod cluster;
pub mod commit_log;
mod engine;
mod functions;
pub mod kept;
mod key_set;
mod lineage;
mod lookup;
pub mod output;
mod packing;
mod part;
pub mod postgres;
pub mod print;
mod provider;
mod schemas;
mod session;
mod shared;
mod spill;
mod statement;
mod window;

pub use self::functions::named_encoder;
pub use self::key_set::KeySet;
pub use self::lineage::Lineage;
pub use self::lookup::Lookup;
pub use self::part::Part;
pub use self::session::{DEFAULT_MEMORY_MIB, Session};

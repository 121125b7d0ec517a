//! Dependabot alerts. Observations are the only evidence: this module reads and writes them, and
//! the SQL in `queries/` folds them, in log order, into each alert's lifecycle.

pub mod fold;
mod host;
pub mod log;
mod observation;
mod payload;
pub mod repository;
pub mod sync_tables;
pub mod tables;
pub mod webhook;

pub use self::host::{Hosts, OtherHost};
pub use self::observation::{Envelope, Kind, ObservationWriter, PARSER_VERSION};

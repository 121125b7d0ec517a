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

/// An alert, whatever its repository is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AlertKey {
    pub repository_id: i64,
    pub alert_number: i64,
}

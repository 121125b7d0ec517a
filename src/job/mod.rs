//! The work behind each command. A job reads a snapshot, and changes the lake in whole commits.

pub mod alerts;
mod audit;
pub mod compact;
pub mod config;
pub mod dependabot;
pub mod findings;
pub mod fold_alerts;
pub mod import;
pub mod inventory;
mod keep_exposure;
pub mod parser_version;
pub mod publish;
pub mod record_sla;
mod refresh;
pub mod report;
pub mod reprocess;
pub mod scan;
mod seal;
pub mod serve;
pub mod show;
pub mod sync;
pub mod tickets;
pub mod verify;

//! The work behind each command. A job reads a snapshot, and changes the lake in whole commits.

pub mod alerts;
pub mod findings;
pub mod fold_alerts;
pub mod import;
pub mod inventory;
mod refresh;
pub mod scan;
pub mod serve;
pub mod show;
pub mod sync;

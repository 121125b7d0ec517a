//! The work behind each command. A job reads a snapshot, and changes the lake in whole commits.

pub mod import;
mod refresh;
pub mod show;
pub mod sync;

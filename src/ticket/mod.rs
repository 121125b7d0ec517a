//! Tickets for alerts: what is recorded of them, what they say, and the trackers that hold them.

pub mod change;
pub mod config;
pub mod github;
pub mod jira;
pub mod links;
pub mod tables;
pub mod text;
pub mod tracker;

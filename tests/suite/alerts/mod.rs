//! Dependabot alerts: the lifecycle rules, importing observations, and the webhook receiver.

mod fold;
mod import;
pub mod log;
mod races;
mod receiver;
pub mod server;
mod windows;

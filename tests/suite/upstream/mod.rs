//! Clients and syncs, against loopback mocks.

mod dependabot;
mod fields;
mod github;
mod http;
pub mod mock;
mod rig;
pub mod services;
mod sync;

//! Clients and syncs, against loopback mocks.

mod fields;
mod github;
mod http;
pub mod mock;
pub mod services;
mod sync;

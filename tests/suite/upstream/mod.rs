//! Clients and syncs, against loopback mocks.

mod github;
mod http;
pub mod mock;

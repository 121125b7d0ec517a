//! Clients and syncs, against loopback mocks.

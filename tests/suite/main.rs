//! The one integration-test binary.

mod advisories;
mod corpus;
mod inventory;
mod support;
mod upstream;

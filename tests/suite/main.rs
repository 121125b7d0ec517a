//! The one integration-test binary.

mod advisories;
mod alerts;
mod catalog;
mod cluster;
mod corpus;
mod ending;
mod exposure;
mod fuzz;
mod import;
mod inventory;
mod lake;
mod library;
mod manual;
mod postgres;
mod reading;
mod report;
mod shell;
mod size;
mod support;
mod tickets;
mod upkeep;
mod upstream;

//! HTTP clients for the services that feed the lake. They fetch bytes and decide nothing.

pub mod catalog;
mod credential;
pub mod cvelist;
mod download;
mod error;
pub mod ghsa;
pub mod github;
mod github_app;
pub mod http;
pub mod name;
pub mod nvd;
pub mod osv;
mod payload;
mod reply;
pub mod repository;
mod request;
pub mod tables;

pub use credential::{Credential, secret_from_env};
pub use error::HttpError;
pub use payload::{Body, Payload};
pub use reply::{Fetched, Reply};
use request::known_url;
pub use request::{Request, url_under};

//! HTTP clients for the services that feed the lake. They fetch bytes and decide nothing.

mod credential;
mod error;
pub mod github;
mod github_app;
pub mod http;
mod reply;
mod request;

pub use credential::{Credential, secret_from_env};
pub use error::HttpError;
pub use reply::{Quota, Reply};
pub use request::{Request, url_under};

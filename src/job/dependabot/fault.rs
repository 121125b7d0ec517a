//! What an error means for the rest of a run.

use reqwest::StatusCode;

use crate::alert::OtherHost;
use crate::lake;
use crate::upstream::HttpError;

/// An alert that is kept as evidence, but does not parse.
#[derive(Debug, thiserror::Error)]
#[error("set aside (see parse_error): {0}")]
pub struct Unreadable(pub String);

/// Whether the next repository would fail in the same way.
pub fn is_fatal(error: &anyhow::Error) -> bool {
    match error.downcast_ref() {
        Some(HttpError::RateLimited { .. } | HttpError::Local { .. }) => true,
        Some(other) => other.status() == Some(StatusCode::UNAUTHORIZED),
        None => error.is::<lake::Error>() || error.is::<OtherHost>(),
    }
}

/// GitHub's answer without the address, which changes with a rename.
pub fn reason(error: &HttpError) -> String {
    match error {
        HttpError::Refused { status, message, .. } => format!("{}: {message}", status.as_u16()),
        other => other.to_string(),
    }
}

/// The error, if it says that this token may not read something that may well exist.
pub fn denial(error: &anyhow::Error) -> Option<&HttpError> {
    let statuses = [StatusCode::FORBIDDEN, StatusCode::NOT_FOUND].map(Some);
    error.downcast_ref::<HttpError>().filter(|error| statuses.contains(&error.status()))
}

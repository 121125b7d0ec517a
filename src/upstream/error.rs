//! Why a request gave no usable reply. The text is safe to log and to store: it holds no secret.

use std::time::Duration;

use reqwest::StatusCode;

/// `url` is always without its user name, password and query.
#[derive(Debug, thiserror::Error)]
pub enum HttpError {
    /// The service understood and said no. Asking again would not help.
    #[error("{url} answered {}: {message}", status.as_u16())]
    Refused { url: String, status: StatusCode, message: String },
    /// Every attempt met a fault that may pass.
    #[error("{url} failed after {attempts} attempt(s): {cause}")]
    Unavailable { url: String, attempts: usize, cause: String },
    #[error(
        "{url} is rate-limited for another {}, which is longer than `max_wait` in [http]; run again later",
        humantime::format_duration(*wait)
    )]
    RateLimited { url: String, wait: Duration },
    /// The request was not sent, or not sent again, because its time to send would have passed.
    #[error("{url} could not be asked in the time allowed, as it is rate-limited or slow; run again later")]
    Late { url: String },
    /// The reply is too large, redirects badly, or is not what this service should send.
    #[error("{url} gave an unusable reply: {cause}")]
    Unusable { url: String, cause: String },
    /// The fault is on this machine, such as a full disk.
    #[error("{url} could not be fetched: {cause}")]
    Local { url: String, cause: String },
}

impl HttpError {
    /// The status of a refusal.
    pub fn status(&self) -> Option<StatusCode> {
        match self {
            Self::Refused { status, .. } => Some(*status),
            _ => None,
        }
    }
}

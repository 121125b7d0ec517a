//! A secret that goes to one origin and nowhere else, logs included.

use std::fmt;

use anyhow::{Context, Result};
use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};
use url::{Origin, Url};

/// A header that proves who we are to the origin (scheme, host and port) it was made for.
#[derive(Clone)]
pub struct Credential {
    origin: Origin,
    name: HeaderName,
    value: HeaderValue,
}

impl Credential {
    pub fn new(service: &Url, name: HeaderName, value: &str) -> Result<Self> {
        let mut value =
            HeaderValue::from_str(value).context("the secret holds a character that no header can carry")?;
        value.set_sensitive(true);
        Ok(Self { origin: service.origin(), name, value })
    }

    pub fn bearer(service: &Url, token: &str) -> Result<Self> {
        Self::new(service, AUTHORIZATION, &format!("Bearer {token}"))
    }

    pub(super) fn header_for(&self, url: &Url) -> Option<(HeaderName, HeaderValue)> {
        (url.origin() == self.origin).then(|| (self.name.clone(), self.value.clone()))
    }

    /// Some services quote a rejected secret in their error, and errors are logged and stored.
    pub(super) fn scrub(&self, text: &str) -> String {
        match String::from_utf8_lossy(self.value.as_bytes()).split_whitespace().next_back() {
            Some(secret) => text.replace(secret, "[secret]"),
            None => text.to_owned(),
        }
    }
}

impl fmt::Debug for Credential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Credential for {}", self.origin.ascii_serialization())
    }
}

/// A secret from the environment. Schedulers set missing secrets to the empty string, and files
/// end in a line feed, so blanks are trimmed and an empty value is no value.
pub fn secret_from_env(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

//! A reply whose body was read to its end, and what its headers say.

use std::time::Duration;

use bytes::Bytes;
use chrono::{DateTime, TimeDelta};
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tempfile::TempPath;
use url::Url;

use super::{HttpError, Request};
use crate::text::printable;
use crate::time::Time;

const MESSAGE_CHARS: usize = 300;

#[derive(Debug)]
pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// Empty when the body went to `file`.
    pub body: Bytes,
    /// The body of a successful download. The file is removed when this is dropped.
    pub file: Option<TempPath>,
    /// Where the reply came from, after redirects.
    pub url: Url,
    /// When the request left, by our clock.
    pub requested_at: Time,
    /// When the last byte arrived, by our clock.
    pub fetched_at: Time,
    pub(super) request: Request,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok().map(str::trim)
    }

    pub fn etag(&self) -> Option<&str> {
        self.header("etag")
    }

    pub fn is_unchanged(&self) -> bool {
        self.status == StatusCode::NOT_MODIFIED
    }

    /// Turns anything but 2xx and 304 into an error that quotes the service.
    pub fn accepted(self) -> Result<Self, HttpError> {
        if self.status.is_success() || self.is_unchanged() { Ok(self) } else { Err(self.refusal()) }
    }

    pub fn refusal(&self) -> HttpError {
        HttpError::Refused { url: self.request.shown_url(), status: self.status, message: self.message() }
    }

    /// A refusal, followed by what the user should do about it.
    pub fn refusal_with(&self, advice: &str) -> HttpError {
        let message = format!("{} ({advice})", self.message());
        HttpError::Refused { url: self.request.shown_url(), status: self.status, message }
    }

    pub fn unusable(&self, cause: impl ToString) -> HttpError {
        HttpError::Unusable { url: self.request.shown_url(), cause: self.quotable(&cause.to_string()) }
    }

    /// The body of a 2xx reply; any other status is a refusal.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, HttpError> {
        if !self.status.is_success() {
            return Err(self.refusal());
        }
        serde_json::from_slice(&self.body).map_err(|error| self.unusable(error))
    }

    /// The service's reason for an error, as one short and printable line.
    pub fn message(&self) -> String {
        #[derive(Deserialize)]
        struct Explained {
            message: String,
            errors: Option<serde_json::Value>,
        }
        let text = match (self.header("message"), serde_json::from_slice(&self.body)) {
            (Some(message), _) => message.to_owned(),
            (None, Ok(Explained { message, errors: Some(errors) })) => format!("{message} {errors}"),
            (None, Ok(Explained { message, errors: None })) => message,
            (None, Err(_)) if self.body.trim_ascii().is_empty() => {
                self.status.canonical_reason().unwrap_or("no reason given").to_owned()
            }
            (None, Err(_)) => String::from_utf8_lossy(&self.body).into_owned(),
        };
        match self.header("x-accepted-github-permissions") {
            Some(needed) if text.starts_with("Resource not accessible") => {
                self.quotable(&format!("{text} (the token needs {needed})"))
            }
            _ => self.quotable(&text),
        }
    }

    pub(super) fn quotable(&self, text: &str) -> String {
        let text = self.request.credential.as_ref().map_or_else(|| text.to_owned(), |c| c.scrub(text));
        let line = itertools::join(text.split_whitespace(), " ");
        printable(&line).chars().take(MESSAGE_CHARS).collect()
    }

    /// The target of `Link: <...>; rel="next"`.
    pub fn next_page(&self) -> Result<Option<Url>, HttpError> {
        let headers =
            self.headers.get_all("link").iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
        // Targets can hold commas, so links are told apart by their brackets.
        let links = itertools::join(headers, ",");
        let next = links.split('<').filter_map(|link| link.split_once('>')).find(|(_, parameters)| {
            let mut words = parameters.split([';', ',', '=', '"', ' ']);
            words.any(|word| word.eq_ignore_ascii_case("next"))
        });
        next.map(|(target, _)| self.url.join(target))
            .transpose()
            .map_err(|error| self.unusable(format!("its link to the next page is broken: {error}")))
    }

    /// The time by the service's clock, which is the one that its stamps and limits go by.
    pub fn date(&self) -> Time {
        self.time_header("date").unwrap_or(self.fetched_at)
    }

    pub fn last_modified(&self) -> Option<Time> {
        self.time_header("last-modified")
    }

    /// By our clock, a moment at which a live API had not yet produced this body. A cache adds its age.
    pub fn produced_at(&self) -> Time {
        let age = self.header("age").and_then(|age| age.parse::<u32>().ok()).unwrap_or(0);
        self.requested_at - TimeDelta::seconds(age.into())
    }

    /// `Retry-After`, in seconds or as a date. Zero says nothing, and counts as absent.
    pub fn retry_after(&self) -> Option<Duration> {
        let wait = match self.header("retry-after")?.parse() {
            Ok(seconds) => Duration::from_secs(seconds),
            Err(_) => (self.time_header("retry-after")? - self.date()).to_std().ok()?,
        };
        (!wait.is_zero()).then_some(wait)
    }

    /// How many more requests the service's rate limit allows.
    pub fn quota(&self) -> Option<i64> {
        self.header("x-ratelimit-remaining")?.parse().ok()
    }

    fn time_header(&self, name: &str) -> Option<Time> {
        Some(DateTime::parse_from_rfc2822(self.header(name)?).ok()?.to_utc())
    }
}

/// The outcome of asking for a stored object unless it still has a known ETag.
#[derive(Debug)]
pub enum Fetched<T> {
    /// The object, and its ETag.
    Changed(T, Option<String>),
    Unchanged,
    Absent,
}

impl<T> Fetched<T> {
    /// The outcome of a reply that brings no object, or `None` if it brings one.
    pub(super) fn without_body(reply: &Reply) -> Result<Option<Self>, HttpError> {
        match reply.status {
            StatusCode::NOT_MODIFIED => Ok(Some(Self::Unchanged)),
            StatusCode::NOT_FOUND => Ok(Some(Self::Absent)),
            status if status.is_success() => Ok(None),
            _ => Err(reply.refusal()),
        }
    }
}

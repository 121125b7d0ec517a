//! A request that can be sent again.

use std::time::Duration;

use bytes::Bytes;
use reqwest::Method;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, IF_NONE_MATCH};
use url::Url;

use super::Credential;
use crate::time::{self, Time};

#[derive(Clone, Debug)]
pub struct Request {
    pub(super) method: Method,
    pub(super) url: Url,
    pub(super) headers: HeaderMap,
    pub(super) body: Option<Bytes>,
    pub(super) credential: Option<Credential>,
    until: Option<Time>,
}

impl Request {
    pub fn new(method: Method, url: Url) -> Self {
        Self { method, url, headers: HeaderMap::new(), body: None, credential: None, until: None }
    }

    pub fn get(url: Url) -> Self {
        Self::new(Method::GET, url)
    }

    /// Adds an encoded query parameter.
    pub fn query(mut self, name: &str, value: impl ToString) -> Self {
        self.url.query_pairs_mut().append_pair(name, &value.to_string());
        self
    }

    /// Sets a header that is no secret. `name` is in lower case.
    pub fn header(mut self, name: &'static str, value: &'static str) -> Self {
        self.headers.insert(HeaderName::from_static(name), HeaderValue::from_static(value));
        self
    }

    pub fn json(mut self, body: &serde_json::Value) -> Self {
        self.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        self.body = Some(body.to_string().into());
        self
    }

    /// Asks for 304 if the resource still has this tag.
    pub fn etag(mut self, etag: Option<&str>) -> Self {
        if let Some(etag) = etag.and_then(|etag| HeaderValue::from_str(etag).ok()) {
            self.headers.insert(IF_NONE_MATCH, etag);
        }
        self
    }

    pub fn credential(mut self, credential: Option<Credential>) -> Self {
        self.credential = credential;
        self
    }

    /// No attempt leaves after this time. It goes by the wall clock, which runs on while a machine sleeps.
    pub fn until(mut self, time: Time) -> Self {
        self.until = Some(time);
        self
    }

    pub(super) fn is_late_after(&self, wait: Duration) -> bool {
        self.until.is_some_and(|until| (until - time::now()).to_std().ok().is_none_or(|left| left < wait))
    }

    pub fn url(&self) -> &Url {
        &self.url
    }

    /// The address without the parts that can hold a secret.
    pub fn shown_url(&self) -> String {
        shown(&self.url)
    }

    pub(super) fn is_write(&self) -> bool {
        !self.method.is_safe()
    }
}

pub(super) fn shown(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

/// A default address, written in this crate.
pub(super) fn known_url(text: &'static str) -> Url {
    Url::parse(text).expect("a valid URL")
}

/// `base` with more path segments. Each is encoded, so a name from upstream stays one segment.
pub fn url_under<S: AsRef<str>>(base: &Url, segments: impl IntoIterator<Item = S>) -> Url {
    let mut url = base.clone();
    // A URL that takes no path is not HTTP, and is refused when it is sent.
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}

//! One attempt at a request: its redirects, and its body to the end.

use std::io::Write;
use std::sync::PoisonError;
use std::sync::atomic::Ordering;

use reqwest::header::{IF_NONE_MATCH, LOCATION};
use reqwest::{Response, StatusCode};
use tracing::debug;

use super::{Http, Mode};
use crate::time;
use crate::upstream::{HttpError, Reply, Request};

const MAX_REDIRECTS: usize = 10;
/// Well above the largest page of any API that is read into memory.
const MEMORY_LIMIT: u64 = 256 << 20;
/// Stops a body that never ends. The largest real download is a few gigabytes.
const DOWNLOAD_LIMIT: u64 = 64 << 30;

pub(super) enum Fault {
    /// No connection was made, so the service has not acted.
    Unsent(String),
    /// The service may have acted.
    Broken(String),
    Final(HttpError),
}

impl From<reqwest::Error> for Fault {
    fn from(error: reqwest::Error) -> Self {
        let is_unsent = error.is_connect() || error.is_builder();
        let cause = format!("{:#}", anyhow::Error::new(error.without_url()));
        if is_unsent { Self::Unsent(cause) } else { Self::Broken(cause) }
    }
}

impl Http {
    pub(super) async fn attempt(&self, request: &Request, mode: Mode) -> Result<Reply, Fault> {
        let requested_at = time::now();
        let mut response = self.follow_redirects(request).await?;
        // A caller would take it for an unchanged page, and pass what it has never read.
        if response.status() == StatusCode::NOT_MODIFIED && !request.headers.contains_key(IF_NONE_MATCH) {
            return Err(Fault::Broken("status 304, though no ETag was sent".into()));
        }
        let local = |error: std::io::Error| {
            let cause = format!("cannot write to {} (TMPDIR): {error}", std::env::temp_dir().display());
            Fault::Final(HttpError::Local { url: request.shown_url(), cause })
        };
        let mut file = (mode == Mode::File && response.status().is_success())
            .then(tempfile::NamedTempFile::new)
            .transpose()
            .map_err(local)?;
        let limit = if file.is_some() { DOWNLOAD_LIMIT } else { MEMORY_LIMIT };
        let (mut body, mut size) = (Vec::new(), 0);
        while let Some(chunk) = response.chunk().await? {
            size += chunk.len() as u64;
            if size > limit {
                return Err(unusable(request, format!("it is larger than the limit of {limit} bytes")));
            }
            self.counts.bytes.fetch_add(chunk.len() as u64, Ordering::Relaxed);
            match &mut file {
                Some(file) => file.write_all(&chunk).map_err(local)?,
                None => body.extend_from_slice(&chunk),
            }
        }
        let reply = Reply {
            status: response.status(),
            headers: std::mem::take(response.headers_mut()),
            body: body.into(),
            file: file.map(tempfile::NamedTempFile::into_temp_path),
            url: response.url().clone(),
            requested_at,
            fetched_at: time::now(),
            request: request.clone(),
        };
        if let Some(quota) = reply.quota() {
            *self.counts.quota.lock().unwrap_or_else(PoisonError::into_inner) = Some(quota);
        }
        debug!(method = %request.method, url = %request.shown_url(), status = reply.status.as_u16(), size);
        Ok(reply)
    }

    async fn follow_redirects(&self, request: &Request) -> Result<Response, Fault> {
        let mut url = request.url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let mut outgoing =
                self.client.request(request.method.clone(), url.clone()).headers(request.headers.clone());
            if let Some((name, value)) = request.credential.as_ref().and_then(|c| c.header_for(&url)) {
                outgoing = outgoing.header(name, value);
            }
            if let Some(body) = &request.body {
                outgoing = outgoing.body(body.clone());
            }
            self.counts.requests.fetch_add(1, Ordering::Relaxed);
            let response = outgoing.send().await?;
            // After a write, 303 means that it was carried out.
            let is_moved = match response.status().as_u16() {
                301 | 302 | 307 | 308 => true,
                303 => !request.is_write(),
                _ => false,
            };
            if !is_moved {
                return Ok(response);
            }
            let target = response.headers().get(LOCATION).and_then(|to| url.join(to.to_str().ok()?).ok());
            url = match target {
                None => return Err(unusable(request, "it redirects to no valid address")),
                Some(to) if url.scheme() == "https" && to.scheme() != "https" => {
                    return Err(unusable(request, "it redirects from HTTPS to an unencrypted address"));
                }
                Some(to) if request.is_write() && to.origin() != url.origin() => {
                    return Err(unusable(request, "it redirects a write to another host"));
                }
                Some(to) => to,
            };
        }
        Err(unusable(request, format!("it redirects more than {MAX_REDIRECTS} times")))
    }
}

fn unusable(request: &Request, cause: impl Into<String>) -> Fault {
    Fault::Final(HttpError::Unusable { url: request.shown_url(), cause: cause.into() })
}

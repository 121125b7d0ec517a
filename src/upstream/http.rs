//! The one HTTP layer. A reply is handed on only when its body is whole; faults that may pass are
//! retried a bounded number of times; a credential goes only to its own origin.
//!
//! Proxies come from `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`, and certificates from the system
//! or `SSL_CERT_FILE`.

use std::io::Write;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Context;
use backon::{BackoffBuilder, ExponentialBuilder};
use chrono::{SubsecRound, Utc};
use reqwest::header::LOCATION;
use reqwest::{Response, StatusCode};
use serde::Deserialize;
use tokio::time::Instant;
use tracing::{debug, warn};

use super::{HttpError, Quota, Reply, Request};

const DOWNLOAD_PREFIX: &str = "vulnlake-download-";
const MAX_REDIRECTS: usize = 10;
/// Stops a body that never ends. The largest real download is a few gigabytes.
const DOWNLOAD_LIMIT: u64 = 64 << 30;

/// The `[http]` section of the config.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HttpConfig {
    #[serde(with = "humantime_serde")]
    pub connect_timeout: Duration,
    /// The longest silence from a server. NVD can take two minutes to start a page.
    #[serde(with = "humantime_serde")]
    pub timeout: Duration,
    /// The longest that one attempt may take, body included.
    #[serde(with = "humantime_serde")]
    pub deadline: Duration,
    /// Attempts for each request, the first included.
    pub attempts: usize,
    /// The first pause after a fault. It doubles each time, with jitter.
    #[serde(with = "humantime_serde")]
    pub retry_delay: Duration,
    /// Replaces a service's own pause after a throttling reply that names no time.
    #[serde(with = "humantime_serde")]
    pub throttle_delay: Option<Duration>,
    /// The longest rate limit to wait out. A longer one fails the request.
    #[serde(with = "humantime_serde")]
    pub max_wait: Duration,
    /// Whether to keep the pauses between requests that services ask for.
    pub pacing: bool,
}

impl Default for HttpConfig {
    fn default() -> Self {
        Self {
            connect_timeout: Duration::from_secs(15),
            timeout: Duration::from_secs(150),
            deadline: Duration::from_secs(2 * 3600),
            attempts: 4,
            retry_delay: Duration::from_secs(1),
            throttle_delay: None,
            max_wait: Duration::from_secs(65 * 60),
            pacing: true,
        }
    }
}

/// How one service wants to be treated.
#[derive(Clone, Copy, Debug)]
pub struct Manners {
    /// The least time from any request to the next.
    pub interval: Duration,
    /// The least time from a write to the next request.
    pub write_interval: Duration,
    /// Recognises the service's throttling replies. A throttled request was not carried out.
    pub throttle: fn(&Reply) -> Option<Throttle>,
}

impl Default for Manners {
    fn default() -> Self {
        Self {
            interval: Duration::ZERO,
            write_interval: Duration::ZERO,
            throttle: |reply| (reply.status == StatusCode::TOO_MANY_REQUESTS).then_some(Throttle::Backoff),
        }
    }
}

/// How long to hold off when the reply has no `Retry-After`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Throttle {
    /// As after any fault.
    Backoff,
    /// The service named this time.
    Named(Duration),
    /// The service's customary pause.
    Fixed(Duration),
    /// A customary pause that doubles with each refusal.
    Doubling(Duration),
}

/// What became of a request that must not be carried out twice.
#[must_use]
#[derive(Debug)]
pub enum Once {
    Answered(Box<Reply>),
    /// The service may or may not have acted. Look before sending it again.
    Unclear(HttpError),
}

/// A client for one service. Clones share its pacing, quota and counts.
#[derive(Clone, Debug)]
pub struct Http {
    client: reqwest::Client,
    config: HttpConfig,
    manners: Manners,
    limits: Arc<Limits>,
    counts: Arc<Counts>,
}

#[derive(Debug, Default)]
struct Limits {
    not_before: Mutex<Option<Instant>>,
    quota: Mutex<Option<Quota>>,
}

#[derive(Debug, Default)]
struct Counts {
    requests: AtomicU64,
    bytes: AtomicU64,
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Memory,
    File,
    Once,
}

enum Fault {
    /// No connection was made, so the service has not acted.
    Unsent(String),
    /// The service may have acted.
    Broken(String),
    Final(HttpError),
}

enum Failure {
    Certain(HttpError),
    Unclear(HttpError),
}

impl From<Failure> for HttpError {
    fn from(failure: Failure) -> Self {
        let (Failure::Certain(error) | Failure::Unclear(error)) = failure;
        error
    }
}

impl From<reqwest::Error> for Fault {
    fn from(error: reqwest::Error) -> Self {
        let is_unsent = error.is_connect() || error.is_builder();
        let cause = format!("{:#}", anyhow::Error::new(error.without_url()));
        if is_unsent { Self::Unsent(cause) } else { Self::Broken(cause) }
    }
}

impl Http {
    pub fn new(config: &HttpConfig) -> anyhow::Result<Self> {
        let client = reqwest::Client::builder()
            .user_agent(concat!("vulnlake/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(config.connect_timeout)
            .read_timeout(config.timeout)
            .timeout(config.deadline)
            // reqwest would turn a redirected POST into a GET, and knows no secret header but `Authorization`.
            .redirect(reqwest::redirect::Policy::none())
            .build()
            .context("cannot set up HTTP; check the proxy variables and the system's certificates")?;
        Ok(Self {
            client,
            config: config.clone(),
            manners: Manners::default(),
            limits: Arc::default(),
            counts: Arc::default(),
        })
    }

    /// A client on the same connections, with its own pacing and quota. Its requests count in this one's.
    pub fn for_service(&self, manners: Manners) -> Self {
        Self { manners, limits: Arc::default(), ..self.clone() }
    }

    /// A client on the same connections that counts its own requests.
    pub fn counted_apart(&self) -> Self {
        Self { counts: Arc::default(), ..self.clone() }
    }

    /// Sends a request that is safe to repeat. Every lasting answer is `Ok`, 404 and 403 too.
    pub async fn send(&self, request: Request) -> Result<Reply, HttpError> {
        Ok(self.exchange(&request, Mode::Memory, async |reply| Ok(reply)).await?)
    }

    /// As `send`, and asks again while `read` finds the reply `Unusable`: a body can be cut short
    /// under a status of 200. Any other error from `read` is final.
    pub async fn send_and_read<T>(
        &self,
        request: Request,
        read: impl Fn(Reply) -> Result<T, HttpError>,
    ) -> Result<T, HttpError> {
        Ok(self.exchange(&request, Mode::Memory, |reply| std::future::ready(read(reply))).await?)
    }

    /// As `send_and_read`, with a successful body in the temporary file `Reply::file`.
    pub async fn download<T, F: Future<Output = Result<T, HttpError>>>(
        &self,
        request: Request,
        read: impl Fn(Reply) -> F,
    ) -> Result<T, HttpError> {
        Ok(self.exchange(&request, Mode::File, read).await?)
    }

    /// Sends a request that is not safe to repeat, such as creating a ticket. It goes out again only
    /// when the service cannot have acted. After `Err` it certainly has not.
    pub async fn send_once(&self, request: Request) -> Result<Once, HttpError> {
        match self.exchange(&request, Mode::Once, async |reply| Ok(reply)).await {
            Ok(reply) => Ok(Once::Answered(Box::new(reply))),
            Err(Failure::Unclear(error)) => Ok(Once::Unclear(error)),
            Err(Failure::Certain(error)) => Err(error),
        }
    }

    pub fn quota(&self) -> Option<Quota> {
        *locked(&self.limits.quota)
    }

    /// Requests sent so far, retries and redirects included.
    pub fn requests(&self) -> u64 {
        self.counts.requests.load(Ordering::Relaxed)
    }

    /// Bytes of body received so far.
    pub fn bytes_received(&self) -> u64 {
        self.counts.bytes.load(Ordering::Relaxed)
    }

    async fn exchange<T, F: Future<Output = Result<T, HttpError>>>(
        &self,
        request: &Request,
        mode: Mode,
        read: impl Fn(Reply) -> F,
    ) -> Result<T, Failure> {
        let url = request.shown_url();
        let mut backoff = ExponentialBuilder::new()
            .with_min_delay(self.config.retry_delay)
            .with_jitter()
            .without_max_times()
            .build();
        let mut attempts = 0;
        loop {
            self.take_turn(request).await;
            if request.is_late_after(Duration::ZERO) {
                return Err(Failure::Certain(HttpError::Late { url }));
            }
            attempts += 1;
            let mut wait = backoff.next().unwrap_or(self.config.retry_delay);
            let mut is_throttled = false;
            let fault = match self.attempt(request, mode).await {
                Err(fault) => fault,
                Ok(reply) => {
                    let answer = || format!("status {}: {}", reply.status.as_u16(), reply.message());
                    if let Some(throttle) = (self.manners.throttle)(&reply) {
                        is_throttled = true;
                        wait = reply.retry_after().or(self.pause(throttle, attempts)).unwrap_or(wait);
                        Fault::Unsent(answer())
                    } else if reply.status.is_server_error() || reply.status == StatusCode::REQUEST_TIMEOUT {
                        wait = reply.retry_after().unwrap_or(wait);
                        Fault::Broken(answer())
                    } else {
                        match read(reply).await {
                            Ok(value) => return Ok(value),
                            Err(HttpError::Unusable { cause, .. }) => Fault::Broken(cause),
                            Err(error) => return Err(Failure::Certain(error)),
                        }
                    }
                }
            };
            let cause = match fault {
                Fault::Final(error) if mode == Mode::Once => return Err(Failure::Unclear(error)),
                Fault::Final(error) => return Err(Failure::Certain(error)),
                Fault::Broken(cause) if mode == Mode::Once => {
                    return Err(Failure::Unclear(HttpError::Unavailable { url, attempts, cause }));
                }
                Fault::Unsent(cause) | Fault::Broken(cause) => cause,
            };
            if wait > self.config.max_wait {
                return Err(Failure::Certain(HttpError::RateLimited { url, wait }));
            }
            if attempts >= self.config.attempts {
                return Err(Failure::Certain(HttpError::Unavailable { url, attempts, cause }));
            }
            if request.is_late_after(wait) {
                return Err(Failure::Certain(HttpError::Late { url }));
            }
            if is_throttled {
                // The limit is the service's, so requests that run beside this one hold off too.
                let mut not_before = locked(&self.limits.not_before);
                *not_before = (*not_before).max(Some(Instant::now() + wait));
            }
            if wait >= Duration::from_secs(5) {
                warn!(%url, %cause, "waiting {} s to try again", wait.as_secs());
            } else {
                debug!(%url, %cause, ?wait, "trying again");
            }
            tokio::time::sleep(wait).await;
        }
    }

    fn pause(&self, throttle: Throttle, attempts: usize) -> Option<Duration> {
        let customary = |pause| self.config.throttle_delay.unwrap_or(pause);
        match throttle {
            Throttle::Backoff => None,
            Throttle::Named(pause) => Some(pause),
            Throttle::Fixed(pause) => Some(customary(pause)),
            Throttle::Doubling(pause) => Some(customary(pause).saturating_mul(1 << (attempts - 1).min(16))),
        }
    }

    async fn take_turn(&self, request: &Request) {
        let Manners { interval, write_interval, .. } = self.manners;
        let gap = match (self.config.pacing, request.is_write()) {
            (false, _) => Duration::ZERO,
            (true, false) => interval,
            (true, true) => interval.max(write_interval),
        };
        let now = Instant::now();
        let turn = {
            let mut not_before = locked(&self.limits.not_before);
            let turn = not_before.map_or(now, |time| time.max(now));
            *not_before = Some(turn + gap);
            turn
        };
        if turn > now {
            tokio::time::sleep_until(turn).await;
        }
    }

    async fn attempt(&self, request: &Request, mode: Mode) -> Result<Reply, Fault> {
        let requested_at = Utc::now().trunc_subsecs(6);
        let mut response = self.follow_redirects(request).await?;
        let local = |error: std::io::Error| {
            let cause = format!("cannot write to {} (TMPDIR): {error}", std::env::temp_dir().display());
            Fault::Final(HttpError::Local { url: request.shown_url(), cause })
        };
        let mut file = (mode == Mode::File && response.status().is_success())
            .then(temporary_file)
            .transpose()
            .map_err(local)?;
        let limit = if file.is_some() { DOWNLOAD_LIMIT } else { request.body_limit };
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
            fetched_at: Utc::now().trunc_subsecs(6),
            request: request.clone(),
        };
        if let Some(quota) = reply.quota() {
            *locked(&self.limits.quota) = Some(quota);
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

pub(super) fn temporary_file() -> std::io::Result<tempfile::NamedTempFile> {
    tempfile::NamedTempFile::with_prefix(DOWNLOAD_PREFIX)
}

/// Removes the downloads that killed runs have left, which can be gigabytes. No run keeps one for a day.
pub fn remove_abandoned_downloads() {
    for entry in std::fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten() {
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        if entry.file_name().to_string_lossy().starts_with(DOWNLOAD_PREFIX)
            && age() > Some(Duration::from_hours(24))
        {
            std::fs::remove_file(entry.path()).ok();
        }
    }
}

fn unusable(request: &Request, cause: impl Into<String>) -> Fault {
    Fault::Final(HttpError::Unusable { url: request.shown_url(), cause: cause.into() })
}

/// These locks guard plain values, which a panic elsewhere cannot leave half written.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

//! The one HTTP layer. A reply is handed on only when its body is whole; faults that may pass are
//! retried a bounded number of times; a credential goes only to its own origin.
//!
//! Proxies come from `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`, and certificates from the system
//! or `SSL_CERT_FILE`.

mod attempt;
mod config;
mod pace;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::Context;
use backon::{BackoffBuilder, ExponentialBuilder};
use reqwest::StatusCode;
use serde::de::IgnoredAny;
use tracing::{debug, warn};

use self::attempt::Fault;
pub use self::config::HttpConfig;
use self::pace::Gate;
pub use self::pace::{Manners, Throttle};
use super::{HttpError, Reply, Request};

/// What became of a request that must not be carried out twice.
#[must_use]
#[derive(Debug)]
pub enum Once {
    Answered(Box<Reply>),
    /// The service may or may not have acted. Look before sending it again.
    Unclear(HttpError),
}

/// A client for one service. Clones share its pacing and counts.
#[derive(Clone, Debug)]
pub struct Http {
    client: reqwest::Client,
    config: HttpConfig,
    manners: Manners,
    gate: Arc<Gate>,
    counts: Arc<Counts>,
}

#[derive(Debug, Default)]
struct Counts {
    requests: AtomicU64,
    bytes: AtomicU64,
    quota: Mutex<Option<i64>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Memory,
    File,
    Once,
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
            gate: Arc::default(),
            counts: Arc::default(),
        })
    }

    /// A client on the same connections, with its own pacing. Its requests count in this one's.
    pub fn for_service(&self, manners: Manners) -> Self {
        Self { manners, gate: Arc::default(), ..self.clone() }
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

    /// As `send`, and asks again while a 200 is not whole JSON. A write may be answered with no body.
    pub async fn send_for_json(&self, request: Request) -> Result<Reply, HttpError> {
        let whole = |reply: Reply| {
            if reply.status == StatusCode::OK && !(reply.request.is_write() && reply.body.is_empty()) {
                reply.json::<IgnoredAny>()?;
            }
            Ok(reply)
        };
        self.send_and_read(request, whole).await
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

    /// How many more requests the last reply that had a rate limit allowed.
    pub fn quota(&self) -> Option<i64> {
        *self.counts.quota.lock().unwrap_or_else(PoisonError::into_inner)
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
        let Manners { interval, write_interval, throttle } = self.manners;
        let gap = match (self.config.pacing, request.is_write()) {
            (false, _) => Duration::ZERO,
            (true, false) => interval,
            (true, true) => interval.max(write_interval),
        };
        let mut attempts = 0;
        loop {
            self.gate.pass(gap).await;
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
                    if let Some(throttle) = throttle(&reply) {
                        is_throttled = true;
                        let pause = throttle.pause(self.config.throttle_delay, attempts);
                        wait = reply.retry_after().or(pause).unwrap_or(wait);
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
                self.gate.close_for(wait);
            }
            if wait >= Duration::from_secs(5) {
                warn!(%url, %cause, "waiting {} s to try again", wait.as_secs());
            } else {
                debug!(%url, %cause, ?wait, "trying again");
            }
            tokio::time::sleep(wait).await;
        }
    }
}

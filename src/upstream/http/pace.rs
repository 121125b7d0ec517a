//! When a service may be asked next.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use reqwest::StatusCode;
use tokio::time::Instant;

use crate::upstream::Reply;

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

impl Throttle {
    /// `instead` replaces a customary pause.
    pub(super) fn pause(self, instead: Option<Duration>, attempts: usize) -> Option<Duration> {
        match self {
            Self::Backoff => None,
            Self::Named(pause) => Some(pause),
            Self::Fixed(pause) => Some(instead.unwrap_or(pause)),
            Self::Doubling(pause) => {
                Some(instead.unwrap_or(pause).saturating_mul(1 << (attempts - 1).min(16)))
            }
        }
    }
}

/// The time before which no request to one service leaves.
#[derive(Debug, Default)]
pub(super) struct Gate(Mutex<Option<Instant>>);

impl Gate {
    /// Waits for this request's turn, and puts the next one `gap` later.
    pub async fn pass(&self, gap: Duration) {
        let now = Instant::now();
        let turn = {
            let mut not_before = self.not_before();
            let turn = not_before.map_or(now, |time| time.max(now));
            *not_before = Some(turn + gap);
            turn
        };
        if turn > now {
            tokio::time::sleep_until(turn).await;
        }
    }

    pub fn close_for(&self, wait: Duration) {
        let mut not_before = self.not_before();
        *not_before = (*not_before).max(Some(Instant::now() + wait));
    }

    fn not_before(&self) -> MutexGuard<'_, Option<Instant>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

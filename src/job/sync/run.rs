//! One source's side of a sync: what the lake knew at the start, and the way to hand things in.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use anyhow::Result;
use foldhash::HashSet;
use indicatif::ProgressBar;
use itertools::Itertools;
use serde::Serialize;
use serde::de::DeserializeOwned;
use uuid::Uuid;

use super::attempt::{Attempt, Ending, Kind};
use super::outbox::{Delivery, End, Note, Outbox};
use super::plan::{Span, Window};
use super::state::{Held, State};
use crate::lake::Lake;
use crate::query::Session;
use crate::time::{self, Time};
use crate::upstream::Payload;
use crate::upstream::http::Http;
use crate::upstream::tables::Finding;

/// A source waits for a commit once it has this much in memory.
const PENDING_BYTES: usize = 64 << 20;

/// The ids that a source listed during an audit, and the time up to which that listing is complete.
#[derive(Debug, Default)]
pub struct Listing {
    pub ids: HashSet<String>,
    pub through: Option<Time>,
}

/// One of the lines of work that run side by side. Its runs follow one another.
pub struct Track<'a> {
    pub lake: &'a Lake,
    pub outbox: Outbox,
    pub progress: &'a ProgressBar,
    /// Counts this track's requests alone.
    pub http: Http,
}

pub struct Run<'a> {
    pub source: &'static str,
    pub parts: Vec<String>,
    /// The end of this run's last window.
    pub now: Time,
    /// Whether to read everything again, trusting no note.
    pub is_audit: bool,
    track: &'a Track<'a>,
    state: Arc<State>,
    pending_bytes: AtomicUsize,
    has_failed: AtomicBool,
    listing: Mutex<Listing>,
}

impl<'a> Run<'a> {
    pub fn new(
        source: &'static str,
        parts: Vec<String>,
        track: &'a Track,
        state: Arc<State>,
        is_audit: bool,
    ) -> Self {
        let (now, (pending_bytes, has_failed, listing)) = (time::now(), Default::default());
        Self { source, parts, now, is_audit, track, state, pending_bytes, has_failed, listing }
    }

    pub fn progress(&self) -> &ProgressBar {
        self.track.progress
    }

    pub fn covered(&self, part: &str) -> Vec<Span> {
        self.state.covered(self.source, part)
    }

    /// The time up to which everything has been fetched. `None` until a first load has finished.
    pub fn reached(&self, part: &str) -> Option<Time> {
        self.covered(part).into_iter().find(|span| span.from.is_none()).map(|span| span.to)
    }

    /// The windows to ask for again because a record in them does not parse, each with its attempts.
    pub fn held_windows(&self, part: &str) -> BTreeMap<Window, Vec<String>> {
        let window = |held: &Held| {
            let window = Window { start: held.window_start?, new_from: held.held_at?, end: held.window_end? };
            Some((window, held.attempt_id.clone()))
        };
        self.state.held(self.source, part).filter_map(window).unique().into_group_map().into_iter().collect()
    }

    /// The attempts whose bad records hold a part's watermark.
    pub fn held_attempts(&self, part: &str) -> Vec<String> {
        self.state.held(self.source, part).map(|held| &held.attempt_id).unique().cloned().collect()
    }

    /// What an earlier run noted under `key`. An audit has no memory.
    pub fn recall<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_json::from_str(self.state.notes.get(&self.note_key(key)).filter(|_| !self.is_audit)?).ok()
    }

    /// Whether the time noted under `key` is `interval` ago or more, or none is.
    pub fn is_due(&self, key: &str, interval: Duration) -> bool {
        self.recall::<Time>(key).is_none_or(|at| at <= self.now - interval)
    }

    pub fn note(&self, key: &str, value: impl Serialize) -> Note {
        // A value that cannot be written is recalled as absent, which only costs a request.
        Note { key: self.note_key(key), json: serde_json::to_string(&value).unwrap_or_default() }
    }

    fn note_key(&self, key: &str) -> String {
        format!("sync/{}/{key}", self.source)
    }

    /// An attempt that is bounded by no date of its own. In an audit, a load reads everything again.
    pub fn attempt(&self, part: &str, kind: Kind) -> Arc<Attempt> {
        let mut attempt = self.new_attempt(part, kind);
        if kind == Kind::Load && self.is_audit {
            (attempt.kind, attempt.replaces) = (Kind::Audit, self.held_attempts(part));
        }
        Arc::new(attempt)
    }

    /// An attempt that fetches all that the lake lacks of a part, and so meets every bad record again.
    pub fn comparison(&self, part: &str) -> Arc<Attempt> {
        Arc::new(Attempt { replaces: self.held_attempts(part), ..self.new_attempt(part, Kind::Changes) })
    }

    pub fn window_attempt(&self, part: &str, window: Window, replaces: Vec<String>) -> Arc<Attempt> {
        Arc::new(Attempt {
            window_start: Some(window.start),
            window_end: window.end,
            held_at: Some(window.new_from),
            replaces,
            ..self.new_attempt(part, Kind::Window)
        })
    }

    fn new_attempt(&self, part: &str, kind: Kind) -> Attempt {
        let watermark =
            self.state.held(self.source, part).map(|held| held.held_at).fold(self.reached(part), Option::min);
        Attempt {
            id: Uuid::new_v4().simple().to_string(),
            source: self.source,
            part: part.into(),
            kind,
            window_start: watermark.filter(|_| kind == Kind::Changes),
            window_end: self.now,
            held_at: watermark,
            replaces: Vec::new(),
            started_at: time::now(),
            import_error: OnceLock::new(),
        }
    }

    /// Hands in something fetched. It is stored by the next commit, whatever becomes of its attempt.
    pub async fn deliver(&self, attempt: &Arc<Attempt>, payload: Payload, notes: Vec<Note>) {
        let bytes = payload.bytes_in_memory();
        self.send(bytes, Delivery { payload: Some(payload), notes, ..Delivery::of(attempt) }).await;
    }

    pub async fn send(&self, bytes: usize, delivery: Delivery) {
        self.track.outbox.send(delivery);
        if self.pending_bytes.fetch_add(bytes, Ordering::Relaxed) + bytes > PENDING_BYTES {
            self.flush().await;
        }
    }

    pub fn end(&self, attempt: &Arc<Attempt>, ending: Ending, notes: Vec<Note>) {
        self.has_failed.fetch_or(matches!(ending, Ending::Failed(_)), Ordering::Relaxed);
        let end = End {
            ending,
            parts: self.parts.clone(),
            run_started_at: self.now,
            finished_at: time::now(),
            quota_remaining: self.track.http.quota(),
        };
        self.track.outbox.send(Delivery { end: Some(end), notes, ..Delivery::of(attempt) });
    }

    /// Ends an attempt by its result, and passes on an error that the caller may want to stop at.
    pub fn conclude(&self, attempt: &Arc<Attempt>, result: Result<(Ending, Vec<Note>)>) -> Result<()> {
        match result {
            Ok((ending, notes)) => self.end(attempt, ending, notes),
            Err(error) => {
                self.end(attempt, Ending::from(&error), Vec::new());
                return Err(error);
            }
        }
        Ok(())
    }

    pub fn report(&self, findings: Vec<Finding>) {
        self.track.outbox.send_findings(findings);
    }

    /// Waits until everything handed in is committed.
    pub async fn flush(&self) {
        self.track.outbox.flush().await;
        self.pending_bytes.store(0, Ordering::Relaxed);
    }

    /// The lake as it is now.
    pub async fn session(&self) -> Result<Session> {
        Session::new(self.track.lake, self.track.lake.head().await?)
    }

    /// Shows what the source is doing, and how many steps that takes.
    pub fn step(&self, what: impl Into<String>, steps: usize) {
        self.progress().set_message(what.into());
        self.progress().set_position(0);
        self.progress().set_length(steps as u64);
    }

    /// Tells an audit that the source lists these ids.
    pub fn list<S: Into<String>>(&self, ids: impl IntoIterator<Item = S>) {
        if self.is_audit {
            self.listing().ids.extend(ids.into_iter().map(Into::into));
        }
    }

    /// Tells an audit that what the source listed is only as new as `time`.
    pub fn listed_through(&self, time: Time) {
        self.listing().through = Some(time);
    }

    fn listing(&self) -> std::sync::MutexGuard<'_, Listing> {
        self.listing.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// What the source listed, unless a failure leaves that incomplete.
    pub fn take_listing(&self) -> Option<Listing> {
        (!self.has_failed.load(Ordering::Relaxed)).then(|| std::mem::take(&mut *self.listing()))
    }
}

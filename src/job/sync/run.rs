//! One source's side of a sync: what the lake knew at the start, and the way to hand things in.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use anyhow::Result;
use foldhash::HashSet;
use indicatif::ProgressBar;
use itertools::Itertools;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::attempt::{Attempt, Ending, Kind};
use super::commit::{Delivery, End, Outbox};
use super::plan::{Span, Window};
use crate::lake::Lake;
use crate::query::Session;
use crate::time::{self, Time};
use crate::upstream::Payload;
use crate::upstream::http::Http;
use crate::upstream::tables::{ATTEMPT, Finding, HOLD};

/// A source waits for a commit once it has this much in memory.
const PENDING_BYTES: usize = 64 << 20;

/// A small fact for the next run, such as an ETag. It is kept only if what came with it was stored.
#[derive(Debug)]
pub struct Note {
    pub key: String,
    pub json: String,
}

/// What earlier runs have left, for all sources.
#[derive(Debug, Default)]
pub struct State {
    covered: Vec<Covered>,
    held: Vec<Held>,
    held_hashes: HashSet<(String, String, String)>,
    notes: BTreeMap<String, String>,
}

#[derive(Debug, Deserialize)]
struct Covered {
    source: String,
    part: String,
    covered_from: Option<Time>,
    covered_to: Time,
}

/// A record that still does not parse, and the attempt that fetched it.
#[derive(Debug, Deserialize)]
struct Held {
    source: String,
    part: String,
    attempt_id: String,
    raw_hash: String,
    held_at: Option<Time>,
    /// Only an attempt by date has these.
    window_start: Option<Time>,
    window_end: Option<Time>,
}

impl State {
    pub async fn read(lake: &Lake) -> Result<Arc<Self>> {
        let head = lake.head().await?;
        let mut state = Self { notes: head.properties.clone(), ..Self::default() };
        let session = Session::new(lake, head.clone())?.single_threaded();
        if head.files(&ATTEMPT).next().is_some() {
            state.covered = session.rows("select * from sync_coverage", &[]).await?;
        }
        if head.files(&HOLD).next().is_some() {
            state.held = session.rows("select * from sync_held_record", &[]).await?;
        }
        let key = |held: &Held| (held.source.clone(), held.part.clone(), held.raw_hash.clone());
        state.held_hashes = state.held.iter().map(key).collect();
        Ok(Arc::new(state))
    }

    pub fn holds(&self, source: &str, part: &str, raw_hash: &str) -> bool {
        self.held_hashes.contains(&(source.into(), part.into(), raw_hash.into()))
    }

    pub fn has_synced(&self, source: &str) -> bool {
        self.covered.iter().any(|covered| covered.source == source && covered.covered_from.is_none())
    }
}

/// The ids that a source listed during an audit, and the time up to which that listing is complete.
#[derive(Debug, Default)]
pub struct Listing {
    pub ids: HashSet<String>,
    pub through: Option<Time>,
}

pub struct Run<'a> {
    pub source: &'static str,
    pub parts: Vec<String>,
    /// The end of this run's last window.
    pub now: Time,
    /// Whether to read everything again, trusting no note.
    pub is_audit: bool,
    pub progress: &'a ProgressBar,
    lake: &'a Lake,
    outbox: &'a Outbox,
    state: Arc<State>,
    /// The client whose quota is recorded.
    metered: Option<Http>,
    pending_bytes: AtomicUsize,
    has_failed: AtomicBool,
    listing: Mutex<Listing>,
}

impl<'a> Run<'a> {
    pub fn new(
        source: &'static str,
        parts: Vec<String>,
        lake: &'a Lake,
        outbox: &'a Outbox,
        state: Arc<State>,
        progress: &'a ProgressBar,
    ) -> Self {
        let (pending_bytes, has_failed, listing) = Default::default();
        let now = time::now();
        let (is_audit, metered) = (false, None);
        Self {
            source,
            parts,
            now,
            is_audit,
            progress,
            lake,
            outbox,
            state,
            metered,
            pending_bytes,
            has_failed,
            listing,
        }
    }

    pub fn auditing(self) -> Self {
        Self { is_audit: true, ..self }
    }

    pub fn metering(self, metered: Option<Http>) -> Self {
        Self { metered, ..self }
    }

    pub fn covered(&self, part: &str) -> Vec<Span> {
        let own =
            self.state.covered.iter().filter(|covered| covered.source == self.source && covered.part == part);
        own.map(|covered| Span { from: covered.covered_from, to: covered.covered_to }).collect()
    }

    /// The time up to which everything has been fetched. `None` until a first load has finished.
    pub fn reached(&self, part: &str) -> Option<Time> {
        self.covered(part).into_iter().find(|span| span.from.is_none()).map(|span| span.to)
    }

    fn held(&self, part: &str) -> impl Iterator<Item = &Held> {
        self.state.held.iter().filter(move |held| held.source == self.source && held.part == part)
    }

    /// The windows to ask for again because a record in them does not parse, each with its attempts.
    pub fn held_windows(&self, part: &str) -> BTreeMap<Window, Vec<String>> {
        let window = |held: &Held| {
            let window = Window { start: held.window_start?, new_from: held.held_at?, end: held.window_end? };
            Some((window, held.attempt_id.clone()))
        };
        self.held(part).filter_map(window).unique().into_group_map().into_iter().collect()
    }

    /// The attempts whose bad records hold a part's watermark.
    pub fn held_attempts(&self, part: &str) -> Vec<String> {
        self.held(part).map(|held| &held.attempt_id).unique().cloned().collect()
    }

    /// What an earlier run noted under `key`. An audit has no memory.
    pub fn recall<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_json::from_str(self.state.notes.get(&self.note_key(key)).filter(|_| !self.is_audit)?).ok()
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
        let watermark = self.held(part).map(|held| held.held_at).fold(self.reached(part), Option::min);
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
        self.outbox.send(delivery);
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
            quota_remaining: self.metered.as_ref().and_then(Http::quota).map(|quota| quota.remaining),
        };
        self.outbox.send(Delivery { end: Some(end), notes, ..Delivery::of(attempt) });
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
        self.outbox.send_findings(findings);
    }

    /// Waits until everything handed in is committed.
    pub async fn flush(&self) {
        self.outbox.flush().await;
        self.pending_bytes.store(0, Ordering::Relaxed);
    }

    /// The lake as it is now.
    pub async fn session(&self) -> Result<Session> {
        Session::new(self.lake, self.lake.head().await?)
    }

    /// Shows what the source is doing, and how many steps that takes.
    pub fn step(&self, what: impl Into<String>, steps: usize) {
        self.progress.set_message(what.into());
        self.progress.set_position(0);
        self.progress.set_length(steps as u64);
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

//! Gathers what the sources deliver into commits. Data, the attempts that cover it and the notes
//! that would skip it next time go into one commit, so a killed run leaves none without the others.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout_at};

use super::attempt::{Attempt, Ending};
use super::drift;
use super::run::{Note, State};
use crate::input::{self, Input};
use crate::job::import::{Counts, Report, Staged};
use crate::lake::{self, Lake, Transaction};
use crate::time::Time;
use crate::upstream::tables::{self, AttemptRow, Finding, Hold, NvdChange};
use crate::upstream::{Body, Payload};

/// Something for the next commit, on behalf of one attempt.
#[derive(Debug)]
pub struct Delivery {
    pub attempt: Arc<Attempt>,
    pub payload: Option<Payload>,
    /// Whether a payload in which nothing is found is a failure.
    pub must_hold_data: bool,
    pub changes: Vec<NvdChange>,
    pub notes: Vec<Note>,
    pub end: Option<End>,
}

impl Delivery {
    pub fn of(attempt: &Arc<Attempt>) -> Self {
        let (changes, notes) = Default::default();
        Self { attempt: attempt.clone(), payload: None, must_hold_data: false, changes, notes, end: None }
    }
}

#[derive(Debug)]
pub struct End {
    pub ending: Ending,
    pub parts: Vec<String>,
    pub run_started_at: Time,
    pub finished_at: Time,
    pub quota_remaining: Option<i64>,
}

/// What has been committed for one source.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub counts: Counts,
    /// Each failure and each record set aside, in words.
    pub problems: Vec<String>,
    /// What the next run will ask for again, though nothing failed.
    pub waits: Vec<String>,
    pub unfamiliar_fields: BTreeSet<String>,
}

pub type Tallies = HashMap<String, Tally>;

enum Message {
    Delivery(Box<Delivery>),
    Findings(Vec<Finding>),
    Flush(oneshot::Sender<()>),
    Opened,
    Closed,
}

/// One source's way to the committer. While it exists, the committer expects more.
pub struct Outbox(mpsc::UnboundedSender<Message>);

pub struct Inbox(mpsc::UnboundedReceiver<Message>);

pub fn channel() -> (Outbox, Inbox) {
    let (sender, receiver) = mpsc::unbounded_channel();
    (Outbox::open(sender), Inbox(receiver))
}

impl Outbox {
    fn open(sender: mpsc::UnboundedSender<Message>) -> Self {
        let outbox = Self(sender);
        outbox.post(Message::Opened);
        outbox
    }

    /// A committer that has stopped has an error of its own, which ends the run.
    fn post(&self, message: Message) {
        self.0.send(message).ok();
    }

    pub fn send(&self, delivery: Delivery) {
        self.post(Message::Delivery(Box::new(delivery)));
    }

    pub fn send_findings(&self, findings: Vec<Finding>) {
        self.post(Message::Findings(findings));
    }

    pub async fn flush(&self) {
        let (done, wait) = oneshot::channel();
        self.post(Message::Flush(done));
        wait.await.ok();
    }
}

impl Clone for Outbox {
    fn clone(&self) -> Self {
        Self::open(self.0.clone())
    }
}

impl Drop for Outbox {
    fn drop(&mut self) {
        self.post(Message::Closed);
    }
}

/// What the commits so far have stored for an attempt that has not ended.
#[derive(Clone, Debug, Default)]
struct Progress {
    stored: u64,
    set_aside: u64,
    first_error: Option<String>,
}

/// What is known once a commit stands.
#[derive(Clone, Default)]
struct Books {
    tallies: Tallies,
    attempts: HashMap<String, Progress>,
}

pub struct Committer {
    lake: Lake,
    state: Arc<State>,
    books: Books,
}

impl Committer {
    pub fn new(lake: Lake, state: Arc<State>) -> Self {
        Self { lake, state, books: Books::default() }
    }

    /// Commits when every source is finished or waiting, or when something has waited for `interval`.
    /// One commit for several sources computes each advisory once.
    pub async fn run(mut self, Inbox(mut inbox): Inbox, interval: Duration) -> Result<Tallies> {
        let (mut deliveries, mut findings, mut waiting) = (Vec::new(), Vec::new(), Vec::new());
        let (mut open, mut deadline) = (0, None);
        loop {
            let message = match deadline {
                Some(deadline) => timeout_at(deadline, inbox.recv()).await.ok(),
                None => Some(inbox.recv().await),
            };
            let is_late = message.is_none();
            match message.flatten() {
                Some(Message::Delivery(delivery)) => deliveries.push(*delivery),
                Some(Message::Findings(found)) => findings.extend(found),
                Some(Message::Flush(done)) => waiting.push(done),
                Some(Message::Opened) => open += 1,
                Some(Message::Closed) => open -= 1,
                None => {}
            }
            if is_late || waiting.len() >= open {
                self.commit(std::mem::take(&mut deliveries), std::mem::take(&mut findings)).await?;
                waiting.drain(..).for_each(|done| _ = done.send(()));
                deadline = None;
            } else if deadline.is_none() && !(deliveries.is_empty() && waiting.is_empty()) {
                deadline = Instant::now().checked_add(interval);
            }
            if open == 0 {
                return Ok(self.books.tallies);
            }
        }
    }

    async fn commit(&mut self, deliveries: Vec<Delivery>, findings: Vec<Finding>) -> Result<()> {
        if deliveries.is_empty() && findings.is_empty() {
            return Ok(());
        }
        let mut carriers: Vec<_> = deliveries.iter().filter(|delivery| delivery.payload.is_some()).collect();
        let mut staged = self.stage(&mut carriers).await?;
        loop {
            let (mut transaction, mut books) = (self.lake.begin("sync").await?, self.books.clone());
            if let Some(staged) = &mut staged {
                let report = staged.apply(&mut transaction).await?;
                transaction.put(&tables::HOLD, books.enter_import(&carriers, &report, &self.state))?;
                books.enter_drift(&mut transaction, &carriers, &report).await?;
            }
            let mut rows = Vec::new();
            for Delivery { attempt, changes, notes, end, .. } in &deliveries {
                books.enter(attempt, Counts { new: changes.len() as u64, ..Counts::default() });
                if attempt.import_error.get().is_none() {
                    notes.iter().for_each(|note| transaction.set_property(&note.key, &note.json));
                }
                rows.extend(end.as_ref().map(|end| books.close(attempt, end)));
            }
            transaction.put(&tables::ATTEMPT, rows)?;
            transaction
                .put(&tables::NVD_CHANGE, deliveries.iter().flat_map(|delivery| delivery.changes.clone()))?;
            transaction.put(&tables::FINDING, findings.clone())?;
            if transaction.commit().await?.is_settled() {
                self.books = books;
                return Ok(());
            }
            tracing::debug!("another writer changed the same tables; computing again");
        }
    }

    /// Reads the payloads. One that cannot be read fails its own attempt, and is taken out of `carriers`.
    async fn stage(&self, carriers: &mut Vec<&Delivery>) -> Result<Option<Staged>> {
        if carriers.is_empty() {
            return Ok(None);
        }
        let error = match self.read(carriers).await? {
            Ok(staged) => return Ok(Some(staged)),
            Err(error) => error,
        };
        let (mut suspects, mut sound) = (vec![(&carriers[..], Some(error))], Vec::new());
        while let Some((group, known_error)) = suspects.pop() {
            let outcome = match known_error {
                Some(error) => Err(error),
                None => self.read(group).await?,
            };
            match (outcome, group) {
                (Ok(staged), _) => {
                    staged.abandon(&self.lake).await;
                    sound.extend(group);
                }
                (Err(error), [culprit]) => drop(culprit.attempt.import_error.set(format!("{error:#}"))),
                (Err(_), _) => {
                    let (first, second) = group.split_at(group.len() / 2);
                    suspects.extend([(second, None), (first, None)]);
                }
            }
        }
        *carriers = sound;
        if carriers.is_empty() { Ok(None) } else { self.read(carriers).await?.map(Some) }
    }

    /// The outer error is the lake's, and the inner one a payload's.
    async fn read(&self, carriers: &[&Delivery]) -> Result<Result<Staged>> {
        let inputs = carriers.iter().filter_map(|carrier| carrier.payload.as_ref()).map(|payload| Input {
            name: payload.name.clone(),
            body: match &payload.body {
                Body::Memory(bytes) => input::Body::Bytes(bytes.clone()),
                Body::File(path) => input::Body::Path(path.to_path_buf()),
            },
            fetched_at: payload.fetched_at,
            produced_at: payload.produced_at,
            repository_id: None,
        });
        match Staged::read(&self.lake, inputs.collect(), Arc::default()).await {
            Err(error) if error.chain().any(|cause| cause.is::<lake::Error>()) => Err(error),
            read => Ok(read),
        }
    }
}

fn stored(counts: Counts) -> u64 {
    counts.new + counts.changed + counts.reverted + counts.older
}

impl Books {
    fn tally(&mut self, source: &str) -> &mut Tally {
        self.tallies.entry(source.into()).or_default()
    }

    fn enter(&mut self, attempt: &Attempt, counts: Counts) -> &mut Progress {
        self.tally(attempt.source).counts += counts;
        let progress = self.attempts.entry(attempt.id.clone()).or_default();
        progress.stored += stored(counts);
        progress.set_aside += counts.set_aside;
        progress
    }

    /// Counts an import, and gives the rows by which its bad records hold their watermarks.
    fn enter_import(&mut self, carriers: &[&Delivery], report: &Report, state: &State) -> Vec<Hold> {
        for (carrier, counts) in carriers.iter().zip(&report.counts) {
            self.enter(&carrier.attempt, *counts);
            if let Some(payload) = &carrier.payload
                && carrier.must_hold_data
                && stored(*counts) + counts.unchanged == 0
            {
                carrier
                    .attempt
                    .import_error
                    .get_or_init(|| format!("{} is not the expected file", payload.name));
            }
        }
        let mut holds = Vec::new();
        for record in &report.set_aside {
            let Delivery { attempt, must_hold_data, .. } = carriers[record.input];
            let what = record.source_id.as_deref().unwrap_or(&record.place);
            self.enter(attempt, Counts::default())
                .first_error
                .get_or_insert(format!("{what}: {}", record.error));
            let raw_hash = hex::encode(record.digest);
            // Every overlap meets the record again. One window to repeat is enough.
            let is_held =
                attempt.replaces.is_empty() && state.holds(attempt.source, &attempt.part, &raw_hash);
            if !is_held && !must_hold_data {
                let (attempt_id, source, part) =
                    (attempt.id.clone(), attempt.source.into(), attempt.part.clone());
                holds.push(Hold { attempt_id, source, part, held_at: attempt.held_at, raw_hash });
            }
        }
        holds
    }

    async fn enter_drift(
        &mut self,
        transaction: &mut Transaction,
        carriers: &[&Delivery],
        report: &Report,
    ) -> Result<()> {
        let with_news =
            carriers.iter().zip(&report.counts).filter(|(_, counts)| stored(**counts) + counts.set_aside > 0);
        let sources: Vec<_> = with_news.map(|(carrier, _)| carrier.attempt.source).unique().collect();
        let found = drift::examine(transaction, &sources).await?;
        for drift in &found {
            self.tally(&drift.source).unfamiliar_fields.insert(drift.field.clone());
        }
        Ok(transaction.put(&tables::DRIFT, found)?)
    }

    fn close(&mut self, attempt: &Attempt, end: &End) -> AttemptRow {
        let progress = self.attempts.remove(&attempt.id).unwrap_or_default();
        let ending =
            attempt.import_error.get().map_or(end.ending.clone(), |error| Ending::Failed(error.clone()));
        let bad_records =
            progress.first_error.map(|first| format!("{} record(s) set aside; {first}", progress.set_aside));
        let (status, error) = match (&ending, bad_records) {
            (Ending::Failed(error), _) => ("failed", Some(error.clone())),
            (_, Some(error)) => ("failed", Some(error)),
            (Ending::Lagging(reason), None) => ("lagging", Some(reason.clone())),
            (Ending::Empty, None) => ("empty", None),
            (Ending::Covered(_) | Ending::Checked, None) => ("succeeded", None),
        };
        let tally = self.tally(attempt.source);
        let words = if status == "failed" { &mut tally.problems } else { &mut tally.waits };
        words.extend(error.clone().filter(|error| !words.contains(error)));

        let covered = if let Ending::Covered(span) = ending { Some(span) } else { None };
        let is_whole = matches!(ending, Ending::Covered(_) | Ending::Checked);
        AttemptRow {
            attempt_id: attempt.id.clone(),
            run_started_at: end.run_started_at,
            source: attempt.source.into(),
            part: attempt.part.clone(),
            parts: end.parts.clone(),
            kind: attempt.kind.name().into(),
            window_start: attempt.window_start,
            window_end: covered.map_or(attempt.window_end, |span| span.to),
            covered_from: covered.and_then(|span| span.from),
            covered_to: covered.map(|span| span.to),
            status: status.into(),
            error,
            replaces: if is_whole { attempt.replaces.clone() } else { Vec::new() },
            stored_count: progress.stored.cast_signed(),
            quota_remaining: end.quota_remaining,
            started_at: attempt.started_at,
            finished_at: end.finished_at,
        }
    }
}

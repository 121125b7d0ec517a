//! Reads the inputs on every core. One thread cuts them into work; each worker hashes, parses and
//! encodes its piece. Workers meet only to number their records, which they do in input order, so
//! the result does not depend on how the threads ran.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, PoisonError};
use std::thread;

use anyhow::{Result, anyhow, bail};
use crossbeam_channel::Receiver;
use tokio::runtime::Handle;

use super::observations::{self, Observations};
use super::owners::Owners;
use super::revisions::{self, Revisions};
use super::signals::Signals;
use crate::advisory::tables::REVISION;
use crate::alert::tables::OBSERVATION;
use crate::column;
use crate::digest::{self, Digest};
use crate::input::{self, AlertForm, Chunk, Document, Input, Kind, Work};
use crate::lake::{Stage, Table, new_versions};
use crate::query::Session;

/// Each worker holds a few open files in memory, and past this many the reader cannot feed them.
const MAX_WORKERS: usize = 16;

/// How far an import has read, for a progress display.
#[derive(Debug, Default)]
pub struct Progress {
    pub records: AtomicU64,
    /// Unpacked.
    pub bytes: AtomicU64,
    /// Set once every input has been read.
    pub is_read: AtomicBool,
}

pub(super) struct Found {
    pub revisions: Revisions,
    pub signals: Signals,
    pub observations: Observations,
    pub owners: Owners,
    pub skipped: Vec<String>,
}

/// One document, with its place in the commit.
pub(super) struct Item<'a> {
    pub input: &'a Input,
    pub chunk: &'a Chunk,
    pub document: &'a Document,
    pub digest: Digest,
    pub position: i64,
    /// Whether neither the lake nor an earlier document has these bytes.
    pub is_new: bool,
}

pub(super) type Known = foldhash::HashSet<u128>;

/// The `digest` of every row of an evidence table.
pub(super) async fn known(session: &Session, table: &'static Table) -> Result<Known> {
    let batches = session.read(table, &["digest"], None).await?;
    let mut known = Known::default();
    known.reserve(column::row_count(&batches));
    for batch in batches {
        known.extend(column::bytes(&batch, "digest")?.iter().flatten().map(digest::short));
    }
    Ok(known)
}

/// What workers share, one at a time and in input order.
#[derive(Default)]
struct Ledger {
    turn: usize,
    next_position: i64,
    /// For each evidence table, read when the first document for it comes.
    known: Vec<(&'static str, Known)>,
    skipped: Vec<(usize, String)>,
    has_content: Vec<bool>,
    failure: Option<anyhow::Error>,
}

struct Shared<'a> {
    session: &'a Session,
    inputs: &'a [Input],
    progress: &'a Progress,
    runtime: Handle,
    ledger: Mutex<Ledger>,
    turn_taken: Condvar,
    has_failed: AtomicBool,
}

/// One worker's open files and findings.
struct Worker {
    revisions: revisions::Reader,
    signals: Signals,
    observations: observations::Reader,
    owners: Owners,
    stage: Stage,
}

pub(super) fn run(session: &Session, stage: &Stage, inputs: &[Input], progress: &Progress) -> Result<Found> {
    let shared = Shared {
        session,
        inputs,
        progress,
        runtime: Handle::current(),
        ledger: Mutex::new(Ledger { has_content: vec![false; inputs.len()], ..Ledger::default() }),
        turn_taken: Condvar::new(),
        has_failed: AtomicBool::new(false),
    };
    let first_version = new_versions();
    let worker_count = thread::available_parallelism().map_or(1, usize::from).min(MAX_WORKERS);
    let (walked, results) = thread::scope(|scope| {
        let (sender, receiver) = crossbeam_channel::bounded(worker_count * 2);
        let spawn = |_| {
            let (shared, receiver) = (&shared, receiver.clone());
            let revisions = revisions::Reader::new(stage, first_version);
            let observations = observations::Reader::new(stage, first_version);
            let worker = Worker {
                revisions,
                observations,
                owners: Owners::default(),
                signals: Signals::new(first_version),
                stage: stage.clone(),
            };
            scope.spawn(move || shared.work(worker, &receiver))
        };
        let workers: Vec<_> = (0..worker_count).map(spawn).collect();
        drop(receiver);
        let mut turns = 0..;
        let walked = input::walk(inputs, &mut |work| match turns.next() {
            Some(turn) if !shared.has_failed.load(Relaxed) && sender.send((turn, work)).is_ok() => Ok(()),
            _ => bail!("the import stopped"),
        });
        drop(sender);
        (walked, workers.into_iter().map(|worker| worker.join()).collect::<Vec<_>>())
    });
    progress.is_read.store(true, Relaxed);

    let ledger = shared.ledger.into_inner().unwrap_or_else(PoisonError::into_inner);
    // A worker's failure lies earlier in the input than the reader's.
    ledger.failure.map_or(walked, Err)?;
    if let Some((input, first)) = ledger.skipped.iter().find(|(input, _)| !ledger.has_content[*input]) {
        let name = &inputs[*input].name;
        let reason = first.strip_prefix(&format!("{name}: ")).unwrap_or(first);
        bail!("{name} holds nothing that import reads: {reason}");
    }
    let mut found = Found {
        revisions: Revisions::new(first_version, ledger.next_position),
        signals: Signals::new(first_version),
        observations: Observations::default(),
        owners: Owners::default(),
        skipped: ledger.skipped.into_iter().map(|(_, name)| name).collect(),
    };
    for result in results {
        let (revisions, signals, observations, owners) =
            result.map_err(|_| anyhow!("an import worker stopped unexpectedly"))??;
        found.revisions.append(revisions);
        found.signals.append(signals);
        found.observations.append(observations);
        found.owners.append(owners);
    }
    Ok(found)
}

fn documents(chunks: &[Chunk]) -> impl Iterator<Item = (&Chunk, &Document)> {
    chunks.iter().flat_map(|chunk| chunk.documents.iter().map(move |document| (chunk, document)))
}

/// The evidence table in which a document of this kind is stored once, by the hash of its bytes.
fn evidence_table(kind: Option<Kind>) -> Option<&'static Table> {
    match kind {
        Some(Kind::Advisory(_)) | None => Some(&REVISION),
        Some(Kind::Alert(_)) => Some(&OBSERVATION),
        Some(Kind::Kev | Kind::Epss | Kind::Owners) => None,
    }
}

/// The hash by which each document is known again. An observation's body gets a SHA-256 of its own.
fn identities(inputs: &[Input], chunks: &[Chunk]) -> impl Iterator<Item = Digest> {
    let is_alert = |document: &Document| matches!(document.kind, Some(Kind::Alert(_)));
    let others = documents(chunks).filter(|(_, document)| !is_alert(document));
    let others: Vec<_> = others.map(|(chunk, document)| chunk.text(document)).collect();
    let mut others = digest::sha256_each(&others).into_iter();
    documents(chunks).filter_map(move |(chunk, document)| {
        let seed = match document.kind {
            Some(Kind::Alert(AlertForm::Rest)) => inputs[chunk.input].repository_id.unwrap_or(0),
            Some(Kind::Alert(_)) => 0,
            _ => return others.next(),
        };
        Some(digest::quick(chunk.text(document), seed.cast_unsigned()))
    })
}

impl Shared<'_> {
    fn work(
        &self,
        mut worker: Worker,
        queue: &Receiver<(usize, Work)>,
    ) -> Result<(Revisions, Signals, Observations, Owners)> {
        for (turn, work) in queue {
            // A panic must still release the workers that wait for this turn.
            let piece = std::panic::AssertUnwindSafe(|| self.piece(&mut worker, turn, work));
            let done =
                std::panic::catch_unwind(piece).unwrap_or_else(|_| Err(anyhow!("an import worker panicked")));
            if let Err(error) = done {
                self.ledger.lock().unwrap_or_else(PoisonError::into_inner).failure.get_or_insert(error);
                self.has_failed.store(true, Relaxed);
                self.turn_taken.notify_all();
            }
            if self.has_failed.load(Relaxed) {
                bail!("the import stopped");
            }
        }
        Ok((worker.revisions.finish()?, worker.signals, worker.observations.finish()?, worker.owners))
    }

    fn piece(&self, worker: &mut Worker, turn: usize, work: Work) -> Result<()> {
        let chunks = work.open()?;
        let hashed =
            documents(&chunks).zip(identities(self.inputs, &chunks)).map(|((chunk, document), digest)| {
                Item { input: &self.inputs[chunk.input], chunk, document, digest, position: 0, is_new: true }
            });
        let mut items: Vec<Item> = hashed.collect();
        self.number(turn, &chunks, &mut items)?;
        for item in &items {
            match item.document.kind {
                Some(Kind::Advisory(source)) => worker.revisions.add(item, Some(source))?,
                None => worker.revisions.add(item, None)?,
                Some(Kind::Alert(form)) => worker.observations.add(item, form)?,
                Some(Kind::Owners) => worker.owners.add(item)?,
                Some(Kind::Kev) => worker.signals.add_kev(item, &worker.stage)?,
                Some(Kind::Epss) => worker.signals.add_epss(item, &worker.stage)?,
            }
        }
        self.progress.records.fetch_add(items.len() as u64, Relaxed);
        self.progress
            .bytes
            .fetch_add(items.iter().map(|item| item.document.range.len() as u64).sum(), Relaxed);
        Ok(())
    }

    /// Waits for `turn`, then gives each item its position and says whether it is new.
    fn number(&self, turn: usize, chunks: &[Chunk], items: &mut [Item]) -> Result<()> {
        let ledger = self.ledger.lock().unwrap_or_else(PoisonError::into_inner);
        let waited =
            self.turn_taken.wait_while(ledger, |ledger| ledger.turn != turn && ledger.failure.is_none());
        let mut ledger = waited.unwrap_or_else(PoisonError::into_inner);
        for item in items {
            item.position = ledger.next_position;
            ledger.next_position += 1;
            let Some(table) = evidence_table(item.document.kind) else { continue };
            let index =
                ledger.known.iter().position(|(name, _)| *name == table.name).unwrap_or(ledger.known.len());
            if index == ledger.known.len() {
                ledger.known.push((table.name, self.runtime.block_on(known(self.session, table))?));
            }
            item.is_new = ledger.known[index].1.insert(digest::short(&item.digest));
        }
        for chunk in chunks {
            ledger.has_content[chunk.input] |= chunk.stray.is_none();
            ledger
                .skipped
                .extend(chunk.stray.iter().map(|why| (chunk.input, format!("{}: {why}", chunk.name))));
        }
        ledger.turn += 1;
        self.turn_taken.notify_all();
        Ok(())
    }
}

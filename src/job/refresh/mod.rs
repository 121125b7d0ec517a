//! Brings the canonical advisories in line with the current records, inside the same commit.
//!
//! Rust finds the alias groups that a change touches. The SQL of `queries/steps/` computes their
//! rows, a slice of advisories at a time, so that memory is bounded and every core has work.

mod index;
mod slice;

use anyhow::Result;
use arrow::array::RecordBatch;
use foldhash::HashSet;
use rayon::prelude::*;
use tokio::runtime::Handle;

use self::index::{Indexed, Records};
use self::slice::{Advisory, Slices};
use super::audit::Audit;
use crate::advisory::tables::{CANONICAL, CANONICAL_RETRACTION, CHANGE, KEV_ENTRY, MEMBER, RECORD};
use crate::column;
use crate::lake::{Stage, Transaction, VERSION, new_versions};
use crate::query::{KeySet, Session};
use crate::time::{self, Time};

/// Large enough that planning a slice's SQL is a small part of running it.
const SLICE_ADVISORIES: usize = 50_000;
/// The records of about this many advisories are held in memory at once.
const ROUND_ADVISORIES: usize = 600_000;
/// Below this, one slice is quicker than one a core.
const SMALL_REFRESH: usize = 10_000;

/// What may have changed, beside the records that the transaction adds.
#[derive(Debug, Default)]
pub struct Touched {
    pub has_new_records: bool,
    /// Ids that replaced records named, and CVEs that entered or left KEV.
    pub ids: Vec<String>,
}

impl Touched {
    pub fn is_empty(&self) -> bool {
        !self.has_new_records && self.ids.is_empty()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Upstream,
    /// Every advisory is computed again, and written if it is not what is stored.
    Reprocess,
}

/// What the rows of `advisory_change` from one refresh share.
#[derive(Clone, Copy, Debug)]
struct Occasion {
    cause: Cause,
    time: Time,
}

impl Occasion {
    async fn changes(self, session: &Session, step: &str) -> Result<Vec<RecordBatch>> {
        let cause = match self.cause {
            Cause::Upstream => "upstream",
            Cause::Reprocess => "reprocess",
        };
        let time = self.time.timestamp_micros();
        session.batches(&format!("select *, '{cause}' as cause, {time} as changed_at from {step}"), &[]).await
    }
}

/// `base` is the lake before `transaction`.
pub async fn refresh(
    transaction: &mut Transaction,
    base: &Session,
    touched: Touched,
    cause: Cause,
) -> Result<()> {
    if touched.is_empty() && cause == Cause::Upstream {
        return Ok(());
    }
    let occasion = Occasion { cause, time: time::now() };
    let (before, after, stage) =
        (base.clone(), base.at(transaction.preview().await?), transaction.stage().clone());
    let recompute = move || recompute(&before, &after, &stage, &touched, occasion);
    let Ended { versions, vanished } = tokio::task::spawn_blocking(recompute).await??;
    transaction.retract(&CANONICAL_RETRACTION, versions)?;
    if let Some(vanished) = vanished {
        let session = base.at(transaction.preview().await?).with_batch("vanished_advisory", vanished)?;
        transaction.put_batches(&CHANGE, &occasion.changes(&session, "advisory_supersession").await?)?;
    }
    super::findings::follow_advisories(transaction, base).await
}

/// The stored advisories that a refresh ends.
struct Ended {
    versions: Vec<i64>,
    /// The rows of those that have no record left.
    vanished: Option<RecordBatch>,
}

fn recompute(
    before: &Session,
    after: &Session,
    stage: &Stage,
    touched: &Touched,
    occasion: Occasion,
) -> Result<Ended> {
    let runtime = Handle::current();
    let (index, kev) = runtime
        .block_on(async { tokio::try_join!(after.read(&RECORD, index::COLUMNS, None), kev_ids(after)) })?;
    let is_audit = occasion.cause == Cause::Reprocess;
    let audit = is_audit.then(|| runtime.block_on(Audit::of(before, &[&CANONICAL, &MEMBER]))).transpose()?;
    let records = Records::new(&index, (!is_audit).then_some(after.snapshot().number))?;
    let read_facts = |only: Option<KeySet>| {
        let after = after.clone();
        runtime.spawn(async move {
            Indexed::by_int(
                after.read(&RECORD, slice::FACTS, only.map(|keys| (VERSION, keys))).await?,
                VERSION,
            )
        })
    };
    // When most records are new, all their facts are needed, and can be read while the groups are found.
    let mut all_facts =
        (records.is_mostly_new() && records.len() <= ROUND_ADVISORIES).then(|| read_facts(None));
    let regrouped = records.graph()?.regroup(records.new_ones(), touched.ids.iter().map(String::as_str));

    let has_stored = before.snapshot().current_files(&CANONICAL).next().is_some();
    // An id that no record names any more has left the graph, but may still have a stored row.
    let ids = regrouped.ids.into_iter().chain(touched.ids.iter().map(String::as_str));
    let ids = (!is_audit).then(|| ("canonical_id", KeySet::of_bytes(ids.filter(|_| has_stored))));
    let stored =
        runtime.block_on(before.read(&CANONICAL, &[VERSION, "canonical_id", "inputs_print"], ids))?;
    let mut unmatched = index::rows_by_text(&stored, "canonical_id")?;

    let mut versions = Vec::new();
    let groups = regrouped.memberships.par_chunk_by(|a, b| a.canonical_id == b.canonical_id);
    let mut changed: Vec<Advisory> =
        groups.filter_map(|members| Advisory::new(members, &records, &kev)).collect();
    let numbers = |name| stored.iter().map(|batch| column::ints(batch, name)).collect::<Result<Vec<_>>>();
    let (stored_prints, stored_versions) = (numbers("inputs_print")?, numbers(VERSION)?);
    changed.retain_mut(|advisory| {
        let place = unmatched.remove(advisory.canonical_id());
        advisory.previous = place.map(|(batch, row)| stored_versions[batch].value(row));
        let Some((batch, row)) = place.filter(|_| !is_audit) else { return true };
        let is_changed = stored_prints[batch].value(row) != advisory.inputs_print;
        versions.extend(is_changed.then(|| stored_versions[batch].value(row)));
        is_changed
    });

    let gone: Vec<i64> =
        unmatched.into_values().map(|(batch, row)| stored_versions[batch].value(row)).collect();
    drop(stored);
    let read_stored = async |versions: KeySet| {
        Indexed::by_int(before.read(&CANONICAL, slice::COMPARED, Some((VERSION, versions))).await?, VERSION)
    };

    let threads = if changed.len() < SMALL_REFRESH { 1 } else { rayon::current_num_threads() };
    for round in even_chunks(&changed, ROUND_ADVISORIES, 1) {
        let members =
            || KeySet::of_ints(round.iter().flat_map(|advisory| advisory.record_versions(&records)));
        let facts = all_facts.take().unwrap_or_else(|| read_facts(Some(members())));
        let previous = KeySet::of_ints(round.iter().filter_map(|advisory| advisory.previous));
        let (stored, facts) = (runtime.block_on(read_stored(previous))?, runtime.block_on(facts)??);
        let slices = Slices {
            session: after.single_threaded(),
            stage,
            records: &records,
            facts: &facts,
            stored: &stored,
            audit: audit.as_ref(),
            occasion,
        };
        let parts = even_chunks(round, SLICE_ADVISORIES, threads).par_bridge();
        parts.try_for_each(|advisories| runtime.block_on(slices.write(advisories, new_versions())))?;
    }

    versions.extend(audit.into_iter().flat_map(Audit::unconfirmed));
    let mut vanished = None;
    if !gone.is_empty() {
        let stored = runtime.block_on(read_stored(KeySet::of_ints(gone.iter().copied())))?;
        vanished = Some(stored.gather(gone.iter().copied())?);
    }
    versions.extend(gone);
    Ok(Ended { versions, vanished })
}

/// Equal chunks of at most `longest` items, as many as a multiple of `threads`.
fn even_chunks<T>(items: &[T], longest: usize, threads: usize) -> std::slice::Chunks<'_, T> {
    items.chunks(items.len().div_ceil(items.len().div_ceil(longest).max(1).next_multiple_of(threads)).max(1))
}

/// The CVEs of the current KEV catalog.
pub async fn kev_ids(session: &Session) -> Result<HashSet<String>> {
    let mut ids = HashSet::default();
    for batch in session.read(&KEV_ENTRY, &["cve_id"], None).await? {
        ids.extend(column::texts(&batch, "cve_id")?.iter().flatten().map(String::from));
    }
    Ok(ids)
}

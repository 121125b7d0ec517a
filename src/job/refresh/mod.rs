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

use self::index::{Lookup, Records};
use self::slice::{Advisory, Slices};
use super::audit::Audit;
use crate::advisory::tables::{CANONICAL, CANONICAL_RETRACTION, CHANGE, KEV_ENTRY, MEMBER, RECORD};
use crate::column;
use crate::lake::{Stage, Transaction, VERSION, new_versions};
use crate::query::{KeySet, Session};
use crate::time::{self, Time};

/// Large enough that planning a slice's SQL is a small part of running it.
const SLICE_ADVISORIES: usize = 50_000;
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
            Lookup::by_int(
                after.read(&RECORD, slice::FACTS, only.map(|keys| (VERSION, keys))).await?,
                VERSION,
            )
        })
    };
    // When most records are new, all their facts are needed, and can be read while the groups are found.
    let all_facts = records.is_mostly_new().then(|| read_facts(None));
    let regrouped = records.graph()?.regroup(records.new_ones(), touched.ids.iter().map(String::as_str));

    let has_stored = before.snapshot().current_files(&CANONICAL).next().is_some();
    // An id that no record names any more has left the graph, but may still have a stored row.
    let ids = regrouped.ids.iter().copied().chain(touched.ids.iter().map(String::as_str));
    let ids = (!is_audit).then(|| ("canonical_id", KeySet::of_bytes(ids.filter(|_| has_stored))));
    let members = regrouped.memberships.iter().filter_map(|member| Some(records.get(member.record?).version));
    let facts = all_facts.unwrap_or_else(|| read_facts(Some(KeySet::of_ints(members))));
    let stored = runtime.block_on(before.read(&CANONICAL, slice::COMPARED, ids))?;
    let mut unmatched = index::rows_by_text(&stored, "canonical_id")?;

    let mut versions = Vec::new();
    let groups = regrouped.memberships.par_chunk_by(|a, b| a.canonical_id == b.canonical_id);
    let found: Vec<Advisory> = groups.filter_map(|members| Advisory::new(members, &records, &kev)).collect();
    let mut changed = Vec::with_capacity(found.len());
    for mut advisory in found {
        advisory.previous = unmatched.remove(advisory.canonical_id());
        if let Some((batch, row)) = advisory.previous.filter(|_| !is_audit) {
            if column::ints(&stored[batch], "inputs_print")?.value(row) == advisory.inputs_print {
                continue;
            }
            versions.push(column::ints(&stored[batch], VERSION)?.value(row));
        }
        changed.push(advisory);
    }

    let facts = runtime.block_on(facts)??;
    let slices = Slices {
        session: after.single_threaded(),
        stage,
        records: &records,
        facts: &facts,
        stored: &stored,
        audit: audit.as_ref(),
        occasion,
    };
    let threads = if changed.len() < SMALL_REFRESH { 1 } else { rayon::current_num_threads() };
    let size = changed
        .len()
        .div_ceil(changed.len().div_ceil(SLICE_ADVISORIES).max(1).next_multiple_of(threads))
        .max(1);
    let first_version = new_versions();
    changed.chunks(size).zip((first_version..).step_by(size)).par_bridge().try_for_each(
        |(advisories, first_version)| runtime.block_on(slices.write(advisories, first_version)),
    )?;

    versions.extend(audit.into_iter().flat_map(Audit::unconfirmed));
    let gone: Vec<_> = unmatched.into_values().collect();
    let vanished = (!gone.is_empty()).then(|| index::gather(&stored, &gone)).transpose()?;
    if let Some(vanished) = &vanished {
        versions.extend(column::ints(vanished, VERSION)?.values());
    }
    Ok(Ended { versions, vanished })
}

/// The CVEs of the current KEV catalog.
pub async fn kev_ids(session: &Session) -> Result<HashSet<String>> {
    let mut ids = HashSet::default();
    for batch in session.read(&KEV_ENTRY, &["cve_id"], None).await? {
        ids.extend(column::texts(&batch, "cve_id")?.iter().flatten().map(String::from));
    }
    Ok(ids)
}

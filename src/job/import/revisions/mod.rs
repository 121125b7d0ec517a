//! The advisory records of an import, from reading them to choosing each one's current revision.

mod bodies;
mod current;
mod reader;

use anyhow::Result;
use arrow::array::Array;
use foldhash::HashMap;
use rayon::slice::ParallelSliceMut;

use self::current::{Current, Key};
pub(super) use self::reader::Reader;
use super::pipeline::{Known, known};
use super::{SetAside, Step};
use crate::advisory::revision::{Outcome, Sighting, settle};
use crate::advisory::tables::{self, AFFECTED, RECORD, RECORD_RETRACTION, REVISION, SET_ASIDE};
use crate::advisory::{PARSER_VERSION, Source};
use crate::column;
use crate::digest::{Digest, short};
use crate::input::Input;
use crate::lake::{Snapshot, VERSION};
use crate::query::KeySet;
use crate::time::Time;

/// A record that parsed.
#[derive(Debug)]
struct Seen {
    /// A fingerprint of the source and id, by which the copies of one record sort together quickly.
    print: i64,
    source: Source,
    id: Box<str>,
    modified_at: Time,
    input: u32,
    mark: Mark,
}

#[derive(Clone, Copy, Debug)]
struct Mark {
    position: i64,
    digest: Digest,
    /// Whether the staged files hold its rows.
    is_staged: bool,
}

#[derive(Debug, Default)]
pub(super) struct Revisions {
    /// A staged record's version is this plus its position.
    first_version: i64,
    /// The first position after the inputs.
    end: i64,
    seen: Vec<Seen>,
    failed: Vec<(Mark, SetAside)>,
    /// The input of each record that an earlier attempt found to be unchanged.
    settled_inputs: Vec<u32>,
}

/// What this attempt does with the records.
#[derive(Default)]
struct Plan {
    /// Staged bodies that equal the current one as JSON.
    redundant: Known,
    /// Indexes of `seen` that are stored again.
    returns: Vec<usize>,
    retracted: Vec<i64>,
    /// The index in `seen` of each new current revision.
    winners: Vec<usize>,
}

impl Seen {
    fn key(&self) -> Key<'_> {
        (self.source, &self.id)
    }
}

impl Revisions {
    pub fn new(first_version: i64, end: i64) -> Self {
        Self { first_version, end, ..Self::default() }
    }

    pub fn append(&mut self, mut other: Self) {
        self.seen.append(&mut other.seen);
        self.failed.append(&mut other.failed);
    }

    /// `read_at` is the lake as it was when the records were staged.
    pub async fn apply(&mut self, step: &mut Step<'_>, read_at: &Snapshot) -> Result<()> {
        self.settled_inputs.iter().for_each(|input| step.report.add(*input as usize, Outcome::Unchanged));
        if self.seen.is_empty() && self.failed.is_empty() {
            return Ok(());
        }
        self.seen.par_sort_unstable_by(|a, b| {
            a.print.cmp(&b.print).then_with(|| (a.key(), a.mark.position).cmp(&(b.key(), b.mark.position)))
        });
        self.failed.sort_by_key(|(mark, _)| mark.position);
        let has_stored = step.base.snapshot().files(&REVISION).next().is_some();
        if step.base.snapshot().changed_at(REVISION.name) > read_at.number {
            let known = known(&step.base, &REVISION).await?;
            self.unstage(step, |mark| known.contains(&short(&mark.digest))).await?;
        }

        let ids = KeySet::of_bytes(self.seen.iter().filter(|_| has_stored).map(|seen| &*seen.id));
        let rows = step.base.read(&RECORD, current::COLUMNS, Some(("source_id", ids))).await?;
        let mut currents = current::by_key(&rows)?;
        // Bytes that the lake lacks differ from the current ones, whatever those are.
        let is_synced = |seen: &Seen| step.inputs[seen.input as usize].produced_at.is_some();
        let compared =
            self.seen.iter().filter(|seen| has_stored && (!seen.mark.is_staged || is_synced(seen)));
        current::read_digests(&step.base, &mut currents, compared.map(Seen::key).collect()).await?;
        let same_json = bodies::json_prints(step, self.tied(&currents, step.inputs)).await?;
        let mut plan = self.plan(step, &currents, &same_json);

        self.set_aside(step, &mut plan).await?;
        let returns = plan.returns.iter().map(|index| &self.seen[*index]).zip(self.end..);
        bodies::store_again(step, returns.collect(), self.first_version).await?;
        self.unstage(step, |mark| plan.redundant.contains(&short(&mark.digest))).await?;
        // Those bodies are gone for good, so a later attempt cannot weigh them again.
        let gone = self.seen.extract_if(.., |seen| plan.redundant.contains(&short(&seen.mark.digest)));
        self.settled_inputs.extend(gone.map(|seen| seen.input));
        step.add_files(&[&REVISION, &RECORD, &AFFECTED]);
        step.touched.has_new_records |= !plan.winners.is_empty();
        Ok(step.transaction.retract(&RECORD_RETRACTION, plan.retracted)?)
    }

    /// Takes records out of the staged files.
    async fn unstage(&mut self, step: &mut Step<'_>, is_held: impl Fn(&Mark) -> bool) -> Result<()> {
        let marks = self
            .seen
            .iter_mut()
            .map(|seen| &mut seen.mark)
            .chain(self.failed.iter_mut().map(|(mark, _)| mark));
        let mut versions = Vec::new();
        for mark in marks.filter(|mark| mark.is_staged && is_held(mark)) {
            mark.is_staged = false;
            versions.push(self.first_version + mark.position);
        }
        versions.sort_unstable();
        for table in [&REVISION, &RECORD, &AFFECTED] {
            step.drop_rows(table, &versions).await?;
        }
        Ok(())
    }

    fn records(&self) -> impl Iterator<Item = &[Seen]> {
        self.seen.chunk_by(|a, b| a.print == b.print && a.key() == b.key())
    }

    /// The bodies that may be equal as JSON: those under one stamp, where `sync` fetched any of them.
    fn tied<'a>(&'a self, currents: &'a HashMap<Key<'a>, Current<'a>>, inputs: &[Input]) -> Vec<&'a [u8]> {
        let mut tied = Vec::new();
        for copies in self
            .records()
            .filter(|copies| copies.iter().any(|seen| inputs[seen.input as usize].produced_at.is_some()))
        {
            let current = currents
                .get(&copies[0].key())
                .map(|current| (current.sighting.modified_at, &current.digest[..]));
            let mut bodies: Vec<_> =
                copies.iter().map(|seen| (seen.modified_at, &seen.mark.digest[..])).chain(current).collect();
            bodies.sort_unstable();
            bodies.dedup();
            tied.extend(
                bodies.chunk_by(|a, b| a.0 == b.0).filter(|tie| tie.len() > 1).flatten().map(|body| body.1),
            );
        }
        tied
    }

    fn plan(
        &self,
        step: &mut Step,
        currents: &HashMap<Key, Current>,
        same_json: &HashMap<u128, u128>,
    ) -> Plan {
        let body = |digest: &[u8]| same_json.get(&short(digest)).copied().unwrap_or(short(digest));
        let mut plan = Plan::default();
        let (mut sightings, mut outcomes, mut start) = (Vec::new(), Vec::new(), 0);
        for copies in self.records() {
            let current = currents.get(&copies[0].key());
            sightings.clear();
            sightings.extend(copies.iter().map(|seen| {
                let Input { fetched_at, produced_at, .. } = step.inputs[seen.input as usize];
                let (body, is_new) = (body(&seen.mark.digest), seen.mark.is_staged);
                Sighting { body, modified_at: seen.modified_at, fetched_at, produced_at, is_new }
            }));
            let before = current.map(|current| Sighting { body: body(&current.digest), ..current.sighting });
            settle(copies[0].source, before, &sightings, &mut outcomes);

            let returning = outcomes.iter().position(|outcome| *outcome == Outcome::Reverted);
            let winner = returning.or_else(|| outcomes.iter().rposition(|outcome| outcome.becomes_current()));
            for (index, (seen, outcome)) in copies.iter().zip(&outcomes).enumerate() {
                step.report.add(seen.input as usize, *outcome);
                match outcome {
                    Outcome::Unchanged | Outcome::Reverted if seen.mark.is_staged => {
                        plan.redundant.insert(short(&seen.mark.digest));
                    }
                    Outcome::Unchanged | Outcome::Reverted => {}
                    _ if winner != Some(index) => {
                        plan.retracted.push(self.first_version + seen.mark.position)
                    }
                    _ => {}
                }
            }
            plan.returns.extend(returning.map(|index| start + index));
            plan.winners.extend(winner.map(|index| start + index));
            if let Some(Current { version, aliases: (lists, row), .. }) = current.filter(|_| winner.is_some())
            {
                plan.retracted.push(*version);
                step.touched.ids.extend(lists.get(*row).map(String::from));
            }
            start += copies.len();
        }
        plan
    }

    /// Lists the records that did not parse, and clears those that a good revision has replaced.
    async fn set_aside(&self, step: &mut Step<'_>, plan: &mut Plan) -> Result<()> {
        let listed =
            step.base.read(&SET_ASIDE, &[VERSION, "source", "source_id", "modified_at"], None).await?;
        if listed.is_empty() && self.failed.is_empty() {
            return Ok(());
        }
        let winners: HashMap<Key, &Seen> =
            plan.winners.iter().map(|index| (self.seen[*index].key(), &self.seen[*index])).collect();
        let is_replaced =
            |source: Option<Source>, id: Option<&str>, modified_at: Option<Time>, position: i64| {
                let winner = source.zip(id).and_then(|key| winners.get(&key));
                winner.is_some_and(|winner| {
                    winner.mark.position > position && Some(winner.modified_at) >= modified_at
                })
            };
        for batch in &listed {
            let (sources, ids) = (column::texts(batch, "source")?, column::texts(batch, "source_id")?);
            let (versions, stamps) = (column::ints(batch, VERSION)?, column::times(batch, "modified_at")?);
            let replaced = (0..batch.num_rows()).filter(|&row| {
                is_replaced(
                    Source::named(sources.value(row)),
                    ids.is_valid(row).then(|| ids.value(row)),
                    stamps.get(row),
                    -1,
                )
            });
            plan.retracted.extend(replaced.map(|row| versions.value(row)));
        }
        let mut rows = Vec::new();
        for (mark, record) in &self.failed {
            step.report.add_set_aside(record.clone());
            let (version, source_id) = (self.first_version + mark.position, record.source_id.as_deref());
            if mark.is_staged {
                plan.retracted.extend(
                    is_replaced(record.source, source_id, record.modified_at, mark.position)
                        .then_some(version),
                );
                rows.push(tables::SetAside {
                    version,
                    parser_version: PARSER_VERSION,
                    source: Source::name_or_unknown(record.source),
                    source_id,
                    modified_at: record.modified_at,
                    digest: mark.digest,
                    error: &record.error,
                });
            }
        }
        Ok(step.transaction.put(&SET_ASIDE, rows)?)
    }
}

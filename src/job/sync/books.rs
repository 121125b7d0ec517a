//! Counts what commits store: for each source its summary, and for each attempt its row.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use itertools::Itertools;

use super::attempt::{Attempt, Ending};
use super::drift;
use super::outbox::{Delivery, End};
use super::state::State;
use crate::job::import::{Counts, Report};
use crate::lake::Transaction;
use crate::upstream::tables::{self, AttemptRow, Hold};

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

/// What the commits so far have stored for an attempt that has not ended.
#[derive(Clone, Debug, Default)]
struct Progress {
    stored: u64,
    set_aside: u64,
    first_error: Option<String>,
}

/// What is known once a commit stands.
#[derive(Clone, Default)]
pub struct Books {
    pub tallies: Tallies,
    attempts: HashMap<String, Progress>,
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

    pub fn enter_changes(&mut self, delivery: &Delivery) {
        self.enter(&delivery.attempt, Counts { new: delivery.changes.len() as u64, ..Counts::default() });
    }

    /// Counts an import, and gives the rows by which its bad records hold their watermarks.
    pub fn enter_import(&mut self, carriers: &[&Delivery], report: &Report, state: &State) -> Vec<Hold> {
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

    pub async fn enter_drift(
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

    pub fn close(&mut self, attempt: &Attempt, end: &End) -> AttemptRow {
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

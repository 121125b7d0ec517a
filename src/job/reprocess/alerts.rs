//! Parses the body of every observation again, and checks the stored alert tables against a fold
//! of the whole log.
//!
//! An observation whose typed columns come out otherwise is ended, and added again with its old
//! place in the log. Webhooks that arrive meanwhile never make this start again.

use std::sync::Arc;

use anyhow::Result;
use arrow::array::{Array, AsArray, BooleanArray, RecordBatch, StringArray};
use arrow::compute::filter_record_batch;
use futures::{StreamExt, TryStreamExt, stream};

use super::Report;
use crate::alert::fold::{self, PROPERTY};
use crate::alert::tables::{OBSERVATION, OBSERVATION_RETRACTION, Observation};
use crate::alert::{Envelope, Kind, log};
use crate::column;
use crate::job::audit::Prints;
use crate::job::fold_alerts::is_folded_rightly;
use crate::job::parser_version::ALERTS;
use crate::json::Text;
use crate::lake::row::Rows;
use crate::lake::{DataFile, LAKE_COMMIT, Lake, Stage, Transaction, VERSION, new_versions};
use crate::query::Session;

const PARALLEL_FILES: usize = 4;

#[derive(Default)]
struct Outcome {
    parsed: u64,
    skipped: u64,
    ended: Vec<i64>,
}

fn text(column: &StringArray, row: usize) -> Option<Text<'_>> {
    column.is_valid(row).then(|| column.value(row).into())
}

/// Each row as today's parser gives it, under its old version. `None` if it has no body to parse.
fn reparse(batch: &RecordBatch) -> Result<Vec<Option<Observation<'_>>>> {
    let strings = |name| column::strings(batch, name);
    let (kinds, names, scopes) = (strings("kind")?, strings("repository_name")?, strings("hook_scope")?);
    let (deliveries, events, details) = (strings("delivery_id")?, strings("event_name")?, strings("detail")?);
    let (texts, raw, digests) =
        (strings("raw_json")?, column::bytes(batch, "raw_bytes")?, column::bytes(batch, "digest")?);
    let ints = |name| column::ints(batch, name);
    let (repositories, numbers) = (ints("repository_id")?, ints("alert_number")?);
    let (versions, positions, firsts) = (ints(VERSION)?, ints("position")?, ints("first_commit")?);
    let (times, private) = (column::times(batch, "observed_at")?, batch["is_private"].as_boolean());
    let parse = |row| {
        let body = texts
            .is_valid(row)
            .then(|| texts.value(row).as_bytes())
            .or(raw.is_valid(row).then(|| raw.value(row)))?;
        let (kind, observed_at) = (Kind::named(kinds.value(row))?, times.get(row)?);
        let parsed = match kind {
            Kind::Unreadable => Some(log::line(body, observed_at)).filter(|line| line.kind != kind.name())?,
            _ => Envelope {
                kind,
                observed_at,
                repository_id: repositories.is_valid(row).then(|| repositories.value(row)),
                repository_name: text(names, row),
                is_private: private.is_valid(row).then(|| private.value(row)),
                alert_number: numbers.is_valid(row).then(|| numbers.value(row)),
                hook_scope: text(scopes, row),
                delivery_id: text(deliveries, row),
                event_name: text(events, row),
                detail: text(details, row),
                body: Some(body),
            }
            .parse(),
        };
        Some(Observation {
            version: versions.value(row),
            position: positions.value(row),
            first_commit: firsts.is_valid(row).then(|| firsts.value(row)),
            digest: digests.is_valid(row).then(|| digests.value(row)),
            ..parsed
        })
    };
    Ok((0..batch.num_rows()).map(parse).collect())
}

async fn correct(
    lake: Lake,
    stage: Stage,
    file: Arc<DataFile>,
    ended: Arc<foldhash::HashSet<i64>>,
) -> Result<Outcome> {
    let batches = lake.rows(&OBSERVATION, &file, &[]).await?;
    let correct = move || {
        let (mut outcome, mut versions) = (Outcome::default(), new_versions()..);
        let mut writer = stage.writer(&OBSERVATION).for_source("dependabot");
        let mut fresh = Rows::new(&(OBSERVATION.columns)());
        for batch in batches {
            let batch = batch?;
            let is_current =
                BooleanArray::from_unary(column::ints(&batch, VERSION)?, |version| !ended.contains(&version));
            let batch = filter_record_batch(&batch, &is_current)?;
            let bodies = |name: &str| (batch.num_rows() - batch[name].null_count()) as u64;
            outcome.parsed += bodies("raw_json") + bodies("raw_bytes");
            outcome.skipped += bodies("body_digest").saturating_sub(bodies("raw_json") + bodies("raw_bytes"));

            let rows = reparse(&batch)?;
            rows.iter().flatten().for_each(|row| fresh.push(row));
            let (mut old, mut new) = (Prints::default(), Prints::default());
            old.add(&OBSERVATION, &batch)?;
            new.add(&OBSERVATION, &fresh.finish()?)?;
            let with_commits = rows.into_iter().zip(column::ints(&batch, LAKE_COMMIT)?.values());
            let differing = with_commits
                .filter_map(|(row, commit)| Some((row?, *commit)))
                .filter(|(row, _)| old.of(row.version) != new.of(row.version));
            for ((row, commit), version) in differing.zip(&mut versions) {
                outcome.ended.push(row.version);
                writer.push(&Observation {
                    version,
                    first_commit: row.first_commit.or(Some(commit)),
                    ..row
                })?;
            }
        }
        writer.finish()?;
        Ok(outcome)
    };
    tokio::task::spawn_blocking(correct).await?
}

pub async fn rebuild(transaction: &mut Transaction, before: &Session, report: &mut Report) -> Result<()> {
    ALERTS.check(transaction)?;
    let mut ended = foldhash::HashSet::default();
    for batch in before.read(&OBSERVATION_RETRACTION, &[VERSION], None).await? {
        ended.extend(column::ints(&batch, VERSION)?.values().iter().copied());
    }
    let (before, ended) = (before.at(before.snapshot().untracked()), Arc::new(ended));
    let (lake, stage) = (transaction.lake().clone(), transaction.stage().clone());
    let files: Vec<_> = before.snapshot().current_files(&OBSERVATION).cloned().collect();
    let tasks = stream::iter(files)
        .map(|file| tokio::spawn(correct(lake.clone(), stage.clone(), file, ended.clone())));
    let (outcomes, mut corrected): (Vec<_>, _) =
        (tasks.buffer_unordered(PARALLEL_FILES).try_collect().await?, Vec::new());
    for outcome in outcomes {
        let outcome = outcome?;
        report.documents += outcome.parsed;
        report.skipped += outcome.skipped;
        corrected.extend(outcome.ended);
    }

    report.is_fold_discarded = !corrected.is_empty() || !is_folded_rightly(&before).await?;
    if report.is_fold_discarded {
        ALERTS.claim(transaction)?;
        // Setting 0 overrules a fold that commits meanwhile. If it is 0 already, that fold must make this lose.
        if fold::folded_through(before.snapshot()) == 0 {
            transaction.property(PROPERTY);
        }
        transaction.set_property(PROPERTY, "0");
    }
    transaction.retract(&OBSERVATION_RETRACTION, corrected)?;
    ALERTS.confirm(transaction, &before, None).await
}

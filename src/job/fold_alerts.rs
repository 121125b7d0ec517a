//! Stores the alert tables, so that queries fold only the observations that come after.
//!
//! The rows come from the same views that queries use. The cost follows the alerts that have new
//! observations, and webhooks that arrive meanwhile never make it start again.

use anyhow::Result;
use datafusion::prelude::DataFrame;
use futures::TryStreamExt;

use super::parser_version::ALERTS;
use crate::alert::fold::{self, BY_ALERT, NAME, PROPERTY, REPEAT};
use crate::alert::tables::{FOLD_RETRACTION, OBSERVATION, OBSERVATION_RETRACTION};
use crate::column;
use crate::lake::{Lake, Stage, Table, Transaction, VERSION, new_versions};
use crate::query::{Part, Session, print};

/// A window holds its input, so a large log is folded in parts of about this many observations.
/// Each part scans the log again, so they are as large as 2 GB allows.
const PART_OBSERVATIONS: u64 = 2_000_000;
/// The inbox rule holds less of each.
const INBOX_PART_OBSERVATIONS: u64 = 4_000_000;

/// Returns the commit, or `None` if nothing was left to fold.
pub async fn fold_alerts(lake: &Lake) -> Result<Option<u64>> {
    Ok(lake.transact("fold alerts", fold_into).await?.1)
}

async fn fold_into(transaction: &mut Transaction) -> Result<()> {
    // Another fold, or a reprocess, changes the property and so makes this one start again.
    transaction.property(PROPERTY);
    transaction.depend_on(&OBSERVATION_RETRACTION);
    let base = transaction.base().untracked();
    if !fold::has_unfolded(&base) || !ALERTS.may_write(&base) {
        return Ok(());
    }
    ALERTS.claim(transaction)?;
    transaction.set_property(PROPERTY, &base.number.to_string());
    let session = Session::new(transaction.lake(), base)?;
    transaction.retract(&FOLD_RETRACTION, outdated(&session).await?)?;
    write(&session, transaction.stage()).await
}

/// Whether the stored tables say what a fold of the whole log does.
pub async fn is_folded_rightly(session: &Session) -> Result<bool> {
    if fold::folded_through(session.snapshot()) == 0 {
        return Ok(true);
    }
    let of_view = async |session: &Session, view: &str| print::of_query(session.view(view).await?).await;
    let afresh = with_repeats(&session.at(fold::with_line_at(session.snapshot(), 0))).await?;
    // Each fold adds its own rows of names, so only the last sightings can be compared.
    let names = "select repository_id, repository_name, max(named_at) from alert_name group by 1, 2";
    let of_names = async |session: &Session| print::of_query(session.sql(names).await?).await;
    let mut is_right = of_view(session, REPEAT.view).await? == of_view(&afresh, REPEAT.view).await?
        && of_names(session).await? == of_names(&afresh).await?;

    let mut sums = [0_u64; BY_ALERT.len()];
    for part in parts(&afresh, PART_OBSERVATIONS) {
        let afresh = with_steps(&afresh, part).await?;
        for (folded, sum) in BY_ALERT.iter().zip(&mut sums) {
            *sum = sum.wrapping_add(of_view(&afresh, folded.fold).await?);
        }
    }
    for (folded, sum) in BY_ALERT.iter().zip(sums) {
        is_right &= of_view(session, folded.view).await? == sum;
    }
    Ok(is_right)
}

/// The versions of the stored rows that this fold replaces.
async fn outdated(session: &Session) -> Result<Vec<i64>> {
    let sql = match fold::folded_through(session.snapshot()) {
        0 => {
            let each = fold::all().map(|folded| format!("select version from stored.{}", folded.table.name));
            each.collect::<Vec<_>>().join(" union ")
        }
        _ => "select version from stored.folded_state
              left semi join alert_unfolded using (repository_id, alert_number)"
            .into(),
    };
    let mut versions = Vec::new();
    for batch in session.batches(&sql, &[]).await? {
        versions.extend(column::ints(&batch, VERSION)?.values());
    }
    Ok(versions)
}

fn parts(session: &Session, observations: u64) -> impl Iterator<Item = Part> + use<> {
    let (snapshot, through) = (session.snapshot(), fold::folded_through(session.snapshot()));
    let unfolded = snapshot.files(&OBSERVATION).filter(|file| file.last_commit() > through);
    Part::all(unfolded.map(|file| file.rows).sum::<u64>().div_ceil(observations))
}

/// `session`, with the inbox rule run once.
async fn with_repeats(session: &Session) -> Result<Session> {
    let mut batches = Vec::new();
    for part in parts(session, INBOX_PART_OBSERVATIONS) {
        let session = session.narrowed("alert_delivery", part, &["delivery_id"]).await?;
        batches.extend(session.view(REPEAT.fold).await?.collect().await?);
    }
    session.with_result(REPEAT.fold, session.columns(REPEAT.fold).await?, batches)
}

/// `session`, with the alerts of one part only, and their lifecycles run once.
async fn with_steps(session: &Session, part: Part) -> Result<Session> {
    let key = ["repository_id", "alert_number"];
    let session =
        session.narrowed("alert_event", part, &key).await?.narrowed("alert_body", part, &key).await?;
    session.with_stored("alert_step").await?.with_stored("alert_transition_fold").await
}

async fn write(session: &Session, stage: &Stage) -> Result<()> {
    let session = with_repeats(session).await?;
    for (folded, order) in [(&REPEAT, "observation"), (&NAME, "repository_id")] {
        let sql = format!("select *, {} as version from {} order by {order}", new_versions(), folded.fold);
        store(stage, folded.table, session.sql(&sql).await?).await?;
    }
    for part in parts(&session, PART_OBSERVATIONS) {
        // All of an alert's rows share a version, so that one retraction ends them.
        let numbered = format!(
            "select *, {} + cast(row_number() over (order by repository_id, alert_number) as bigint) as version
             from (select distinct repository_id, alert_number from alert_step)",
            new_versions()
        );
        let session = with_steps(&session, part).await?;
        let session = session.with_frame("alert_version", session.sql(&numbered).await?);
        let session = session.with_stored("alert_version").await?;
        for folded in &BY_ALERT {
            let sql = format!(
                "select * from alert_version inner join {} using (repository_id, alert_number) order by version",
                folded.fold
            );
            store(stage, folded.table, session.sql(&sql).await?).await?;
        }
    }
    Ok(())
}

async fn store(stage: &Stage, table: &'static Table, rows: DataFrame) -> Result<()> {
    let (mut writer, mut batches) = (stage.writer(table), rows.execute_stream().await?);
    while let Some(batch) = batches.try_next().await? {
        writer.write(&batch)?;
    }
    Ok(writer.finish()?)
}

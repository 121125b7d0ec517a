//! Stores the alert tables, so that queries fold only the observations that come after.
//!
//! The rows come from the same views that queries use. The cost follows the alerts that have new
//! observations, and webhooks that arrive meanwhile never make it start again.

use anyhow::Result;
use futures::TryStreamExt;

use super::parser_version::ALERTS;
use crate::alert::fold::{self, PROPERTY};
use crate::alert::tables::{FOLD_RETRACTION, FOLDED_REPEAT, FOLDED_STATE, FOLDED_TRANSITION, OBSERVATION};
use crate::column;
use crate::lake::{Lake, Stage, Table, VERSION, new_versions};
use crate::query::Session;

/// A window holds its input, so a large log is folded in parts of about this many observations.
const PART_OBSERVATIONS: u64 = 2_000_000;

/// Returns the commit, or `None` if nothing was left to fold.
pub async fn fold_alerts(lake: &Lake) -> Result<Option<u64>> {
    loop {
        let mut transaction = lake.begin("fold alerts").await?;
        // Another fold, or a reprocess, changes the property and so makes this one start again.
        transaction.property(PROPERTY);
        transaction.base().files(&crate::alert::tables::OBSERVATION_RETRACTION).next();
        let base = transaction.base().untracked();
        let through = fold::folded_through(&base);
        if base.changed_at(OBSERVATION.name) <= through || !ALERTS.may_write(&base) {
            return Ok(None);
        }
        ALERTS.claim(&mut transaction)?;
        transaction.set_property(PROPERTY, &base.number.to_string());
        let session = Session::new(lake, base)?;
        transaction.retract(&FOLD_RETRACTION, outdated(&session, through).await?)?;
        write(&session, transaction.stage(), through).await?;
        let attempt = transaction.commit().await?;
        if attempt.is_settled() {
            return Ok(attempt.number());
        }
    }
}

/// The versions of the stored rows that this fold replaces.
async fn outdated(session: &Session, through: u64) -> Result<Vec<i64>> {
    let sql = match through {
        0 => {
            "select version from stored.folded_state union select version from stored.folded_repeat
              union select version from stored.folded_transition"
        }
        _ => {
            "select version from stored.folded_state left semi join alert_unfolded using (repository_id, alert_number)"
        }
    };
    let mut versions = Vec::new();
    for batch in session.batches(sql, &[]).await? {
        versions.extend(column::ints(&batch, VERSION)?.values());
    }
    Ok(versions)
}

async fn write(session: &Session, stage: &Stage, through: u64) -> Result<()> {
    let repeats =
        format!("select *, {} as version from alert_repeat_fold order by observation", new_versions());
    let session = session.with_stored("alert_repeat_fold").await?;
    store(&session, stage, &FOLDED_REPEAT, &repeats).await?;

    let unfolded = session.snapshot().files(&OBSERVATION).filter(|file| file.last_commit() > through);
    let parts = unfolded.map(|file| file.rows).sum::<u64>().div_ceil(PART_OBSERVATIONS).max(1);
    for part in 0..parts {
        let in_part = format!("abs(repository_id % {parts}) = {part}");
        let events = session.sql(&format!("select * from alert_event where {in_part}")).await?;
        // An alert's state and its transitions share a version, so that one retraction ends both.
        let numbered = format!(
            "select *, {} + cast(row_number() over (order by repository_id, alert_number) as bigint) as version
             from (select distinct repository_id, alert_number from alert_step)",
            new_versions()
        );
        let session = session.with_frame("alert_event", events).with_stored("alert_step").await?;
        let session = session
            .with_frame("alert_version", session.sql(&numbered).await?)
            .with_stored("alert_version")
            .await?;
        for (table, view) in
            [(&FOLDED_STATE, "alert_state_fold"), (&FOLDED_TRANSITION, "alert_transition_fold")]
        {
            let sql = format!(
                "select * from alert_version inner join {view} using (repository_id, alert_number) order by version"
            );
            store(&session, stage, table, &sql).await?;
        }
    }
    Ok(())
}

async fn store(session: &Session, stage: &Stage, table: &'static Table, sql: &str) -> Result<()> {
    let (mut writer, mut batches) = (stage.writer(table), session.sql(sql).await?.execute_stream().await?);
    while let Some(batch) = batches.try_next().await? {
        writer.write(&batch)?;
    }
    Ok(writer.finish()?)
}

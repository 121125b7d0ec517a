//! The alert sections of `status`.

use anyhow::Result;
use serde_json::json;

use super::{Status, Tally};
use crate::alert::tables::OBSERVATION;
use crate::job::alerts::Summary;
use crate::query::Session;
use crate::text::grouped;
use crate::time;

pub async fn read(session: &Session) -> Result<impl FnOnce(&mut Status)> {
    let figures = match session.snapshot().files(&OBSERVATION).next() {
        Some(_) => Some(figures(session).await?),
        None => None,
    };
    Ok(move |status: &mut Status| {
        let Some((lifecycles, summary)) = figures else { return };
        status.add_tallies("alerts", "Alerts", lifecycles);
        let counts =
            summary.metrics.iter().map(|(name, count)| [name.clone(), grouped(count.cast_unsigned())]);
        let last = summary.last_delivery_at.map(|at| ["last delivery".into(), time::show(at)]);
        status.page.section("Sync metrics", counts.chain(last));
        status.json.insert("sync_metrics".into(), json!(summary.metrics));
        status.json.insert("last_delivery_at".into(), json!(summary.last_delivery_at));
    })
}

/// The alerts are folded once, into the few columns that the lifecycles and `sync_metrics` read.
async fn figures(session: &Session) -> Result<(Vec<Tally>, Summary)> {
    let counted = "select repository_id, alert_number, lifecycle, known_lifecycle, missing_reason,
                       has_withdrawn_webhook, has_api_410, late_snapshot_count
                   from alert_state";
    let session =
        session.with_frame("alert_state", session.sql(counted).await?).with_stored("alert_state").await?;
    let by_lifecycle = "select lifecycle as name, count(*) as count from alert_state group by 1 order by 1";
    tokio::try_join!(session.rows(by_lifecycle, &[]), Summary::read(&session))
}

//! The alert sections of `status`.

use anyhow::Result;
use serde_json::json;

use super::Status;
use super::advisories::{Tally, add_tallies};
use crate::alert::tables::OBSERVATION;
use crate::job::alerts::Summary;
use crate::query::Session;
use crate::text::grouped;
use crate::time;

pub async fn add(status: &mut Status, session: &Session) -> Result<()> {
    if session.snapshot().files(&OBSERVATION).next().is_none() {
        return Ok(());
    }
    let by_lifecycle = "select lifecycle as name, count(*) as count from alert_state group by 1 order by 1";
    let (lifecycles, summary): (Vec<Tally>, _) =
        tokio::try_join!(session.rows(by_lifecycle, &[]), Summary::read(session))?;
    add_tallies(status, "alerts", "Alerts", lifecycles);
    let counts = summary.metrics.iter().map(|(name, count)| [name.clone(), grouped(count.cast_unsigned())]);
    let last = summary.last_delivery_at.map(|at| ["last delivery".into(), time::show(at)]);
    status.page.section("Sync metrics", counts.chain(last));
    status.json.insert("sync_metrics".into(), json!(summary.metrics));
    status.json.insert("last_delivery_at".into(), json!(summary.last_delivery_at));
    Ok(())
}

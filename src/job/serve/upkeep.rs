//! What the server does after deliveries, away from their path: it reports quarantined ones, and
//! keeps the alert tables quick to query.

use std::time::{Duration, Instant};

use anyhow::Result;
use serde::Deserialize;
use tokio::sync::watch;

use crate::alert::fold::with_line_at;
use crate::alert::tables;
use crate::job::compact::merge_small_files;
use crate::job::fold_alerts::fold_alerts;
use crate::lake::Lake;
use crate::query::Session;

/// After a round, rest this many times as long as it took, so upkeep stays a small share of the work.
const REST_FACTOR: u32 = 4;
const LEAST_REST: Duration = Duration::from_millis(250);
/// Tidy once this many commits have come since the last time.
const TIDY_COMMITS: u64 = 100;

/// Ends, after a last round, when `commits` closes. `start` is the newest commit at start-up.
pub async fn run(lake: Lake, start: u64, mut commits: watch::Receiver<()>) {
    let (mut reported, mut tidied) = (start, start);
    while commits.changed().await.is_ok() {
        let started = Instant::now();
        match report_quarantined(&lake, reported).await {
            Ok(through) => reported = through,
            Err(error) => {
                tracing::warn!(error = format!("{error:#}"), "could not check for quarantined deliveries")
            }
        }
        if reported - tidied >= TIDY_COMMITS && commits.has_changed().is_ok() {
            tidied = reported;
            if let Err(error) = tidy(&lake).await {
                tracing::warn!(error = format!("{error:#}"), "could not tidy the alert tables");
            }
        }
        let mut closing = commits.clone();
        let closed = async { while closing.changed().await.is_ok() {} };
        let _ = tokio::time::timeout((started.elapsed() * REST_FACTOR).max(LEAST_REST), closed).await;
    }
}

async fn tidy(lake: &Lake) -> Result<()> {
    fold_alerts(lake).await?;
    for table in tables::ALL {
        merge_small_files(lake, lake.head().await?, table).await?;
    }
    Ok(())
}

/// Logs the deliveries quarantined after commit `since`, and returns the commit that it got to.
/// The log decides, so a forgery is found even if another receiver took the original.
async fn report_quarantined(lake: &Lake, since: u64) -> Result<u64> {
    #[derive(Deserialize)]
    struct Quarantined {
        hook_scope: String,
        delivery_id: String,
    }
    let head = lake.head().await?;
    let session = Session::new(lake, with_line_at(&head, since))?.single_threaded();
    let sql = "select hook_scope, delivery_id from alert_repeat_fold inner join stored.observation
               on alert_repeat_fold.observation = observation.version
               where disposition = 'quarantined' and lake_commit > $1";
    for Quarantined { hook_scope, delivery_id } in session.rows(sql, &[since.cast_signed().into()]).await? {
        tracing::error!(
            ?hook_scope,
            ?delivery_id,
            "security: a delivery id came again with another payload, and is quarantined"
        );
    }
    Ok(head.number)
}

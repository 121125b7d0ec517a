//! The scheduled job. Each step is safe beside writers, readers and another `compact`, and changes
//! no answer to any query, at any commit. Retention, which is off unless set, is the one exception.

mod expire;
mod log_copy;
mod merge;
mod plan;
mod retention;
mod rewrite;

use std::time::Duration;

use anyhow::Result;
use chrono::TimeDelta;
use serde::Deserialize;

pub use self::expire::Expiry;
pub use self::log_copy::forget_log_copy;
pub use self::merge::{Moved, Tally, merge_small_files};
pub use self::retention::bodies_dropped_before;
use super::fold_alerts::fold_alerts;
use super::keep_exposure::keep_exposure;
use super::seal;
use crate::lake::Lake;
use crate::time;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CompactConfig {
    /// How long a replaced file stays for the readers that started before it was replaced.
    #[serde(deserialize_with = "time::duration")]
    pub grace: Duration,
}

impl Default for CompactConfig {
    fn default() -> Self {
        Self { grace: Duration::from_hours(24) }
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RetentionConfig {
    /// How long the raw body of an alert observation is kept. Without it, for ever.
    #[serde(deserialize_with = "time::duration")]
    pub alert_bodies: Option<Duration>,
}

#[derive(Debug, Default)]
pub struct Report {
    pub moved: Moved,
    pub dropped_bodies: u64,
    pub expiry: Expiry,
}

/// Folds the alerts, stores exposure, seals, merges, drops old bodies and expires. A dry run writes nothing.
pub async fn compact(
    lake: &Lake,
    config: &CompactConfig,
    retention: &RetentionConfig,
    is_dry_run: bool,
) -> Result<Report> {
    let (head, mut report) = (lake.snapshot().await?, Report::default());
    // The files of the commits beyond a gap would pass for leftovers.
    lake.check_no_gap().await?;
    if is_dry_run {
        report.moved = merge::preview(&head);
    } else {
        fold_alerts(lake).await?;
        keep_exposure(lake).await?;
        // Sealing comes before merging, so that what is sealed is what the writers wrote.
        let mut transaction = lake.begin("compact").await?;
        let base = transaction.base().untracked();
        seal::extend(&mut transaction, &base).await?;
        log_copy::extend(&mut transaction).await?;
        // If this is lost, another `compact` has just done the same.
        let _ = transaction.commit().await?;
        report.moved = merge::merge(lake).await?;
    }
    if let Some(age) = retention.alert_bodies {
        let lake = if is_dry_run { &lake.rehearsal()? } else { lake };
        report.dropped_bodies =
            retention::drop_bodies(lake, time::now() - TimeDelta::from_std(age)?, is_dry_run).await?;
    }
    report.expiry = expire::expire(lake, TimeDelta::from_std(config.grace)?, is_dry_run).await?;
    Ok(report)
}

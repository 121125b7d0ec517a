//! How fresh each source is, for `status` and `/metrics`.

use std::sync::atomic::AtomicI64;

use anyhow::Result;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use serde::{Deserialize, Serialize};

use crate::query::Session;
use crate::time::{self, Time};
use crate::upstream::tables::ATTEMPT;

/// A row of the view `sync_status`.
#[derive(Debug, Deserialize, Serialize)]
pub struct SourceStatus {
    pub source: String,
    pub last_successful_window_end: Option<Time>,
    pub age_seconds: Option<i64>,
    pub last_run_at: Time,
    pub failed_window_count: i64,
    pub last_error: Option<String>,
    pub held_record_count: i64,
    pub quota_remaining: Option<i64>,
}

/// Each source that has ever been synced.
pub async fn read(session: &Session) -> Result<Vec<SourceStatus>> {
    session.single_threaded().rows_if_stored(&ATTEMPT, "select * from sync_status order by source", &[]).await
}

/// Adds a gauge for each figure, labelled by source. Ages are as of now, however old `sources` is.
pub fn register(registry: &mut Registry, sources: &[SourceStatus]) {
    let mut gauge = |name: &str, help: &str, figure: fn(&SourceStatus) -> Option<i64>| {
        let family = Family::<[(&str, String); 1], Gauge<i64, AtomicI64>>::default();
        for (source, value) in sources.iter().filter_map(|source| Some((source, figure(source)?))) {
            family.get_or_create(&[("source", source.source.clone())]).set(value);
        }
        registry.register(name, help, family);
    };
    gauge("source_age_seconds", "Time since the source's watermark", |source| {
        Some((time::now() - source.last_successful_window_end?).num_seconds())
    });
    gauge("source_failed_windows", "Windows that failed in the last run", |source| {
        Some(source.failed_window_count)
    });
    gauge("source_held_records", "Bad records that hold the watermark", |source| {
        Some(source.held_record_count)
    });
    gauge("source_quota_remaining", "Requests that the service last allowed", |source| {
        source.quota_remaining
    });
}

//! The sections of `status` on syncing.

use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Status;
use crate::cli::note;
use crate::job::sync::Source;
use crate::job::sync::status::{self, SourceStatus};
use crate::query::Session;
use crate::text::grouped;
use crate::time;

#[derive(Debug, clap::Args)]
pub struct Staleness {
    /// Exit 3 if a synced source's watermark is older than this, such as 24h, or if none is synced
    #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
    fail_stale: Option<Duration>,
    /// Check only these sources for --fail-stale
    #[arg(
        long = "source",
        value_name = "SOURCE",
        value_delimiter = ',',
        requires = "fail_stale",
        ignore_case = true
    )]
    sources: Vec<Source>,
}

#[derive(Deserialize, Serialize)]
struct Drift {
    source: String,
    field: String,
    expected_type: Option<String>,
    found_type: String,
    record_count: u64,
    example_id: String,
}

/// What adds the sections also says whether a source is too stale.
pub async fn read(session: &Session, staleness: &Staleness) -> Result<impl FnOnce(&mut Status) -> bool> {
    let sources = status::read(session).await?;
    let drifts: Vec<Drift> = match sources.is_empty() {
        true => Vec::new(),
        false => session.rows("select * from schema_drift order by source, field, found_type", &[]).await?,
    };
    Ok(move |status: &mut Status| {
        status.page.section("Sync", sources.iter().map(row));
        let errors =
            sources.iter().filter_map(|source| Some([source.source.clone(), source.last_error.clone()?]));
        status.page.section("Failed windows (see sync_window)", errors);
        let fields = drifts.iter().map(|drift| {
            let change =
                drift.expected_type.as_ref().map_or("new".into(), |expected| format!("was {expected}, now"));
            let seen = format!("in {} record(s), such as {}", grouped(drift.record_count), drift.example_id);
            [drift.source.clone(), drift.field.clone(), format!("{change} {}", drift.found_type), seen]
        });
        status.page.section("New or retyped upstream fields (see schema_drift)", fields);
        status.json.insert("sync".into(), json!(sources));
        status.json.insert("schema_drift".into(), json!(drifts));
        staleness.is_matched(&sources)
    })
}

fn age(source: &SourceStatus) -> Option<Duration> {
    source.age_seconds.map(|seconds| Duration::from_secs(seconds.try_into().unwrap_or(0)))
}

fn row(source: &SourceStatus) -> [String; 3] {
    let freshness =
        source.last_successful_window_end.zip(age(source)).map_or("no watermark yet".into(), |(at, age)| {
            format!("current to {} ({} ago)", time::show(at), humantime::format_duration(age))
        });
    let facts = [
        Some(format!("{} failed window(s)", source.failed_window_count)),
        (source.held_record_count > 0).then(|| format!("held by {} bad record(s)", source.held_record_count)),
        source.quota_remaining.map(|quota| format!("quota {quota}")),
    ];
    [source.source.clone(), freshness, itertools::join(facts.iter().flatten(), ", ")]
}

impl Staleness {
    fn is_matched(&self, synced: &[SourceStatus]) -> bool {
        let Some(limit) = self.fail_stale else { return false };
        let checked: Vec<&str> = match &self.sources[..] {
            [] => synced.iter().map(|source| source.source.as_str()).collect(),
            named => named.iter().map(|source| source.name()).collect(),
        };
        let is_fresh = |name: &str| {
            synced.iter().find(|source| source.source == name).and_then(age).is_some_and(|age| age <= limit)
        };
        let stale: Vec<_> = checked.iter().filter(|name| !is_fresh(name)).collect();
        if checked.is_empty() {
            note("stale: no source has been synced");
        } else if !stale.is_empty() {
            note(&format!("stale: {}", itertools::join(&stale, ", ")));
        }
        checked.is_empty() || !stale.is_empty()
    }
}

//! A row of each `queries/steps/report_*.sql`. Where a view lists only the first few of something,
//! `total_count` says how many there are.

use serde::Deserialize;

use super::words::{Count, Day, Days, Link, Share};

pub const SEVERITIES: [&str; 5] = ["critical", "high", "medium", "low", "unrated"];

#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub struct BySeverity {
    critical: Count,
    high: Count,
    medium: Count,
    low: Count,
    unrated: Count,
}

impl BySeverity {
    /// In the order of [`SEVERITIES`].
    pub fn counts(&self) -> [Count; 5] {
        [self.critical, self.high, self.medium, self.low, self.unrated]
    }

    pub fn total(&self) -> Count {
        Count(self.counts().iter().map(|count| count.0).sum())
    }

    /// The name, start and length of each part of a bar.
    pub fn parts(&self) -> Vec<(&'static str, u64, Count)> {
        let parts = SEVERITIES.into_iter().zip(self.counts()).filter(|(_, count)| count.any());
        let placed = parts.scan(0, |end, (name, count)| {
            *end += count.0;
            Some((name, *end - count.0, count))
        });
        placed.collect()
    }
}

#[derive(Debug, Default, Deserialize)]
pub struct Total {
    pub open_count: Count,
    pub kev_count: Count,
    pub overdue_count: Count,
    pub due_soon_count: Count,
    pub new_count: Count,
    pub unowned_count: Count,
}

#[derive(Debug, Deserialize)]
pub struct Priority {
    pub canonical_id: Option<String>,
    pub summary: Option<String>,
    pub package_name: Option<String>,
    pub fixed_version: Option<String>,
    pub severity: String,
    pub is_kev: bool,
    pub is_malware: bool,
    pub epss_score: Option<Share>,
    pub days_left: Option<Days>,
    /// The repository or project that is due first.
    pub repository_name: Option<String>,
    pub html_url: Link,
    pub team: String,
    pub other_count: Count,
    pub total_count: Count,
}

#[derive(Debug, Deserialize)]
pub struct Team {
    pub team: String,
    #[serde(flatten)]
    pub open: BySeverity,
    pub kev_count: Count,
    pub overdue_count: Count,
    pub longest_overdue: Option<Days>,
    pub total_count: Count,
}

#[derive(Debug, Deserialize)]
pub struct OpenDay {
    pub day: Day,
    #[serde(flatten)]
    pub open: BySeverity,
    pub overdue_count: Count,
}

#[derive(Debug, Deserialize)]
pub struct Outcome {
    pub day: Day,
    pub fixed_count: Count,
    pub dismissed_count: Count,
    pub withdrawn_count: Count,
}

#[derive(Debug, Deserialize)]
pub struct Resolution {
    pub severity: String,
    pub fixed_count: Count,
    pub median: Days,
    pub slowest_tenth: Days,
    pub on_time: Option<Share>,
}

#[derive(Debug, Default, Deserialize)]
pub struct Coverage {
    pub active_count: Count,
    pub covered_count: Count,
    pub gap_count: Count,
    pub sbom_count: Count,
    pub unowned_count: Count,
    pub archived_count: Count,
    pub project_count: Count,
}

#[derive(Debug, Deserialize)]
pub struct Gap {
    pub repository_name: Option<String>,
    pub team: String,
    pub is_unreadable: bool,
    pub detail: Option<String>,
    pub total_count: Count,
}

#[derive(Debug, Deserialize)]
pub struct Suppression {
    pub canonical_id: Option<String>,
    pub package_name: Option<String>,
    pub severity: String,
    pub repository_name: Option<String>,
    pub html_url: Link,
    pub author: Option<String>,
    pub reason: Option<String>,
    pub comment: Option<String>,
    pub last_day: Option<Day>,
    pub total_count: Count,
}

#[derive(Debug, Default, Deserialize)]
pub struct SyncMetrics {
    pub withdrawn_webhook_count: Count,
    pub api_410_count: Count,
    pub missing_candidate_count: Count,
    pub duplicate_delivery_count: Count,
    pub late_snapshot_suppressed_count: Count,
    pub ticket_reconciliation_error_count: Count,
}

#[derive(Debug, Deserialize)]
pub struct Missing {
    pub repository_name: Option<String>,
    pub alert_number: i64,
    pub html_url: Link,
    pub package_name: Option<String>,
    pub waited_days: Days,
    pub total_count: Count,
}

#[derive(Debug, Deserialize)]
pub struct Source {
    pub source: String,
    pub record_count: Option<Count>,
    pub is_synced: bool,
    pub age: Option<Days>,
    pub is_stale: bool,
    pub failed_window_count: Count,
}

#[derive(Debug, Deserialize)]
pub struct Failure {
    pub source: String,
    pub part: String,
    pub day: Day,
    pub error: Option<String>,
    pub total_count: Count,
}

#[derive(Debug, Deserialize)]
pub struct ChangeCount {
    pub change_type: String,
    pub change_count: Count,
}

#[derive(Debug, Deserialize)]
pub struct Change {
    pub canonical_id: String,
    pub summary: Option<String>,
    pub severity: String,
    pub is_kev: bool,
    pub change_type: String,
    pub changed_fields: String,
    pub open_count: Count,
}

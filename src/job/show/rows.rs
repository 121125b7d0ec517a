//! What `show` says of an advisory, as its JSON has it.

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

use crate::job::inventory::show::Finding;
use crate::time::Time;

#[derive(Debug, Serialize)]
pub struct Advisory {
    #[serde(flatten)]
    pub canonical: Canonical,
    pub description: Option<String>,
    pub epss: Option<Epss>,
    pub kev: Option<Kev>,
    pub records: Vec<Record>,
    pub affected: Vec<Affected>,
    pub history: Vec<Change>,
    /// Empty unless `sync --nvd-history` has run.
    pub nvd_history: Vec<NvdChange>,
    /// Those of tracked projects, the open ones first.
    pub findings: Vec<Finding>,
    /// Those that are not closed come first.
    pub alerts: Vec<Alert>,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct Alert {
    pub repository_id: i64,
    pub repository_name: Option<String>,
    pub alert_number: i64,
    pub lifecycle: String,
    pub package_name: Option<String>,
    pub manifest_path: Option<String>,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct Canonical {
    #[serde(skip_serializing)]
    pub(super) version: i64,
    pub canonical_id: String,
    pub status: String,
    pub has_conflict: bool,
    pub is_malware: bool,
    pub aliases: Vec<String>,
    pub summary: Option<String>,
    pub severity: Option<String>,
    pub cvss_score: Option<f64>,
    pub cvss_vector: Option<String>,
    pub cvss_provider: Option<String>,
    pub cwe_ids: Vec<String>,
    pub published_at: Option<Time>,
    pub latest_modified_at: Time,
    #[serde(skip_serializing)]
    pub(super) summary_record: Option<i64>,
    #[serde(skip_serializing)]
    pub(super) description_record: Option<i64>,
    #[serde(skip_serializing)]
    pub(super) severity_record: Option<i64>,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct Record {
    #[serde(skip_serializing)]
    pub(super) version: i64,
    pub source: String,
    pub source_id: String,
    pub status: String,
    pub modified_at: Time,
    #[serde(skip_serializing)]
    pub(super) description: Option<String>,
    /// The advisory's fields that came from this record.
    #[serde(default)]
    pub gives: Vec<String>,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct Affected {
    #[serde(skip_serializing)]
    pub(super) version: i64,
    #[serde(default)]
    pub source_id: String,
    pub is_live: bool,
    pub ecosystem: Option<String>,
    pub package_name: Option<String>,
    pub ranges: String,
    #[serde(deserialize_with = "lines")]
    pub versions: Vec<String>,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct Epss {
    pub epss_score: f64,
    pub epss_percentile: Option<f64>,
    pub score_date: Option<NaiveDate>,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct Kev {
    pub date_added: Option<NaiveDate>,
    pub due_date: Option<NaiveDate>,
    pub is_used_by_ransomware: bool,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct Change {
    pub lake_commit: i64,
    pub changed_at: Time,
    pub change_type: String,
    pub cause: String,
    pub changed_fields: Vec<String>,
    pub successor_id: Option<String>,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct NvdChange {
    pub change_id: String,
    pub created_at: Option<Time>,
    pub event_name: Option<String>,
    pub source_identifier: Option<String>,
}

fn lines<'de, D: serde::Deserializer<'de>>(text: D) -> Result<Vec<String>, D::Error> {
    Ok(String::deserialize(text)?.lines().map(String::from).collect())
}

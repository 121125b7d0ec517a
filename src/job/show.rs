//! Finds an advisory by any of its ids, with everything that the lake says about it.

use anyhow::Result;
use chrono::NaiveDate;
use datafusion::common::ScalarValue;
use datafusion::prelude::{DataFrame, col};
use itertools::Itertools;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::inventory::show::{Finding, findings_of_advisory};
use crate::advisory::id;
use crate::advisory::tables::{AFFECTED, CANONICAL, RECORD};
use crate::alert::tables::OBSERVATION;
use crate::lake::{Table, VERSION};
use crate::query::{KeySet, Session, output};
use crate::time::Time;
use crate::upstream::tables::NVD_CHANGE;

/// A superseded id is followed through at most this many successors.
const MAX_SUCCESSORS: usize = 32;

/// Ways from an id to its advisories, cheapest first. `{id}` stands for the compared column.
const LOOKUPS: [(&str, &str); 3] = [
    ("source_id", "select canonical_id from stored.member where {id} = $1"),
    (
        "id",
        "select canonical_id from (select canonical_id, unnest(aliases) as id from stored.canonical) where {id} = $1",
    ),
    (
        "alias_value",
        "select canonical_id from advisory_alias inner join advisory_member using (source, source_id)
         where relation = 'alias' and {id} = $1",
    ),
];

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
    version: i64,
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
    summary_record: Option<i64>,
    #[serde(skip_serializing)]
    description_record: Option<i64>,
    #[serde(skip_serializing)]
    severity_record: Option<i64>,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct Record {
    #[serde(skip_serializing)]
    version: i64,
    pub source: String,
    pub source_id: String,
    pub status: String,
    pub modified_at: Time,
    #[serde(skip_serializing)]
    description: Option<String>,
    /// The advisory's fields that came from this record.
    #[serde(default)]
    pub gives: Vec<String>,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct Affected {
    #[serde(skip_serializing)]
    version: i64,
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

/// The advisories that `typed` names in any letter case: several for a bundle, none if unknown.
pub async fn advisories(session: &Session, typed: &str) -> Result<Vec<Advisory>> {
    let mut id = id::usual_case(typed);
    for _ in 0..MAX_SUCCESSORS {
        let found = find(session, &id).await?;
        if !found.is_empty() {
            let mut advisories = Vec::new();
            for canonical in found {
                advisories.push(describe(session, canonical).await?);
            }
            return Ok(advisories);
        }
        let sql = "select successor_id from stored.change where upper(canonical_id) = $1 order by lake_commit desc limit 1";
        let Some(successor) = texts(session, sql, &id.to_uppercase()).await?.pop() else { break };
        id = successor;
    }
    Ok(Vec::new())
}

/// The distinct values of a query's one column.
async fn texts(session: &Session, sql: &str, parameter: &str) -> Result<Vec<String>> {
    let rows: Vec<std::collections::BTreeMap<String, Option<String>>> =
        session.rows(sql, &[parameter.into()]).await?;
    Ok(rows.into_iter().flat_map(|row| row.into_values()).flatten().unique().collect())
}

async fn rows<T: DeserializeOwned>(frame: DataFrame) -> Result<Vec<T>> {
    output::deserialize(&frame.collect().await?)
}

async fn canonicals(session: &Session, ids: &[String]) -> Result<Vec<Canonical>> {
    let found = session.table(&CANONICAL)?.filter(KeySet::of_bytes(ids).holds(col("canonical_id")))?;
    let found: Vec<Canonical> = rows(found).await?;
    Ok(found.into_iter().sorted_by(|a, b| a.canonical_id.cmp(&b.canonical_id)).collect())
}

async fn find(session: &Session, id: &str) -> Result<Vec<Canonical>> {
    let own = canonicals(session, &[id.into()]).await?;
    if !own.is_empty() {
        return Ok(own);
    }
    // Some databases mix cases, as in `BIT-python-2023-1`. Folding the column rules out its statistics.
    let has_usual_case = id::is_cve(id) || id::is_ghsa(id);
    for (column, sql) in LOOKUPS {
        let compared = if has_usual_case { column.into() } else { format!("upper({column})") };
        let wanted = if has_usual_case { id.into() } else { id.to_uppercase() };
        let ids = texts(session, &sql.replace("{id}", &compared), &wanted).await?;
        if !ids.is_empty() {
            return canonicals(session, &ids).await;
        }
    }
    Ok(Vec::new())
}

async fn describe(session: &Session, canonical: Canonical) -> Result<Advisory> {
    let id = [ScalarValue::from(canonical.canonical_id.as_str())];
    let history = "select lake_commit, changed_at, change_type, cause, changed_fields, successor_id
                   from stored.change where canonical_id = $1 order by lake_commit";
    let ((mut records, mut affected), history, epss, kev) = tokio::try_join!(
        members(session, &canonical),
        session.rows(history, &id),
        session.rows("select * from epss where cve_id = $1", &id),
        session.rows("select * from kev where cve_id = $1", &id),
    )?;
    records.sort_by(|a, b| (&a.source, &a.source_id).cmp(&(&b.source, &b.source_id)));
    let given = [
        ("summary", canonical.summary_record),
        ("description", canonical.description_record),
        ("severity", canonical.severity_record),
    ];
    for record in &mut records {
        record.gives = given
            .iter()
            .filter(|(_, by)| *by == Some(record.version))
            .map(|(field, _)| field.to_string())
            .collect();
    }
    let by_version = |version| records.iter().find(|record| Some(record.version) == version);
    for entry in &mut affected {
        entry.source_id =
            by_version(Some(entry.version)).map(|record| record.source_id.clone()).unwrap_or_default();
    }
    affected.sort_by_cached_key(|entry| {
        (entry.ecosystem.clone(), entry.package_name.clone(), entry.source_id.clone())
    });
    let description = by_version(canonical.description_record).and_then(|record| record.description.clone());
    let (epss, kev) = (epss.into_iter().next(), kev.into_iter().next());
    let mut nvd_history = Vec::new();
    if session.snapshot().files(&NVD_CHANGE).next().is_some() {
        let sql = "select change_id, created_at, event_name, source_identifier
                   from nvd_change_history where cve_id = $1 order by created_at, change_id";
        nvd_history = session.rows(sql, &id).await?;
    }
    let findings = findings_of_advisory(session, &canonical.canonical_id).await?;
    let mut alerts = Vec::new();
    if session.snapshot().files(&OBSERVATION).next().is_some() {
        let sql =
            "select repository_id, repository_name, alert_number, lifecycle, package_name, manifest_path
                   from dependabot_alert_projection where canonical_id = $1
                   order by is_closed, repository_name, alert_number";
        alerts = session.rows(sql, &id).await?;
    }
    Ok(Advisory {
        canonical,
        description,
        epss,
        kev,
        records,
        affected,
        history,
        nvd_history,
        findings,
        alerts,
    })
}

async fn members(session: &Session, canonical: &Canonical) -> Result<(Vec<Record>, Vec<Affected>)> {
    #[derive(Deserialize)]
    struct Member {
        record_version: i64,
    }
    let sql = "select record_version from stored.member where canonical_id = $1 and version = $2";
    let members: Vec<Member> =
        session.rows(sql, &[canonical.canonical_id.as_str().into(), canonical.version.into()]).await?;
    let read = |table: &'static Table, columns: &[&str]| -> Result<DataFrame> {
        let versions = KeySet::of_ints(members.iter().map(|member| member.record_version));
        Ok(session.table(table)?.filter(versions.holds(col(VERSION)))?.select_columns(columns)?)
    };
    tokio::try_join!(
        rows(read(&RECORD, &[VERSION, "source", "source_id", "status", "modified_at", "description"])?),
        rows(read(&AFFECTED, &[VERSION, "is_live", "ecosystem", "package_name", "ranges", "versions"])?),
    )
}

//! Finds an advisory by any of its ids, with everything that the lake says about it.

mod rows;

use anyhow::Result;
use datafusion::common::ScalarValue;
use datafusion::prelude::{DataFrame, col};
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use serde::de::DeserializeOwned;

pub use self::rows::*;
use super::inventory::show::findings_of_advisory;
use crate::advisory::id;
use crate::advisory::tables::{AFFECTED, CANONICAL, RECORD};
use crate::alert::tables::OBSERVATION;
use crate::lake::{Table, VERSION};
use crate::query::{KeySet, Session, output};
use crate::upstream::tables::NVD_CHANGE;

/// A superseded id is followed through at most this many successors.
const MAX_SUCCESSORS: usize = 32;
/// A bundle can belong to thousands of advisories.
const DESCRIBED_AT_ONCE: usize = 4;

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

/// The advisories that `typed` names in any letter case: several for a bundle, none if unknown.
pub async fn advisories(session: &Session, typed: &str) -> Result<Vec<Advisory>> {
    let mut id = id::usual_case(typed);
    for _ in 0..MAX_SUCCESSORS {
        let found = find(session, &id).await?;
        if !found.is_empty() {
            let described = stream::iter(found).map(|canonical| describe(session, canonical));
            return described.buffered(DESCRIBED_AT_ONCE).try_collect().await;
        }
        let sql = "select successor_id from stored.change where upper(canonical_id) = $1 order by lake_commit desc limit 1";
        let Some(successor) = session.values(sql, &[id.to_uppercase().into()]).await?.pop() else { break };
        id = successor;
    }
    Ok(Vec::new())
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
        let wanted = if has_usual_case { id.to_owned() } else { id.to_uppercase() };
        let ids = session.values(&sql.replace("{id}", &compared), &[wanted.into()]).await?;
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
    let nvd_history = "select change_id, created_at, event_name, source_identifier
                       from nvd_change_history where cve_id = $1 order by created_at, change_id";
    let alerts = "select repository_id, repository_name, alert_number, lifecycle, package_name, manifest_path
                  from dependabot_alert_projection where canonical_id = $1
                  order by is_closed, repository_name, alert_number";
    let ((mut records, mut affected), history, epss, kev, nvd_history, findings, alerts) = tokio::try_join!(
        members(session, &canonical),
        session.rows(history, &id),
        session.rows("select * from epss where cve_id = $1", &id),
        session.rows("select * from kev where cve_id = $1", &id),
        session.rows_if_stored(&NVD_CHANGE, nvd_history, &id),
        findings_of_advisory(session, &canonical.canonical_id),
        session.rows_if_stored(&OBSERVATION, alerts, &id),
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
    let sql = "select record_version from stored.member where canonical_id = $1 and version = $2";
    let members: Vec<i64> =
        session.values(sql, &[canonical.canonical_id.as_str().into(), canonical.version.into()]).await?;
    let read = |table: &'static Table, columns: &[&str]| -> Result<DataFrame> {
        let versions = KeySet::of_ints(members.iter().copied());
        Ok(session.table(table)?.filter(versions.holds(col(VERSION)))?.select_columns(columns)?)
    };
    tokio::try_join!(
        rows(read(&RECORD, &[VERSION, "source", "source_id", "status", "modified_at", "description"])?),
        rows(read(&AFFECTED, &[VERSION, "is_live", "ecosystem", "package_name", "ranges", "versions"])?),
    )
}

//! Shorthands for small queries.

use std::collections::BTreeMap;

use anyhow::Result;
use datafusion::common::ScalarValue;
use serde::de::DeserializeOwned;

use crate::lake::Table;
use crate::query::Session;

/// The values of a query's one column, without the NULLs.
pub async fn values<T: DeserializeOwned>(
    session: &Session,
    sql: &str,
    parameters: &[ScalarValue],
) -> Result<Vec<T>> {
    let rows: Vec<BTreeMap<String, Option<T>>> = session.rows(sql, parameters).await?;
    Ok(rows.into_iter().flat_map(BTreeMap::into_values).flatten().collect())
}

/// The rows of a query that has none while `table` is empty. Even planning it is then saved.
pub async fn rows_if_stored<T: DeserializeOwned>(
    session: &Session,
    table: &Table,
    sql: &str,
    parameters: &[ScalarValue],
) -> Result<Vec<T>> {
    match session.snapshot().files(table).next() {
        Some(_) => session.rows(sql, parameters).await,
        None => Ok(Vec::new()),
    }
}

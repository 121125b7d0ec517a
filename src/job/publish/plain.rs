//! The published form of a table: no raw payload, and only types that every Parquet reader has.

use std::sync::Arc;

use anyhow::Result;
use arrow::array::RecordBatch;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::prelude::DataFrame;

use crate::advisory::tables::{CANONICAL, CHANGE, RECORD};
use crate::alert::tables::FOLDED_STATE;
use crate::lake::Table;
use crate::lake::row::time_type;
use crate::query::{Part, Session, output};

fn is_raw(column: &str) -> bool {
    column.starts_with("raw_") && column != "raw_hash"
}

/// The tables whose joins hold a row for each of their own, with the stored table that counts them.
/// Each is computed in parts, cut by a key.
static JOINED: &[(&str, &Table, &[&str])] = &[
    ("advisory_canonical", &CANONICAL, &["canonical_id"]),
    ("advisory_record", &RECORD, &["source_id"]),
    ("advisory_change", &CHANGE, &["canonical_id"]),
    ("dependabot_alert_projection", &FOLDED_STATE, &["repository_id", "alert_number"]),
];
const PART_ROWS: u64 = 600_000;

/// The queries that together give a table's published rows, and the schema to which [`convert`] brings them.
pub async fn queries(session: &Session, name: &str) -> Result<(Vec<DataFrame>, SchemaRef)> {
    let joined = JOINED.iter().find(|(joined, ..)| *joined == name);
    // One core encodes the file, so more partitions would only queue rows in memory.
    let (mut state, plan) = session.single_threaded().view(name).await?.into_parts();
    // A join holds its first side, which is the one that is cut. The planner might turn it around.
    state.config_mut().options_mut().optimizer.join_reordering = joined.is_none();
    let frame = output::without_unions(DataFrame::new(state, plan))?;
    let fields = frame.schema().fields().iter().filter(|field| !is_raw(field.name()));
    let schema = Schema::new(fields.map(|field| plain(field.name(), field.data_type())).collect::<Vec<_>>());
    let names: Vec<&str> = schema.fields().iter().map(|field| field.name().as_str()).collect();
    let frame = frame.select_columns(&names)?;

    let (rows, key) =
        joined.map_or((0, &[][..]), |(_, table, key)| (session.snapshot().row_count(table), key));
    let parts = Part::all(rows.div_ceil(PART_ROWS)).map(|part| frame.clone().filter(part.holds(key)));
    Ok((parts.collect::<Result<_, _>>()?, Arc::new(schema)))
}

fn plain(name: &str, data_type: &DataType) -> Field {
    let data_type = match data_type {
        DataType::Boolean | DataType::Date32 | DataType::Binary => data_type.clone(),
        DataType::Timestamp(..) => time_type(),
        // Hive and Spark know a list's items by this name.
        DataType::List(item) | DataType::LargeList(item) => {
            DataType::List(plain("element", item.data_type()).into())
        }
        DataType::Struct(fields) => {
            DataType::Struct(fields.iter().map(|field| plain(field.name(), field.data_type())).collect())
        }
        whole if whole.is_integer() => DataType::Int64,
        number if number.is_numeric() => DataType::Float64,
        _ => DataType::Utf8,
    };
    Field::new(name, data_type, true)
}

pub fn convert(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let columns =
        batch.columns().iter().zip(schema.fields()).map(|(column, field)| cast(column, field.data_type()));
    Ok(RecordBatch::try_new(schema.clone(), columns.collect::<Result<_, _>>()?)?)
}

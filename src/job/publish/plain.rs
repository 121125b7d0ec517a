//! The published form of a table: no raw payload, and only types that every Parquet reader has.

use std::sync::Arc;

use anyhow::Result;
use arrow::array::RecordBatch;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::prelude::DataFrame;

use crate::advisory::tables::{CANONICAL, CHANGE, RECORD};
use crate::lake::Table;
use crate::lake::row::time_type;
use crate::query::{Session, output};

fn is_raw(column: &str) -> bool {
    column.starts_with("raw_") && column != "raw_hash"
}

/// The views whose joins hold a wide row for each row of one stored table. Each is computed from a few of
/// that table's files at a time.
static JOINED: &[(&str, &Table)] =
    &[("advisory_canonical", &CANONICAL), ("advisory_record", &RECORD), ("advisory_change", &CHANGE)];
const PART_ROWS: u64 = 600_000;

/// The queries that together give a table's published rows, and the schema to which [`convert`] brings them.
pub async fn queries(session: &Session, name: &str) -> Result<(Vec<DataFrame>, SchemaRef)> {
    let joined = JOINED.iter().find(|(joined, _)| *joined == name);
    let snapshot = session.snapshot();
    let mut frames = Vec::new();
    for part in joined.map_or(vec![snapshot.clone()], |(_, table)| snapshot.shares(table, PART_ROWS)) {
        // One core encodes the file, so more partitions would only queue rows in memory.
        let (mut state, plan) = session.at(part).single_threaded().view(name).await?.into_parts();
        // A join holds its first side, which is the one that is cut. The planner might turn it around.
        state.config_mut().options_mut().optimizer.join_reordering = joined.is_none();
        let frame = output::without_unions(DataFrame::new(state, plan))?;
        let names = frame.schema().fields().iter().map(|field| field.name().as_str());
        frames.push(frame.clone().select_columns(&names.filter(|name| !is_raw(name)).collect::<Vec<_>>())?);
    }
    let fields = frames[0].schema().fields().iter().map(|field| plain(field.name(), field.data_type()));
    let schema = Schema::new(fields.collect::<Vec<_>>());
    Ok((frames, Arc::new(schema)))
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

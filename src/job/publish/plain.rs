//! The published form of a table: no raw payload, and only types that every Parquet reader has.

use std::sync::Arc;

use anyhow::Result;
use arrow::array::RecordBatch;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::prelude::DataFrame;

use crate::lake::row::time_type;
use crate::query::{Session, output};

fn is_raw(column: &str) -> bool {
    column.starts_with("raw_") && column != "raw_hash"
}

/// The query for a table's published rows, and the schema to which [`convert`] brings them.
pub async fn query(session: &Session, name: &str) -> Result<(DataFrame, SchemaRef)> {
    // One core encodes the file, so more partitions would only queue rows in memory. And a view names
    // the narrow side of a join first, which the planner, going by packed sizes, may turn around.
    let (mut state, plan) =
        session.single_threaded().sql(&format!("select * from {name}")).await?.into_parts();
    state.config_mut().options_mut().optimizer.join_reordering = false;
    let frame = output::without_unions(DataFrame::new(state, plan))?;
    let fields = frame.schema().fields().iter().filter(|field| !is_raw(field.name()));
    let schema = Schema::new(fields.map(|field| plain(field.name(), field.data_type())).collect::<Vec<_>>());
    let names: Vec<&str> = schema.fields().iter().map(|field| field.name().as_str()).collect();
    Ok((frame.select_columns(&names)?, Arc::new(schema)))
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

//! Results in Postgres's types, encoded a row at a time as the client takes them.

use std::sync::Arc;

use anyhow::Result;
use arrow::array::{Array, ArrayRef, RecordBatch};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef, TimeUnit};
use datafusion_postgres::arrow_pg::datatypes::arrow_schema_to_pg_fields;
use datafusion_postgres::arrow_pg::encoder::{Encoder, encode_value};
use datafusion_postgres::pgwire::api::portal::Format;
use datafusion_postgres::pgwire::api::results::{DataRowEncoder, FieldInfo};
use datafusion_postgres::pgwire::messages::PgWireBackendMessage;
use futures::stream::BoxStream;
use futures::{SinkExt, Stream, StreamExt, TryStreamExt};

use super::error::Code;
use super::socket::{Socket, while_open};
use crate::query::functions::json_texts;

/// What has no like in Postgres becomes text: JSON, if it is nested.
fn sent_as(data_type: &DataType) -> DataType {
    use DataType::*;
    match data_type {
        UInt64 => Int64,
        Timestamp(_, zone) => Timestamp(TimeUnit::Microsecond, zone.as_ref().map(|_| "UTC".into())),
        Dictionary(_, values) => sent_as(values),
        FixedSizeBinary(_) => Binary,
        List(item) | LargeList(item) | FixedSizeList(item, _) => match sent_as(item.data_type()) {
            _ if item.data_type().is_nested() => Utf8,
            item if item.is_string() => DataType::new_list(Utf8, true),
            item @ (Boolean | Int16 | Int32 | Int64 | Float32 | Float64) => DataType::new_list(item, true),
            _ => Utf8,
        },
        Float16 | Decimal32(..) | Decimal64(..) | Decimal256(..) => Float64,
        other if other.is_nested() || other.is_null() => Utf8,
        other => other.clone(),
    }
}

pub fn schema(planned: &Schema) -> SchemaRef {
    let field = |field: &Arc<Field>| field.as_ref().clone().with_data_type(sent_as(field.data_type()));
    Arc::new(Schema::new(planned.fields().iter().map(field).collect::<Vec<_>>()))
}

pub fn fields(schema: &Schema, format: &Format) -> Result<Vec<FieldInfo>> {
    if matches!(format, Format::Individual(formats) if formats.len() != schema.fields().len()) {
        return Err(Code::ProtocolViolation.error("the formats do not match the result's columns"));
    }
    Ok(arrow_schema_to_pg_fields(schema, format, None)?)
}

fn convert(column: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    if column.data_type().is_nested() && !to.is_nested() {
        return Ok(json_texts(column)?);
    }
    Ok(cast_with_options(column, to, &CastOptions { safe: false, ..Default::default() })?)
}

pub struct Rows {
    schema: SchemaRef,
    batches: BoxStream<'static, datafusion::error::Result<RecordBatch>>,
    columns: Vec<ArrayRef>,
    unsent: std::ops::Range<usize>,
}

impl Rows {
    pub fn new(
        schema: SchemaRef,
        batches: impl Stream<Item = datafusion::error::Result<RecordBatch>> + Send + 'static,
    ) -> Self {
        Self { schema, batches: batches.fuse().boxed(), columns: Vec::new(), unsent: 0..0 }
    }

    /// Sends up to `most` rows, and returns how many there were.
    pub async fn send(&mut self, socket: &mut Socket, format: &Format, most: usize) -> Result<usize> {
        let fields = Arc::new(fields(&self.schema, format)?);
        let mut encoder = DataRowEncoder::new(fields.clone());
        let mut sent = 0;
        while sent < most {
            let Some(row) = self.unsent.next() else {
                let Some(batch) = while_open(socket, self.batches.try_next()).await?? else { break };
                let columns = batch.columns().iter().zip(self.schema.fields());
                self.columns = columns
                    .map(|(column, field)| convert(column, field.data_type()))
                    .collect::<Result<_>>()?;
                self.unsent = 0..batch.num_rows();
                continue;
            };
            for ((column, field), sent_as) in self.columns.iter().zip(self.schema.fields()).zip(&*fields) {
                // The library would send a NULL interval as zero.
                if column.is_null(row) {
                    Encoder::encode_field(&mut encoder, &None::<i8>, sent_as)?;
                } else {
                    encode_value(&mut encoder, column, row, field, sent_as)?;
                }
            }
            socket.feed(PgWireBackendMessage::DataRow(encoder.take_row())).await?;
            sent += 1;
        }
        Ok(sent)
    }
}

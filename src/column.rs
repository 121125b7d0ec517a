//! Typed access to the columns of a stored table's rows, for jobs that read too many for serde.

use std::sync::Arc;

use anyhow::{Context, Result};
use arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, Int64Array, ListArray, RecordBatch, RecordBatchOptions,
    StringArray, StringViewArray, StructArray, TimestampMicrosecondArray,
};
use arrow::error::ArrowError;

use crate::time::Time;

fn typed<'a, T: Array + 'static>(batch: &'a RecordBatch, name: &str) -> Result<&'a T> {
    let column = batch.column_by_name(name).and_then(|column| column.as_any().downcast_ref());
    column.with_context(|| format!("the column {name} is missing or of another type"))
}

pub fn row_count(batches: &[RecordBatch]) -> usize {
    batches.iter().map(RecordBatch::num_rows).sum()
}

/// The same values, with text copied into one buffer. Text that was gathered from many pages points
/// into them all, and every later step would carry that list along.
pub fn packed(column: &ArrayRef) -> ArrayRef {
    if let Some(text) = column.as_string_view_opt() {
        return Arc::new(text.gc());
    }
    let Some(fields) = column.as_struct_opt().filter(|fields| fields.num_columns() > 0) else {
        return column.clone();
    };
    let (fields, columns, nulls) = fields.clone().into_parts();
    Arc::new(StructArray::new(fields, columns.iter().map(packed).collect(), nulls))
}

pub fn packed_batch(batch: &RecordBatch) -> Result<RecordBatch, ArrowError> {
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    RecordBatch::try_new_with_options(batch.schema(), batch.columns().iter().map(packed).collect(), &options)
}

pub fn ints<'a>(batch: &'a RecordBatch, name: &str) -> Result<&'a Int64Array> {
    typed(batch, name)
}

pub fn texts<'a>(batch: &'a RecordBatch, name: &str) -> Result<&'a StringViewArray> {
    typed(batch, name)
}

/// Text as `Lake::rows` gives it. A query gives [`texts`].
pub fn strings<'a>(batch: &'a RecordBatch, name: &str) -> Result<&'a StringArray> {
    typed(batch, name)
}

pub fn bytes<'a>(batch: &'a RecordBatch, name: &str) -> Result<&'a BinaryArray> {
    typed(batch, name)
}

pub fn times<'a>(batch: &'a RecordBatch, name: &str) -> Result<Times<'a>> {
    typed(batch, name).map(Times)
}

pub fn text_lists<'a>(batch: &'a RecordBatch, name: &str) -> Result<TextLists<'a>> {
    let lists: &ListArray = typed(batch, name)?;
    let items =
        lists.values().as_string_opt().with_context(|| format!("the column {name} is not a list of text"))?;
    Ok(TextLists { lists, items })
}

#[derive(Clone, Copy)]
pub struct Times<'a>(&'a TimestampMicrosecondArray);

impl Times<'_> {
    pub fn get(self, row: usize) -> Option<Time> {
        self.0.is_valid(row).then(|| Time::from_timestamp_micros(self.0.value(row))).flatten()
    }
}

#[derive(Clone, Copy)]
pub struct TextLists<'a> {
    lists: &'a ListArray,
    items: &'a StringArray,
}

impl<'a> TextLists<'a> {
    pub fn get(self, row: usize) -> impl Iterator<Item = &'a str> {
        let offsets = self.lists.value_offsets();
        (offsets[row]..offsets[row + 1]).map(move |item| self.items.value(item as usize))
    }
}

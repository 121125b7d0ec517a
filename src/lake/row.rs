//! Rust structs as table rows. [`row!`](crate::row) declares a struct, its columns and their
//! descriptions in one place.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryBuilder, BooleanBuilder, Date32Builder, Float64Builder, Int64Builder, ListArray,
    NullBufferBuilder, StringBuilder, StructArray, TimestampMicrosecondBuilder,
};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Date32Type, Field, FieldRef, Fields, Schema, TimeUnit};
use arrow::error::ArrowError;
use arrow::record_batch::RecordBatch;
use chrono::NaiveDate;

use super::{Column, Encoding};
use crate::digest::Digest;
use crate::time::Time;

/// Declares a row struct. Each field's doc comment is its column's description, and `=> Key`
/// after the type picks an [`Encoding`]. A `Vec` of rows makes a nested column.
#[macro_export]
macro_rules! row {
    (
        $(#[$meta:meta])*
        pub struct $name:ident $(<$life:lifetime>)? {
            $($(#[doc = $doc:literal])+ $field:ident: $kind:ty $(=> $encoding:ident)?,)+
        }
    ) => {
        $(#[$meta])*
        pub struct $name $(<$life>)? {
            $($(#[doc = $doc])+ pub $field: $kind,)+
        }

        impl $(<$life>)? $crate::lake::row::Row for $name $(<$life>)? {
            fn columns() -> Vec<$crate::lake::Column> {
                vec![$($crate::lake::Column::of::<$kind>(
                    stringify!($field),
                    concat!($($doc),+).trim_ascii(),
                    None$(.or(Some($crate::lake::Encoding::$encoding)))?.unwrap_or_default(),
                )),+]
            }

            fn append_to(&self, columns: &mut [$crate::lake::row::Builder]) {
                if let [$($field),+] = columns {
                    $($crate::lake::row::Cell::append(&self.$field, $field);)+
                }
            }
        }

        impl $(<$life>)? $crate::lake::row::Cell for $name $(<$life>)? {
            fn data_type() -> arrow::datatypes::DataType {
                arrow::datatypes::DataType::Struct(Self::children().into_iter().map(|child| child.field).collect())
            }

            fn children() -> Vec<$crate::lake::Column> {
                <Self as $crate::lake::row::Row>::columns()
            }

            fn append(&self, column: &mut $crate::lake::row::Builder) {
                if let $crate::lake::row::Builder::Struct(_, columns) = column {
                    $crate::lake::row::Row::append_to(self, columns);
                }
            }
        }
    };
}

pub trait Row {
    fn columns() -> Vec<Column>;
    fn append_to(&self, columns: &mut [Builder]);
}

/// A value that a column can hold.
pub trait Cell {
    const IS_NULLABLE: bool = false;
    fn data_type() -> DataType;
    fn children() -> Vec<Column> {
        Vec::new()
    }
    /// `column` was made for [`Self::data_type`].
    fn append(&self, column: &mut Builder);
}

impl Column {
    pub fn of<C: Cell>(name: &str, description: &'static str, encoding: Encoding) -> Self {
        Self {
            field: Field::new(name, C::data_type(), C::IS_NULLABLE),
            description,
            encoding,
            children: C::children(),
        }
    }
}

pub fn time_type() -> DataType {
    DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()))
}

macro_rules! cells {
    ($($kind:ty => $data_type:expr, $variant:ident, |$value:ident| $stored:expr;)+) => {$(
        impl Cell for $kind {
            fn data_type() -> DataType {
                $data_type
            }

            #[inline]
            fn append(&self, column: &mut Builder) {
                let $value = self;
                if let Builder::$variant(builder) = column {
                    builder.append_value($stored);
                }
            }
        }
    )+};
}

cells! {
    &str => DataType::Utf8, Text, |value| value;
    String => DataType::Utf8, Text, |value| value;
    Cow<'_, str> => DataType::Utf8, Text, |value| value;
    &[u8] => DataType::Binary, Bytes, |value| value;
    Digest => DataType::Binary, Bytes, |value| value;
    i64 => DataType::Int64, Int, |value| *value;
    f64 => DataType::Float64, Float, |value| *value;
    bool => DataType::Boolean, Bool, |value| *value;
    Time => time_type(), Time, |value| value.timestamp_micros();
    NaiveDate => DataType::Date32, Date, |value| Date32Type::from_naive_date(*value);
}

impl<C: Cell> Cell for Option<C> {
    const IS_NULLABLE: bool = true;

    fn data_type() -> DataType {
        C::data_type()
    }

    fn children() -> Vec<Column> {
        C::children()
    }

    #[inline]
    fn append(&self, column: &mut Builder) {
        match self {
            Some(value) => value.append(column),
            None => column.append_null(),
        }
    }
}

impl<C: Cell> Cell for Vec<C> {
    fn data_type() -> DataType {
        // A nullable item is what SQL's array functions return, so the types meet without a cast.
        DataType::new_list(C::data_type(), true)
    }

    fn children() -> Vec<Column> {
        C::children()
    }

    fn append(&self, column: &mut Builder) {
        if let Builder::List(list) = column {
            self.iter().for_each(|item| item.append(&mut list.items));
            list.lengths.push(self.len());
            list.nulls.append_non_null();
        }
    }
}

#[derive(Debug)]
pub enum Builder {
    Text(StringBuilder),
    Bytes(BinaryBuilder),
    Int(Int64Builder),
    Float(Float64Builder),
    Bool(BooleanBuilder),
    Time(TimestampMicrosecondBuilder),
    Date(Date32Builder),
    List(Box<ListBuilder>),
    Struct(Fields, Vec<Builder>),
}

#[derive(Debug)]
pub struct ListBuilder {
    item: FieldRef,
    items: Builder,
    lengths: Vec<usize>,
    nulls: NullBufferBuilder,
}

impl Builder {
    fn new(data_type: &DataType) -> Self {
        match data_type {
            DataType::Binary => Self::Bytes(BinaryBuilder::new()),
            DataType::Int64 => Self::Int(Int64Builder::new()),
            DataType::Float64 => Self::Float(Float64Builder::new()),
            DataType::Boolean => Self::Bool(BooleanBuilder::new()),
            DataType::Timestamp(..) => {
                Self::Time(TimestampMicrosecondBuilder::new().with_data_type(time_type()))
            }
            DataType::Date32 => Self::Date(Date32Builder::new()),
            DataType::List(item) => Self::List(Box::new(ListBuilder {
                item: item.clone(),
                items: Self::new(item.data_type()),
                lengths: Vec::new(),
                nulls: NullBufferBuilder::new(0),
            })),
            DataType::Struct(fields) => Self::Struct(
                fields.clone(),
                fields.iter().map(|field| Self::new(field.data_type())).collect(),
            ),
            _ => Self::Text(StringBuilder::new()),
        }
    }

    fn append_null(&mut self) {
        match self {
            Self::Text(builder) => builder.append_null(),
            Self::Bytes(builder) => builder.append_null(),
            Self::Int(builder) => builder.append_null(),
            Self::Float(builder) => builder.append_null(),
            Self::Bool(builder) => builder.append_null(),
            Self::Time(builder) => builder.append_null(),
            Self::Date(builder) => builder.append_null(),
            Self::List(list) => {
                list.lengths.push(0);
                list.nulls.append_null();
            }
            Self::Struct(_, columns) => columns.iter_mut().for_each(Self::append_null),
        }
    }

    fn text_bytes(&self) -> usize {
        match self {
            Self::Text(builder) => builder.values_slice().len(),
            Self::Bytes(builder) => builder.values_slice().len(),
            Self::List(list) => list.items.text_bytes(),
            Self::Struct(_, columns) => columns.iter().map(Self::text_bytes).sum(),
            _ => 0,
        }
    }

    fn finish(&mut self) -> Result<ArrayRef, ArrowError> {
        Ok(match self {
            Self::Text(builder) => {
                // The next batch will be about as large; growing to that size again would copy it twice.
                let (items, bytes) = (builder.offsets_slice().len(), builder.values_slice().len());
                Arc::new(
                    std::mem::replace(builder, StringBuilder::with_capacity(items, bytes + bytes / 4))
                        .finish(),
                )
            }
            Self::Bytes(builder) => Arc::new(builder.finish()),
            Self::Int(builder) => Arc::new(builder.finish()),
            Self::Float(builder) => Arc::new(builder.finish()),
            Self::Bool(builder) => Arc::new(builder.finish()),
            Self::Time(builder) => Arc::new(builder.finish()),
            Self::Date(builder) => Arc::new(builder.finish()),
            Self::List(list) => {
                let offsets = OffsetBuffer::from_lengths(list.lengths.drain(..));
                Arc::new(ListArray::try_new(
                    list.item.clone(),
                    offsets,
                    list.items.finish()?,
                    list.nulls.finish(),
                )?)
            }
            Self::Struct(fields, columns) => {
                let columns = columns.iter_mut().map(Self::finish).collect::<Result<_, _>>()?;
                Arc::new(StructArray::try_new(fields.clone(), columns, None)?)
            }
        })
    }
}

/// Gathers rows of one type into record batches.
#[derive(Debug)]
pub struct Rows {
    schema: Arc<Schema>,
    columns: Vec<Builder>,
    len: usize,
}

impl Rows {
    pub fn new(columns: &[Column]) -> Self {
        Self {
            columns: columns.iter().map(|column| Builder::new(column.field.data_type())).collect(),
            schema: super::table::schema_of(columns),
            len: 0,
        }
    }

    /// One batch of all of `rows`.
    pub fn batch<R: Row>(rows: impl IntoIterator<Item = R>) -> Result<RecordBatch, ArrowError> {
        let mut batch = Self::new(&R::columns());
        rows.into_iter().for_each(|row| batch.push(&row));
        batch.finish()
    }

    pub fn push(&mut self, row: &impl Row) {
        row.append_to(&mut self.columns);
        self.len += 1;
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The size of the text and binary values gathered.
    pub fn text_bytes(&self) -> usize {
        self.columns.iter().map(Builder::text_bytes).sum()
    }

    /// Fails if rows of another type were pushed, since their values were not taken.
    pub fn finish(&mut self) -> Result<RecordBatch, ArrowError> {
        let columns = self.columns.iter_mut().map(Builder::finish).collect::<Result<_, _>>()?;
        let options =
            arrow::array::RecordBatchOptions::new().with_row_count(Some(std::mem::take(&mut self.len)));
        RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)
    }
}

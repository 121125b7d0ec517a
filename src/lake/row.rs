//! Rust structs as table rows. [`row!`](crate::row) declares a struct, its columns and their
//! descriptions in one place.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::datatypes::{DataType, Date32Type, Field, Schema, TimeUnit};
use arrow::error::ArrowError;
use arrow::record_batch::RecordBatch;
use chrono::NaiveDate;

pub use super::builder::Builder;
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
                $crate::lake::row::Row::append_to(self, column.push_struct());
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
    ($($kind:ty => $data_type:expr, $push:ident, |$value:ident| $stored:expr;)+) => {$(
        impl Cell for $kind {
            fn data_type() -> DataType {
                $data_type
            }

            #[inline]
            fn append(&self, column: &mut Builder) {
                let $value = self;
                column.$push($stored);
            }
        }
    )+};
}

cells! {
    &str => DataType::Utf8, push_bytes, |value| value.as_bytes();
    String => DataType::Utf8, push_bytes, |value| value.as_bytes();
    Cow<'_, str> => DataType::Utf8, push_bytes, |value| value.as_bytes();
    &[u8] => DataType::Binary, push_bytes, |value| value;
    Digest => DataType::Binary, push_bytes, |value| value;
    i64 => DataType::Int64, push_int, |value| *value;
    f64 => DataType::Float64, push_int, |value| value.to_bits().cast_signed();
    bool => DataType::Boolean, push_int, |value| i64::from(*value);
    Time => time_type(), push_int, |value| value.timestamp_micros();
    NaiveDate => DataType::Date32, push_int, |value| Date32Type::from_naive_date(*value).into();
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
            None => column.push_null(),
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
        if let Some(items) = column.push_list(self.len()) {
            self.iter().for_each(|item| item.append(items));
        }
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

    pub fn push<R: Row>(&mut self, row: &R) {
        let is_of_these = || {
            R::columns().iter().map(|column| column.field.data_type()).eq(self
                .schema
                .fields()
                .iter()
                .map(|field| field.data_type()))
        };
        debug_assert!(self.len > 0 || is_of_these(), "a row of another table");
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

    pub fn finish(&mut self) -> Result<RecordBatch, ArrowError> {
        let columns = self.columns.iter_mut().map(Builder::finish).collect::<Result<_, _>>()?;
        let options =
            arrow::array::RecordBatchOptions::new().with_row_count(Some(std::mem::take(&mut self.len)));
        RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)
    }
}

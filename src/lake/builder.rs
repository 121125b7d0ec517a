//! One column's values, gathered for an Arrow array. Arrow's own builders pack a bit for each value as
//! it comes, which is slow for wide rows that are mostly NULL.

use std::sync::Arc;
use std::vec::Drain;

use arrow::array::{
    ArrayRef, BinaryArray, BooleanArray, Date32Array, Float64Array, Int64Array, ListArray, StringArray,
    StructArray, TimestampMicrosecondArray,
};
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow::datatypes::DataType;
use arrow::error::ArrowError;
use arrow::util::bit_util::unset_bit;

#[derive(Debug)]
pub struct Builder {
    data_type: DataType,
    /// For each row its value as 64 bits, or the length of its text or list. 0 for NULL.
    numbers: Vec<i64>,
    null_rows: Vec<u32>,
    bytes: Vec<u8>,
    /// A list's items, or a struct's fields.
    children: Vec<Builder>,
}

impl Builder {
    pub(super) fn new(data_type: &DataType) -> Self {
        let children = match data_type {
            DataType::List(item) => vec![Self::new(item.data_type())],
            DataType::Struct(fields) => fields.iter().map(|field| Self::new(field.data_type())).collect(),
            _ => Vec::new(),
        };
        let (numbers, null_rows, bytes) = Default::default();
        Self { data_type: data_type.clone(), numbers, null_rows, bytes, children }
    }

    #[inline]
    pub(super) fn push_int(&mut self, value: i64) {
        self.numbers.push(value);
    }

    #[inline]
    pub(super) fn push_bytes(&mut self, value: &[u8]) {
        self.bytes.extend_from_slice(value);
        self.numbers.push(value.len() as i64);
    }

    /// A struct cannot be NULL.
    #[inline]
    pub(super) fn push_null(&mut self) {
        self.null_rows.push(self.numbers.len() as u32);
        self.numbers.push(0);
    }

    /// The caller pushes that many items to what this returns.
    #[inline]
    pub(super) fn push_list(&mut self, length: usize) -> Option<&mut Self> {
        self.numbers.push(length as i64);
        self.children.first_mut()
    }

    /// The caller pushes a value to each field.
    #[inline]
    pub fn push_struct(&mut self) -> &mut [Self] {
        &mut self.children
    }

    pub(super) fn text_bytes(&self) -> usize {
        self.bytes.len() + self.children.iter().map(Self::text_bytes).sum::<usize>()
    }

    /// Takes the values out.
    pub(super) fn finish(&mut self) -> Result<ArrayRef, ArrowError> {
        let nulls = (!self.null_rows.is_empty()).then(|| {
            let mut present = vec![u8::MAX; self.numbers.len().div_ceil(8)];
            self.null_rows.drain(..).for_each(|row| unset_bit(&mut present, row as usize));
            NullBuffer::new(BooleanBuffer::new(present.into(), 0, self.numbers.len()))
        });
        // The next batch will be about as large; growing to that size again would copy it twice.
        let room = Vec::with_capacity(self.bytes.len() + self.bytes.len() / 4);
        let bytes = std::mem::replace(&mut self.bytes, room).into();
        let numbers = self.numbers.drain(..);
        let offsets = |lengths: Drain<i64>| OffsetBuffer::from_lengths(lengths.map(|length| length as usize));
        let mut children = self.children.iter_mut().map(Self::finish).collect::<Result<Vec<_>, _>>()?;
        Ok(match self.data_type.clone() {
            DataType::Utf8 => Arc::new(StringArray::try_new(offsets(numbers), bytes, nulls)?),
            DataType::Binary => Arc::new(BinaryArray::try_new(offsets(numbers), bytes, nulls)?),
            DataType::List(item) => {
                Arc::new(ListArray::try_new(item, offsets(numbers), children.remove(0), nulls)?)
            }
            DataType::Struct(fields) => Arc::new(StructArray::try_new(fields, children, None)?),
            DataType::Boolean => Arc::new(BooleanArray::new(numbers.map(|bit| bit != 0).collect(), nulls)),
            DataType::Date32 => Arc::new(Date32Array::new(numbers.map(|days| days as i32).collect(), nulls)),
            DataType::Float64 => Arc::new(Float64Array::new(
                numbers.map(|bits| f64::from_bits(bits.cast_unsigned())).collect(),
                nulls,
            )),
            DataType::Timestamp(_, zone) => {
                Arc::new(TimestampMicrosecondArray::new(numbers.collect(), nulls).with_timezone_opt(zone))
            }
            _ => Arc::new(Int64Array::new(numbers.collect(), nulls)),
        })
    }
}

//! Quick 64-bit hashes of values and rows, by which large tables are compared without holding them.
//! They do not depend on how Arrow lays text out. They notice change; they resist no attacker.

use anyhow::Result;
use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type, Int64Type};
use datafusion::prelude::DataFrame;
use futures::TryStreamExt;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

const NULL: u64 = 0x6e75_6c6c;

/// Takes `value` into a running hash. Order matters.
pub fn chain(hash: u64, value: u64) -> u64 {
    xxh3_64_with_seed(&value.to_le_bytes(), hash)
}

fn of_bytes(bytes: Option<impl AsRef<[u8]>>) -> u64 {
    bytes.map_or(NULL, |bytes| xxh3_64(bytes.as_ref()))
}

/// A hash of each value.
pub fn of_values(column: &dyn Array) -> Result<Vec<u64>> {
    let mut hashes: Vec<u64> = match column.data_type() {
        DataType::Utf8 => column.as_string::<i32>().iter().map(of_bytes).collect(),
        DataType::Utf8View => column.as_string_view().iter().map(of_bytes).collect(),
        DataType::Binary => column.as_binary::<i32>().iter().map(of_bytes).collect(),
        DataType::Float64 => {
            column.as_primitive::<Float64Type>().values().iter().map(|x| x.to_bits()).collect()
        }
        DataType::Int64 | DataType::Boolean | DataType::Date32 | DataType::Timestamp(..) => {
            let numbers = cast(column, &DataType::Int64)?;
            numbers.as_primitive::<Int64Type>().values().iter().map(|number| number.cast_unsigned()).collect()
        }
        DataType::Struct(_) => of_rows(column.as_struct().columns(), column.len())?,
        DataType::List(_) => {
            let (lists, offsets) = (column.as_list::<i32>(), column.as_list::<i32>().value_offsets());
            let (first, last) = (offsets[0], offsets[column.len()]);
            let items = of_values(&lists.values().slice(first as usize, (last - first) as usize))?;
            let lists =
                offsets.windows(2).map(|ends| &items[(ends[0] - first) as usize..(ends[1] - first) as usize]);
            lists.map(|items| items.iter().copied().fold(0, chain)).collect()
        }
        _ => of_values(&cast(column, &DataType::Utf8)?)?,
    };
    if let Some(nulls) = column.nulls() {
        hashes.iter_mut().zip(nulls).filter(|(_, is_valid)| !is_valid).for_each(|(hash, _)| *hash = NULL);
    }
    Ok(hashes)
}

/// A hash of each row.
pub fn of_rows<'a>(columns: impl IntoIterator<Item = &'a ArrayRef>, rows: usize) -> Result<Vec<u64>> {
    let mut hashes = vec![0; rows];
    for column in columns {
        hashes.iter_mut().zip(of_values(column)?).for_each(|(hash, value)| *hash = chain(*hash, value));
    }
    Ok(hashes)
}

/// A hash of a query's rows, in any order.
pub async fn of_query(query: DataFrame) -> Result<u64> {
    let (mut sum, mut batches) = (0, query.execute_stream().await?);
    while let Some(batch) = batches.try_next().await? {
        sum = of_batch(&batch)?.wrapping_add(sum);
    }
    Ok(sum)
}

/// A hash of a batch's rows, in any order. Those of several batches add up.
pub fn of_batch(batch: &RecordBatch) -> Result<u64> {
    Ok(of_rows(batch.columns(), batch.num_rows())?.into_iter().fold(0, u64::wrapping_add))
}

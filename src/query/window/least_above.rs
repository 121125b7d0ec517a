//! `least_above(value, floor) over (partition by ... order by ...)`: the least `value` up to and
//! including this row that is greater than this row's `floor`. A NULL floor is below everything.
//!
//! No standard window function can say this, since the floor moves from row to row.

use std::collections::BTreeMap;
use std::ops::Bound;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, FieldRef, Int64Type};
use datafusion::common::{Result, plan_err};
use datafusion::logical_expr::function::{PartitionEvaluatorArgs, WindowUDFFieldArgs};
use datafusion::logical_expr::{PartitionEvaluator, Signature, Volatility, WindowUDF, WindowUDFImpl};

use super::function::{NO_ROW, pick};

pub const NAME: &str = "least_above";

pub fn least_above() -> WindowUDF {
    LeastAbove(Signature::any(2, Volatility::Immutable)).into()
}

pub(super) fn compute<'a>(
    arguments: &[ArrayRef],
    partitions: impl Iterator<Item = &'a [u32]>,
) -> Result<ArrayRef> {
    let (values, floors) = (cast(&arguments[0], &DataType::Int64)?, cast(&arguments[1], &DataType::Int64)?);
    let (values, floors) = (values.as_primitive::<Int64Type>(), floors.as_primitive::<Int64Type>());
    let mut found = vec![NO_ROW; values.len()];
    for partition in partitions {
        let mut seen = BTreeMap::new();
        for (&row, index) in partition.iter().map(|row| (row, *row as usize)) {
            if values.is_valid(index) {
                seen.insert(values.value(index), row);
            }
            let floor =
                if floors.is_valid(index) { Bound::Excluded(floors.value(index)) } else { Bound::Unbounded };
            found[index] = seen.range((floor, Bound::Unbounded)).next().map_or(NO_ROW, |(_, row)| *row);
        }
    }
    pick(&arguments[0], found)
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct LeastAbove(Signature);

impl WindowUDFImpl for LeastAbove {
    fn name(&self) -> &str {
        NAME
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn partition_evaluator(&self, _: PartitionEvaluatorArgs) -> Result<Box<dyn PartitionEvaluator>> {
        Ok(Box::new(OnePartition))
    }

    fn field(&self, call: WindowUDFFieldArgs) -> Result<FieldRef> {
        match call.input_fields() {
            [value, floor]
                if value.data_type() == floor.data_type()
                    && matches!(value.data_type(), DataType::Int64 | DataType::Timestamp(..)) =>
            {
                Ok(value.as_ref().clone().with_name(call.name()).with_nullable(true).into())
            }
            _ => plan_err!("{NAME} takes two bigints, or two times of one type"),
        }
    }
}

#[derive(Debug)]
struct OnePartition;

impl PartitionEvaluator for OnePartition {
    fn evaluate_all(&mut self, arguments: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
        compute(arguments, [(0..rows as u32).collect::<Vec<_>>().as_slice()].into_iter())
    }
}

//! The order in which a window visits rows: partition by partition, each in its own order.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{ArrayRef, DynComparator, RecordBatch, make_comparator};
use arrow::compute::concat;
use arrow::datatypes::{Field, Schema};
use datafusion::common::Result;
use datafusion::physical_expr::{PhysicalExpr, PhysicalSortExpr};
use datafusion::physical_plan::aggregates::group_values::new_group_values;
use datafusion::physical_plan::aggregates::order::GroupOrdering;

pub struct Arrangement {
    /// Row numbers, counted across the batches.
    rows: Vec<u32>,
    /// Where each partition ends in `rows`.
    ends: Vec<u32>,
    order: Vec<DynComparator>,
}

fn evaluate(expression: &dyn PhysicalExpr, batch: &RecordBatch) -> Result<ArrayRef> {
    expression.evaluate(batch)?.into_array(batch.num_rows())
}

/// An expression's value for every row of `batches`, of which there is at least one.
pub fn whole_column(expression: &dyn PhysicalExpr, batches: &[RecordBatch]) -> Result<ArrayRef> {
    let parts = batches.iter().map(|batch| evaluate(expression, batch)).collect::<Result<Vec<_>>>()?;
    Ok(concat(&parts.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
}

fn compare(order: &[DynComparator], a: u32, b: u32) -> Ordering {
    order.iter().map(|by| by(a as usize, b as usize)).find(|found| found.is_ne()).unwrap_or(Ordering::Equal)
}

impl Arrangement {
    pub fn new(
        batches: &[RecordBatch],
        partition_by: &[Arc<dyn PhysicalExpr>],
        order_by: &[PhysicalSortExpr],
    ) -> Result<Self> {
        let schema = batches[0].schema();
        let keys = partition_by
            .iter()
            .map(|key| Ok(Field::new("key", key.data_type(&schema)?, key.nullable(&schema)?)));
        let mut known =
            new_group_values(Arc::new(Schema::new(keys.collect::<Result<Vec<_>>>()?)), &GroupOrdering::None)?;
        let (mut partitions, mut of_batch) = (Vec::<u32>::new(), Vec::new());
        for batch in batches {
            let keys =
                partition_by.iter().map(|key| evaluate(key.as_ref(), batch)).collect::<Result<Vec<_>>>()?;
            known.intern(&keys, &mut of_batch)?;
            partitions.extend(of_batch.iter().map(|partition| *partition as u32));
        }

        // A counting sort: each entry of `ends` starts as its partition's start, and moves up as it fills.
        let mut ends = vec![0; known.len()];
        drop(known);
        partitions.iter().for_each(|partition| ends[*partition as usize] += 1);
        ends.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        let mut rows = vec![0; partitions.len()];
        for (row, partition) in (0..).zip(partitions) {
            rows[ends[partition as usize] as usize] = row;
            ends[partition as usize] += 1;
        }

        let order = order_by.iter().map(|key| {
            let column = whole_column(key.expr.as_ref(), batches)?;
            Ok(make_comparator(&column, &column, key.options)?)
        });
        let order = order.collect::<Result<Vec<_>>>()?;
        let mut start = 0;
        for end in ends.iter().map(|end| *end as usize) {
            rows[start..end].sort_by(|a, b| compare(&order, *a, *b));
            start = end;
        }
        Ok(Self { rows, ends, order })
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn partitions(&self) -> impl Iterator<Item = &[u32]> {
        let starts = std::iter::once(&0).chain(&self.ends);
        starts.zip(&self.ends).map(|(start, end)| &self.rows[*start as usize..*end as usize])
    }

    /// Whether two rows of a partition tie in its order.
    pub fn are_peers(&self, a: u32, b: u32) -> bool {
        compare(&self.order, a, b).is_eq()
    }
}

//! The order in which a window visits rows: partition by partition, each in its own order.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{ArrayRef, DynComparator, RecordBatch, make_comparator};
use arrow::compute::{concat, interleave_record_batch, partition};
use arrow::datatypes::{Field, Schema};
use datafusion::common::Result;
use datafusion::physical_expr::{PhysicalExpr, PhysicalSortExpr};
use datafusion::physical_plan::aggregates::group_values::new_group_values;
use datafusion::physical_plan::aggregates::order::GroupOrdering;

use crate::column;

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

/// Row numbers, partition by partition, and where each partition ends among them.
pub struct Partitions {
    rows: Vec<u32>,
    ends: Vec<u32>,
}

impl Partitions {
    /// For a batch in which the rows of a partition stand together.
    pub fn adjacent(batch: &RecordBatch, partition_by: &[Arc<dyn PhysicalExpr>]) -> Result<Self> {
        let keys =
            partition_by.iter().map(|key| evaluate(key.as_ref(), batch)).collect::<Result<Vec<_>>>()?;
        let ends = partition(&keys)?.ranges().iter().map(|range| range.end as u32).collect();
        Ok(Self { rows: (0..batch.num_rows() as u32).collect(), ends })
    }

    pub fn by_hashing(batches: &[RecordBatch], partition_by: &[Arc<dyn PhysicalExpr>]) -> Result<Self> {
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
        Ok(Self { rows, ends })
    }

    /// The rows again, in batches of whole partitions and of about `size` rows.
    pub fn gather(self, batches: Vec<RecordBatch>, size: usize) -> impl Iterator<Item = Result<RecordBatch>> {
        let starts =
            batches.iter().scan(0, |next, batch| Some(std::mem::replace(next, *next + batch.num_rows())));
        let starts: Vec<usize> = starts.collect();
        let (mut ends, mut start, mut home) = (self.ends.into_iter().map(|end| end as usize), 0, 0);
        std::iter::from_fn(move || {
            let end = ends.find(|end| end - start >= size || *end == self.rows.len())?;
            let places = self.rows[std::mem::replace(&mut start, end)..end].iter().map(|row| {
                let row = *row as usize;
                if !(starts[home]..starts[home] + batches[home].num_rows()).contains(&row) {
                    home = starts.partition_point(|start| *start <= row) - 1;
                }
                (home, row - starts[home])
            });
            let places: Vec<_> = places.collect();
            let gathered = interleave_record_batch(&batches.iter().collect::<Vec<_>>(), &places);
            Some(gathered.and_then(|batch| column::packed_batch(&batch)).map_err(Into::into))
        })
    }
}

impl Arrangement {
    pub fn new(
        batches: &[RecordBatch],
        partitions: Partitions,
        order_by: &[PhysicalSortExpr],
    ) -> Result<Self> {
        let Partitions { mut rows, ends } = partitions;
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

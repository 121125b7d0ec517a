//! The operator, which adds the columns of some windows to its rows.

use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::cast;
use arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{ColumnStatistics, Result, Statistics, exec_err};
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{Distribution, EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::coop::cooperative;
use datafusion::physical_plan::execution_plan::{CardinalityEffect, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    ChildStats, DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties,
    InputDistributionRequirements, PlanProperties, StatisticsArgs, WindowExpr, apply_expression_roots,
};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use super::arrangement::{Arrangement, Partitions};
use super::function::{Function, NO_ROW};
use crate::column;

type Batches = BoxStream<'static, Result<RecordBatch>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// It holds its input, and gives the rows in the same order, so no other column is copied.
    Whole,
    /// It holds its input, and gives the rows in batches of whole partitions.
    Grouping,
    /// Its input comes in such batches.
    Grouped,
}

#[derive(Clone, Debug)]
pub struct HashWindowExec {
    pub mode: Mode,
    input: Arc<dyn ExecutionPlan>,
    /// All have one partitioning and one order.
    windows: Vec<(Arc<dyn WindowExpr>, Function)>,
    properties: Arc<PlanProperties>,
}

impl HashWindowExec {
    /// `None` unless it can compute every one of `windows`.
    pub fn replacing(
        windows: &[Arc<dyn WindowExpr>],
        input: &Arc<dyn ExecutionPlan>,
        schema: SchemaRef,
    ) -> Result<Option<Self>> {
        let is_uniform = windows.iter().map(|window| (window.partition_by(), window.order_by())).all_equal();
        let is_partitioned = windows.first().is_some_and(|window| !window.partition_by().is_empty());
        let known = windows.iter().map(|window| Some((window.clone(), Function::of(window.as_ref())?)));
        let known = known.collect::<Option<Vec<_>>>().filter(|_| is_uniform && is_partitioned);
        known.map(|windows| Self::new(Mode::Whole, windows, input.clone(), schema)).transpose()
    }

    fn new(
        mode: Mode,
        windows: Vec<(Arc<dyn WindowExpr>, Function)>,
        input: Arc<dyn ExecutionPlan>,
        schema: SchemaRef,
    ) -> Result<Self> {
        let equivalences =
            EquivalenceProperties::new(schema).extend(input.equivalence_properties().clone())?;
        let partitioning = input.output_partitioning().clone();
        let properties =
            PlanProperties::new(equivalences, partitioning, EmissionType::Final, input.boundedness());
        Ok(Self { mode, input, windows, properties: Arc::new(properties) })
    }

    pub fn keys(&self) -> &[Arc<dyn PhysicalExpr>] {
        self.windows[0].0.partition_by()
    }

    pub fn in_mode(&self, mode: Mode) -> Arc<dyn ExecutionPlan> {
        Arc::new(Self { mode, ..self.clone() })
    }

    /// Takes in all of `input`, and then gives the result.
    async fn hold(self, mut input: SendableRecordBatchStream, context: Arc<TaskContext>) -> Result<Batches> {
        let (reservation, mut batches) =
            (MemoryConsumer::new(self.name()).register(context.memory_pool()), Vec::new());
        while let Some(batch) = input.try_next().await? {
            reservation.try_grow(bytes_held(&batch))?;
            batches.push(batch);
        }
        let partitions = match column::row_count(&batches) {
            0 => return Ok(stream::empty().boxed()),
            rows if rows >= NO_ROW as usize => return exec_err!("a window cannot hold {rows} rows"),
            _ => Partitions::by_hashing(&batches, self.keys())?,
        };
        if self.mode == Mode::Whole {
            return Ok(stream::iter(self.widen(&batches, partitions)?).map(Ok).boxed());
        }
        let gathered = partitions.gather(batches, context.session_config().batch_size());
        let held = gathered.inspect(move |_| _ = &reservation);
        Ok(self.batch_by_batch(
            cooperative(RecordBatchStreamAdapter::new(input.schema(), stream::iter(held))).boxed(),
        ))
    }

    fn batch_by_batch(self, input: Batches) -> Batches {
        let widen = move |batch: Result<RecordBatch>| {
            let batch = [batch?];
            Ok(self.widen(&batch, Partitions::adjacent(&batch[0], self.keys())?)?.remove(0))
        };
        input.map(widen).boxed()
    }

    fn widen(&self, batches: &[RecordBatch], partitions: Partitions) -> Result<Vec<RecordBatch>> {
        let schema = self.schema();
        let order = Arrangement::new(batches, partitions, self.windows[0].0.order_by())?;
        let added = self.windows.iter().zip(&schema.fields()[batches[0].num_columns()..]).map(
            |((window, function), field)| {
                Ok(cast(&function.compute(window.as_ref(), batches, &order)?, field.data_type())?)
            },
        );
        let added = added.collect::<Result<Vec<_>>>()?;
        let mut start = 0;
        let widened = batches.iter().map(|batch| {
            let own = added.iter().map(|whole| column::packed(&whole.slice(start, batch.num_rows())));
            let columns = batch.columns().iter().cloned().chain(own).collect();
            start += batch.num_rows();
            Ok(RecordBatch::try_new(schema.clone(), columns)?)
        });
        widened.collect()
    }
}

/// Batches share buffers, which Arrow's own count would charge to each of them.
fn bytes_held(batch: &RecordBatch) -> usize {
    let own =
        batch.columns().iter().map(|column| column.to_data().get_slice_memory_size().unwrap_or_default());
    own.sum()
}

impl DisplayAs for HashWindowExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "HashWindowExec: {:?}, {}",
            self.mode,
            self.windows.iter().map(|(window, _)| window.name()).join(", ")
        )
    }
}

impl ExecutionPlan for HashWindowExec {
    fn name(&self) -> &str {
        "HashWindowExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn maintains_input_order(&self) -> Vec<bool> {
        vec![self.mode != Mode::Grouping]
    }

    fn input_distribution_requirements(&self) -> InputDistributionRequirements {
        InputDistributionRequirements::new(vec![Distribution::KeyPartitioned(self.keys().to_vec())])
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        let all = self.windows.iter().map(|(window, _)| window.all_expressions());
        apply_expression_roots(
            all.flat_map(|own| [own.args, own.partition_by_exprs, own.order_by_exprs]).flatten(),
            visit,
        )
    }

    fn with_new_children(
        self: Arc<Self>,
        mut children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self::new(self.mode, self.windows.clone(), children.swap_remove(0), self.schema())?))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let input = self.input.execute(partition, context.clone())?;
        let output = match self.mode {
            Mode::Grouped => self.clone().batch_by_batch(input),
            Mode::Whole | Mode::Grouping => {
                stream::once(self.clone().hold(input, context)).try_flatten().boxed()
            }
        };
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), output)))
    }

    fn child_stats_requests(&self, partition: Option<usize>) -> Vec<ChildStats> {
        vec![ChildStats::At(partition)]
    }

    fn statistics_from_inputs(
        &self,
        inputs: &[Arc<Statistics>],
        _: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        let mut statistics = inputs[0].as_ref().clone().to_inexact();
        statistics.column_statistics.resize(self.schema().fields().len(), ColumnStatistics::new_unknown());
        Ok(Arc::new(statistics))
    }

    fn cardinality_effect(&self) -> CardinalityEffect {
        CardinalityEffect::Equal
    }
}

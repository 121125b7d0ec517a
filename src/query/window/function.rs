//! The window functions that [`HashWindowExec`](super::exec::HashWindowExec) computes.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int64Array, RecordBatch, UInt32Array, UInt64Array, make_comparator};
use arrow::compute::{SortOptions, take};
use arrow::datatypes::DataType;
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, Result};
use datafusion::config::ConfigOptions;
use datafusion::logical_expr::expr_rewriter::FunctionRewrite;
use datafusion::logical_expr::{Expr, WindowFrameBound, WindowFrameUnits, when};
use datafusion::physical_expr::window::{
    PlainAggregateWindowExpr, StandardWindowExpr, StandardWindowFunctionExpr,
};
use datafusion::physical_plan::WindowExpr;
use datafusion::physical_plan::windows::WindowUDFExpr;

use super::arrangement::{Arrangement, whole_column};
use super::least_above;

/// Stands for NULL among row numbers.
pub const NO_ROW: u32 = u32::MAX;

#[derive(Clone, Copy, Debug)]
pub enum Function {
    RowNumber,
    /// One row back, with no default.
    Lag,
    /// Of a frame that starts with its partition and holds the current row.
    FirstValue,
    LeastAbove,
    Count(FrameEnd),
    /// `min` or `max`, by which way a better value compares.
    Extreme(Ordering, FrameEnd),
}

/// Where a frame that starts with its partition ends.
#[derive(Clone, Copy, Debug)]
pub enum FrameEnd {
    Row,
    LastPeer,
    Partition,
}

impl Function {
    /// `None` for anything that is left to DataFusion.
    pub fn of(window: &dyn WindowExpr) -> Option<Self> {
        if let Some(standard) = window.as_any().downcast_ref::<StandardWindowExpr>() {
            let call = standard.get_standard_func_expr().as_any().downcast_ref::<WindowUDFExpr>()?;
            // With IGNORE NULLS, `lag` asks for more than the one row before.
            let looks_one_back = || {
                call.create_evaluator().and_then(|lag| lag.get_range(5, 9)).is_ok_and(|rows| rows == (4..6))
            };
            return match call.fun().name() {
                "row_number" => Some(Self::RowNumber),
                "lag" if call.args().len() == 1 && looks_one_back() => Some(Self::Lag),
                "first_value" if frame_end(window).is_some() && keeps_nulls(call) => Some(Self::FirstValue),
                least_above::NAME => Some(Self::LeastAbove),
                _ => None,
            };
        }
        let call = window.as_any().downcast_ref::<PlainAggregateWindowExpr>()?.get_aggregate_expr();
        let end = frame_end(window).filter(|_| !call.is_distinct() && call.expressions().len() == 1)?;
        let is_plain = !matches!(call.field().data_type(), DataType::Null | DataType::Dictionary(..));
        Self::of_aggregate(call.fun().name(), end).filter(|_| is_plain)
    }

    fn of_aggregate(name: &str, end: FrameEnd) -> Option<Self> {
        match name {
            "count" => Some(Self::Count(end)),
            "min" | "bool_and" => Some(Self::Extreme(Ordering::Less, end)),
            "max" | "bool_or" => Some(Self::Extreme(Ordering::Greater, end)),
            _ => None,
        }
    }

    /// The function's value for every row, in the order of `batches`.
    pub fn compute(
        self,
        window: &dyn WindowExpr,
        batches: &[RecordBatch],
        order: &Arrangement,
    ) -> Result<ArrayRef> {
        let arguments =
            window.expressions().into_iter().map(|argument| whole_column(argument.as_ref(), batches));
        let arguments = arguments.collect::<Result<Vec<_>>>()?;
        match self {
            Self::RowNumber => {
                let numbers = running(order, FrameEnd::Row, 0, |count, _| count + 1);
                Ok(Arc::new(UInt64Array::from(numbers)))
            }
            Self::Lag => {
                let mut before = vec![NO_ROW; order.len()];
                order
                    .partitions()
                    .flat_map(|rows| rows.windows(2))
                    .for_each(|pair| before[pair[1] as usize] = pair[0]);
                pick(&arguments[0], before)
            }
            Self::FirstValue => {
                let first = running(
                    order,
                    FrameEnd::Row,
                    NO_ROW,
                    |first, row| if first == NO_ROW { row } else { first },
                );
                pick(&arguments[0], first)
            }
            Self::LeastAbove => least_above::compute(&arguments, order.partitions()),
            Self::Count(end) => {
                let counts = counted(&arguments[0]);
                Ok(Arc::new(Int64Array::from(running(order, end, 0, |count, row| {
                    count + i64::from(counts(row))
                }))))
            }
            Self::Extreme(better, end) => {
                let (values, counts) = (&arguments[0], counted(&arguments[0]));
                let compare = make_comparator(values, values, SortOptions::default())?;
                let beats = |row: u32, best: u32| {
                    counts(row) && (best == NO_ROW || compare(row as usize, best as usize) == better)
                };
                pick(
                    values,
                    running(order, end, NO_ROW, |best, row| if beats(row, best) { row } else { best }),
                )
            }
        }
    }
}

/// `None` for a frame of any other shape.
fn frame_end(window: &dyn WindowExpr) -> Option<FrameEnd> {
    let frame = window.get_window_frame();
    match (&frame.end_bound, frame.units) {
        _ if !frame.start_bound.is_unbounded() => None,
        (WindowFrameBound::CurrentRow, WindowFrameUnits::Rows) => Some(FrameEnd::Row),
        (WindowFrameBound::CurrentRow, _) => Some(FrameEnd::LastPeer),
        (end, _) => end.is_unbounded().then_some(FrameEnd::Partition),
    }
}

/// A physical `first_value` does not show whether it has IGNORE NULLS, so it is asked.
fn keeps_nulls(first_value: &WindowUDFExpr) -> bool {
    let values: ArrayRef = Arc::new(Int64Array::from(vec![None, Some(1)]));
    first_value
        .create_evaluator()
        .and_then(|mut call| call.evaluate(&[values], &(0..2)))
        .is_ok_and(|first| first.is_null())
}

/// Whether an aggregate takes a row in.
fn counted(values: &ArrayRef) -> impl Fn(u32) -> bool + use<> {
    let present = values.logical_nulls();
    move |row| present.as_ref().is_none_or(|present| present.is_valid(row as usize))
}

/// Turns `max(x) filter (where c) over ...` into `max(case when c then x end) over ...`, for each
/// aggregate that [`Function::of`] accepts. A physical window does not show its filter, so none may be left.
#[derive(Debug)]
pub struct FilterAsCase;

impl FunctionRewrite for FilterAsCase {
    fn name(&self) -> &str {
        "window_filter_as_case"
    }

    fn rewrite(&self, mut expr: Expr, _: &DFSchema, _: &ConfigOptions) -> Result<Transformed<Expr>> {
        if let Expr::WindowFunction(window) = &mut expr
            && Function::of_aggregate(window.fun.name(), FrameEnd::Row).is_some()
            && let [argument] = &mut window.params.args[..]
            && let Some(filter) = window.params.filter.take()
        {
            *argument = when(*filter, std::mem::take(argument)).end()?;
            return Ok(Transformed::yes(expr));
        }
        Ok(Transformed::no(expr))
    }
}

/// Folds each partition in order, and gives each row the state at the end of its frame.
fn running<T: Copy>(order: &Arrangement, end: FrameEnd, start: T, step: impl Fn(T, u32) -> T) -> Vec<T> {
    let mut states = vec![start; order.len()];
    let shares_frame = |a: &u32, b: &u32| match end {
        FrameEnd::Row => false,
        FrameEnd::LastPeer => order.are_peers(*a, *b),
        FrameEnd::Partition => true,
    };
    for partition in order.partitions() {
        let mut state = start;
        for rows in partition.chunk_by(shares_frame) {
            state = rows.iter().fold(state, |state, row| step(state, *row));
            rows.iter().for_each(|row| states[*row as usize] = state);
        }
    }
    states
}

/// The values at `rows`.
pub fn pick(values: &ArrayRef, mut rows: Vec<u32>) -> Result<ArrayRef> {
    let present = arrow::buffer::BooleanBuffer::collect_bool(rows.len(), |index| rows[index] != NO_ROW);
    rows.iter_mut().filter(|row| **row == NO_ROW).for_each(|row| *row = 0);
    Ok(take(values, &UInt32Array::new(rows.into(), Some(present.into())), None)?)
}

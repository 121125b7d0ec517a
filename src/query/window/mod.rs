//! Quick window functions over many small partitions.
//!
//! The lake's rules are windows over a few rows each: the records of one advisory, the
//! observations of one alert. DataFusion sorts the whole input for such a window and then keeps
//! state for each partition, at microseconds a row. This operator finds partitions by hashing,
//! orders only within them, and computes each function in one pass over a column.
//!
//! It stands in for DataFusion's operator where it knows every function of a window and the input
//! should fit in memory. The SQL and its results are the same either way.

mod arrangement;
mod chain;
mod exec;
mod function;
mod least_above;

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};
use datafusion::physical_plan::{ExecutionPlan, StatisticsArgs, StatisticsContext};

pub use self::chain::ChainWindows;
use self::exec::HashWindowExec;
use self::function::FilterAsCase;

/// A guess at the memory that a cell takes, with the working space for it.
const CELL_BYTES: usize = 16;

/// Adds the functions, which run with either operator.
pub fn register(state: &mut SessionState) -> Result<()> {
    state.register_function_rewrite(Arc::new(FilterAsCase))?;
    state.register_udwf(Arc::new(least_above::least_above()))?;
    Ok(())
}

/// It must come before DataFusion adds the sorts that its own operators need.
#[derive(Debug)]
pub struct HashWindows {
    /// Larger inputs keep DataFusion's operator, whose sort can spill to disk.
    pub memory: Option<usize>,
}

impl HashWindows {
    fn fits(&self, input: &dyn ExecutionPlan) -> Result<bool> {
        let Some(memory) = self.memory else { return Ok(true) };
        let statistics = StatisticsContext::new().compute(input, &StatisticsArgs::new())?;
        let cells =
            statistics.num_rows.get_value().unwrap_or(&0).saturating_mul(input.schema().fields().len());
        Ok(cells.saturating_mul(CELL_BYTES).max(*statistics.total_byte_size.get_value().unwrap_or(&0))
            < memory / 2)
    }
}

impl PhysicalOptimizerRule for HashWindows {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, _: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        plan.transform_up(|node| {
            let bounded =
                node.downcast_ref::<BoundedWindowAggExec>().map(|stock| (stock.window_expr(), stock.input()));
            let whole =
                node.downcast_ref::<WindowAggExec>().map(|stock| (stock.window_expr(), stock.input()));
            Ok(match bounded.or(whole) {
                Some((windows, input)) if self.fits(input.as_ref())? => {
                    match HashWindowExec::replacing(windows, input, node.schema())? {
                        Some(quicker) => Transformed::yes(Arc::new(quicker) as _),
                        None => Transformed::no(node),
                    }
                }
                _ => Transformed::no(node),
            })
        })
        .data()
    }

    fn name(&self) -> &str {
        "hash_windows"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

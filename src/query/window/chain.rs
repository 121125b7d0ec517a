//! Windows that follow one another over the same partitions, as the steps of an alert's lifecycle do.
//!
//! The first one gives its rows in batches of whole partitions. Each later one then works on a batch
//! at a time: it holds no input, and what it reads stays in the cache.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, replace_children_if_necessary};

use super::exec::{HashWindowExec, Mode};

type Plan = Arc<dyn ExecutionPlan>;

/// It goes after every rule that could put an operator between two windows.
#[derive(Debug)]
pub struct ChainWindows;

/// The index of each expression's column, unless one is not a plain column.
fn columns<'a>(expressions: impl Iterator<Item = &'a Arc<dyn PhysicalExpr>>) -> Option<Vec<usize>> {
    expressions.map(|expression| expression.downcast_ref().map(Column::index)).collect()
}

/// `plan`, changed to keep the rows that agree in the columns `keys` together in one batch, if it can.
fn grouped(plan: &Plan, keys: &[usize]) -> Result<Option<Plan>> {
    if let Some(projection) = plan.downcast_ref::<ProjectionExec>() {
        let Some(keys) = columns(keys.iter().map(|key| &projection.expr()[*key].expr)) else {
            return Ok(None);
        };
        let input = grouped(projection.input(), &keys)?;
        return input.map(|input| replace_children_if_necessary(plan.clone(), vec![input])).transpose();
    }
    // Hashing takes 0 and -0 for one key, and comparing neighbours does not.
    let is_exact = |key: &usize| {
        let kind = plan.schema().field(*key).data_type().clone();
        !kind.is_floating() && !kind.is_nested()
    };
    let window = plan.downcast_ref::<HashWindowExec>().filter(|_| keys.iter().all(is_exact));
    let window = window.filter(|window| columns(window.keys().iter()).is_some_and(|own| own == keys));
    Ok(window.and_then(|window| match window.mode {
        // Something above may rely on an order.
        Mode::Whole if plan.output_ordering().is_some() => None,
        Mode::Whole => Some(window.in_mode(Mode::Grouping)),
        Mode::Grouping | Mode::Grouped => Some(plan.clone()),
    }))
}

impl PhysicalOptimizerRule for ChainWindows {
    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> Result<Plan> {
        plan.transform_up(|node| {
            if let Some(window) = node.downcast_ref::<HashWindowExec>()
                && let Some(keys) = columns(window.keys().iter())
                && let Some(input) = grouped(node.children()[0], &keys)?
            {
                return replace_children_if_necessary(window.in_mode(Mode::Grouped), vec![input])
                    .map(Transformed::yes);
            }
            Ok(Transformed::no(node))
        })
        .data()
    }

    fn name(&self) -> &str {
        "chain_windows"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

//! Protobuf refuses a message that nests 100 deep, which the plan of a large view does. So a deep
//! plan is sent as messages within messages, each of which is read afresh.

use std::fmt;
use std::sync::Arc;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, internal_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties, replace_children_if_necessary,
};
use itertools::Itertools;

/// Each takes two levels, and its expressions take more.
const OPERATORS_DEEP: usize = 8;

/// Stands for a plan that is encoded on its own. Decoding gives that plan back in its place.
#[derive(Debug)]
pub struct Nested(pub Arc<dyn ExecutionPlan>);

/// The same plan, for encoding only. `depth` is 0 for a whole one.
pub fn cut(plan: Arc<dyn ExecutionPlan>, depth: usize) -> Result<Arc<dyn ExecutionPlan>> {
    if plan.children().is_empty() {
        return Ok(plan);
    }
    let children = plan.children().into_iter().map(|child| cut(child.clone(), depth + 1)).try_collect()?;
    let plan = replace_children_if_necessary(plan, children)?;
    Ok(if depth % OPERATORS_DEEP == OPERATORS_DEEP - 1 { Arc::new(Nested(plan)) } else { plan })
}

impl DisplayAs for Nested {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for Nested {
    fn name(&self) -> &str {
        "Nested"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.0.properties()
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn execute(&self, _: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        internal_err!("a nested plan is only ever encoded")
    }
}

//! Keeps a chain of joins linear in time and memory.
//!
//! Each batch that a hash join gives lists every text buffer of the side that it holds. The next join
//! adds those lists up over all its batches, and so on down the chain, to gigabytes of lists alone. So
//! the text that one join gives is copied together before another holds it.

use std::fmt;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::config::ConfigOptions;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties, replace_children_if_necessary,
};
use futures::StreamExt;

use crate::column;

/// It goes last, so that it stands in no other rule's way.
#[derive(Debug)]
pub struct PackBetweenJoins;

impl PhysicalOptimizerRule for PackBetweenJoins {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, _: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        plan.transform_up(|node| match node.downcast_ref::<HashJoinExec>() {
            Some(join) if join.left().exists(|below| Ok(below.is::<HashJoinExec>()))? => {
                let sides = vec![Arc::new(PackExec(join.left().clone())) as _, join.right().clone()];
                Ok(Transformed::yes(replace_children_if_necessary(node, sides)?))
            }
            _ => Ok(Transformed::no(node)),
        })
        .data()
    }

    fn name(&self) -> &str {
        "pack_between_joins"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

#[derive(Debug)]
struct PackExec(Arc<dyn ExecutionPlan>);

impl DisplayAs for PackExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for PackExec {
    fn name(&self) -> &str {
        "PackExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.0.properties()
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.0]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        mut children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self(children.swap_remove(0))))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let packed = self.0.execute(partition, context)?.map(|batch| Ok(column::packed_batch(&batch?)?));
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), packed)))
    }
}

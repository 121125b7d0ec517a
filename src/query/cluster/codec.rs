//! How a plan travels: as Ballista encodes it, with nested plans, and the one function of ours that carries data.

use std::sync::Arc;

use ballista_core::serde::BallistaPhysicalExtensionCodec;
use datafusion::common::{Result, plan_err};
use datafusion::execution::TaskContext;
use datafusion::logical_expr::ScalarUDF;
use datafusion::physical_plan::ExecutionPlan;
use datafusion_proto::physical_plan::{
    AsExecutionPlan, PhysicalExtensionCodec, PhysicalProtoConverterExtension,
};
use datafusion_proto::protobuf::PhysicalPlanNode;

use super::nested::Nested;
use crate::query::KeySet;

/// Marks a nested plan. No protobuf message, and so none of Ballista's, starts with it.
const NESTED: u8 = 0;

#[derive(Debug, Default)]
pub struct Codec(BallistaPhysicalExtensionCodec);

impl PhysicalExtensionCodec for Codec {
    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Arc<dyn ExecutionPlan>],
        context: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        match bytes {
            [NESTED, plan @ ..] => PhysicalPlanNode::try_decode(plan)?.try_into_physical_plan(context, self),
            _ => self.0.try_decode(bytes, inputs, context, converter),
        }
    }

    fn try_encode(
        &self,
        node: Arc<dyn ExecutionPlan>,
        bytes: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let Some(Nested(plan)) = node.downcast_ref() else {
            return self.0.try_encode(node, bytes, converter);
        };
        bytes.push(NESTED);
        PhysicalPlanNode::try_from_physical_plan(plan.clone(), self)?.try_encode(bytes)
    }

    fn try_encode_udf(&self, function: &ScalarUDF, bytes: &mut Vec<u8>) -> Result<()> {
        if let Some(KeySet::Ints(keys)) = KeySet::tested_by(function) {
            bytes.extend(keys.iter().flat_map(|key| key.to_le_bytes()));
        }
        Ok(())
    }

    fn try_decode_udf(&self, name: &str, bytes: &[u8]) -> Result<Arc<ScalarUDF>> {
        let keys = bytes.as_chunks().0.iter().copied().map(i64::from_le_bytes);
        let function = KeySet::of_ints(keys).into_function();
        if function.name() != name {
            return plan_err!("this node has no function {name}; run the same vulnlake on every node");
        }
        Ok(Arc::new(function))
    }
}

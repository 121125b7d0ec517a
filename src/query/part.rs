//! One of several equal shares of a table's rows, for a job that cannot hold them all at once.

use std::sync::Arc;

use arrow::array::BooleanArray;
use arrow::datatypes::DataType;
use datafusion::common::{DataFusionError, Result};
use datafusion::logical_expr::{
    ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use datafusion::prelude::{Expr, ident, lit};

use super::print;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Part {
    index: u64,
    count: u64,
}

impl Part {
    /// There is always at least one.
    pub fn all(count: u64) -> impl Iterator<Item = Self> {
        let count = count.max(1);
        (0..count).map(move |index| Self { index, count })
    }

    /// A filter that keeps this part. Rows with the same `key` fall in the same one.
    pub(super) fn holds(self, key: &[&str]) -> Expr {
        if self.count == 1 {
            return lit(true);
        }
        let function = InPart { part: self, signature: Signature::variadic_any(Volatility::Immutable) };
        ScalarUDF::from(function).call(key.iter().copied().map(ident).collect())
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct InPart {
    part: Part,
    signature: Signature,
}

impl ScalarUDFImpl for InPart {
    fn name(&self) -> &str {
        "in_part"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Boolean)
    }

    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let key = ColumnarValue::values_to_arrays(&args.args)?;
        let hashes = print::of_rows(&key, args.number_rows)
            .map_err(|error| DataFusionError::External(error.into()))?;
        let Part { index, count } = self.part;
        let holds: BooleanArray = hashes.into_iter().map(|hash| hash % count == index).collect();
        Ok(ColumnarValue::Array(Arc::new(holds)))
    }
}

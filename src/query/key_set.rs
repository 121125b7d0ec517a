//! A membership test against a set that is too large for an `IN` list.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray};
use arrow::datatypes::{DataType, Int64Type};
use datafusion::common::{Result, exec_err};
use datafusion::logical_expr::{
    ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use datafusion::prelude::{Expr, lit};
use foldhash::HashSet;

/// Up to this many keys are spelled out, so that Parquet statistics can skip pages by them.
const SPELLED_OUT: usize = 20;

#[derive(Debug)]
pub enum KeySet {
    Ints(HashSet<i64>),
    /// Text or binary keys.
    Bytes(HashSet<Box<[u8]>>),
}

impl KeySet {
    pub fn of_ints(keys: impl IntoIterator<Item = i64>) -> Self {
        Self::Ints(keys.into_iter().collect())
    }

    pub fn of_bytes(keys: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        Self::Bytes(keys.into_iter().map(|key| key.as_ref().into()).collect())
    }

    pub fn is_empty(&self) -> bool {
        match self {
            Self::Ints(keys) => keys.is_empty(),
            Self::Bytes(keys) => keys.is_empty(),
        }
    }

    /// A filter that keeps the rows whose `key` is in the set.
    pub fn holds(self, key: Expr) -> Expr {
        let spelled_out: Option<Vec<Expr>> = match &self {
            Self::Ints(keys) if keys.len() <= SPELLED_OUT => Some(keys.iter().map(|key| lit(*key)).collect()),
            Self::Bytes(keys) if keys.len() <= SPELLED_OUT => {
                keys.iter().map(|key| str::from_utf8(key).ok().map(lit)).collect()
            }
            _ => None,
        };
        match spelled_out {
            Some(keys) if keys.is_empty() => lit(false),
            Some(keys) => key.in_list(keys, false),
            None => self.into_function().call(vec![key]),
        }
    }

    /// Whether each value is in the set.
    pub(super) fn test(&self, column: &ArrayRef) -> Result<BooleanArray> {
        Ok(match (self, column.data_type()) {
            (Self::Ints(keys), DataType::Int64) => {
                BooleanArray::from_unary(column.as_primitive::<Int64Type>(), |key| keys.contains(&key))
            }
            (Self::Bytes(keys), DataType::Utf8View) => {
                BooleanArray::from_unary(column.as_string_view(), |key| keys.contains(key.as_bytes()))
            }
            (Self::Bytes(keys), DataType::Binary) => {
                BooleanArray::from_unary(column.as_binary::<i32>(), |key| keys.contains(key))
            }
            (_, other) => return exec_err!("these keys cannot match a column of type {other}"),
        })
    }

    pub(super) fn into_function(self) -> ScalarUDF {
        InSet { keys: Arc::new(self), signature: Signature::any(1, Volatility::Immutable) }.into()
    }

    /// The set behind a function that [`Self::into_function`] made.
    #[cfg(feature = "cluster")]
    pub(super) fn tested_by(function: &ScalarUDF) -> Option<&Self> {
        Some(&function.inner().downcast_ref::<InSet>()?.keys)
    }
}

struct InSet {
    keys: Arc<KeySet>,
    signature: Signature,
}

impl std::fmt::Debug for InSet {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}

impl PartialEq for InSet {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.keys, &other.keys)
    }
}

impl Eq for InSet {}

impl Hash for InSet {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.keys).hash(state);
    }
}

impl ScalarUDFImpl for InSet {
    fn name(&self) -> &str {
        "in_set"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Boolean)
    }

    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let column = args.args[0].to_array(args.number_rows)?;
        Ok(ColumnarValue::Array(Arc::new(self.keys.test(&column)?)))
    }
}

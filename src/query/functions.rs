//! The SQL functions that vulnlake adds to DataFusion's.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryBuilder, StringBuilder};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Float64Type, Int64Type};
use arrow::json::writer::{EncoderOptions, make_encoder};
use datafusion::common::{Result, exec_err};
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::logical_expr::{
    ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};

use crate::digest::sha256;

pub fn register(state: &mut SessionState) -> Result<()> {
    datafusion_functions_json::register_all(state)?;
    for function in [to_json(), content_hash()].into_iter().chain(crate::inventory::functions::all()) {
        state.register_udf(Arc::new(function))?;
    }
    Ok(())
}

/// `to_json(value)`: any value, lists and structs included, as JSON text.
pub fn to_json() -> ScalarUDF {
    let signature = Signature::any(1, Volatility::Immutable);
    AnyTypes { name: "to_json", signature, returns: DataType::Utf8, run: |columns| json_texts(&columns[0]) }
        .into()
}

/// `content_hash(value, ...)`: the SHA-256 of the values, whatever Arrow types carry them.
fn content_hash() -> ScalarUDF {
    let signature = Signature::variadic_any(Volatility::Immutable);
    AnyTypes { name: "content_hash", signature, returns: DataType::Binary, run: hash_rows }.into()
}

pub fn json_texts(column: &ArrayRef) -> Result<ArrayRef> {
    let field = Arc::new(Field::new("value", column.data_type().clone(), true));
    let options = EncoderOptions::default().with_explicit_nulls(true);
    let mut encoder = make_encoder(&field, column, &options)?;
    let (mut texts, mut json) = (StringBuilder::new(), Vec::new());
    for row in 0..column.len() {
        json.clear();
        if encoder.is_null(row) {
            texts.append_null();
        } else {
            encoder.encode(row, &mut json);
            texts.append_value(String::from_utf8_lossy(&json));
        }
    }
    Ok(Arc::new(texts.finish()))
}

fn hash_rows(columns: &[ArrayRef]) -> Result<ArrayRef> {
    let encoders = columns.iter().map(stable_encoder).collect::<Result<Vec<_>>>()?;
    let rows = columns.first().map_or(0, Array::len);
    let (mut hashes, mut bytes) = (BinaryBuilder::with_capacity(rows, rows * 32), Vec::new());
    for row in 0..rows {
        bytes.clear();
        encoders.iter().for_each(|encode| encode(row, &mut bytes));
        hashes.append_value(sha256(&bytes));
    }
    Ok(Arc::new(hashes.finish()))
}

pub type Encoder = Box<dyn Fn(usize, &mut Vec<u8>)>;

/// Appends the name and value of each column that is not NULL, in the order of the names. So a column or a
/// member that is added later changes no stored hash.
pub fn named_encoder<'a>(columns: impl Iterator<Item = (&'a str, &'a ArrayRef)>) -> Result<Encoder> {
    let columns = columns
        .map(|(name, column)| Ok((name.to_owned(), (column.logical_nulls(), stable_encoder(column)?))));
    let columns = columns.collect::<Result<BTreeMap<_, _>>>()?.into_iter().collect::<Vec<_>>();
    Ok(Box::new(move |row, out| {
        for (name, (nulls, encode)) in &columns {
            if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
                out.extend_from_slice(name.as_bytes());
                encode(row, out);
            }
        }
    }))
}

/// Appends a value so that no two rows share their bytes. Stored hashes depend on this form.
fn stable_encoder(column: &ArrayRef) -> Result<Encoder> {
    let nulls = column.logical_nulls();
    let value: Encoder = match column.data_type() {
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => {
            let texts = cast(column, &DataType::Utf8View)?.as_string_view().clone();
            // No UTF-8 text holds the byte 0xff.
            Box::new(move |row, out| {
                out.extend_from_slice(texts.value(row).as_bytes());
                out.push(0xff);
            })
        }
        DataType::Float64 => {
            let numbers = column.as_primitive::<Float64Type>().clone();
            Box::new(move |row, out| out.extend(numbers.value(row).to_le_bytes()))
        }
        DataType::Boolean => {
            let flags = column.as_boolean().clone();
            Box::new(move |row, out| out.push(flags.value(row).into()))
        }
        DataType::Binary => {
            let values = column.as_binary::<i32>().clone();
            Box::new(move |row, out| {
                out.extend(values.value_length(row).to_le_bytes());
                out.extend_from_slice(values.value(row));
            })
        }
        DataType::Struct(fields) => {
            let names = fields.iter().map(|field| field.name().as_str());
            let members = named_encoder(names.zip(column.as_struct().columns()))?;
            Box::new(move |row, out| {
                members(row, out);
                out.push(2);
            })
        }
        DataType::Int64 | DataType::Date32 | DataType::Timestamp(..) | DataType::Null => {
            let numbers = cast(column, &DataType::Int64)?.as_primitive::<Int64Type>().clone();
            Box::new(move |row, out| out.extend(numbers.value(row).to_le_bytes()))
        }
        DataType::List(_) => {
            let (offsets, item) = (
                column.as_list::<i32>().offsets().clone(),
                stable_encoder(column.as_list::<i32>().values())?,
            );
            Box::new(move |row, out| {
                (offsets[row]..offsets[row + 1]).for_each(|index| item(index as usize, out));
                out.push(2);
            })
        }
        other => return exec_err!("content_hash cannot take a value of type {other}"),
    };
    Ok(Box::new(move |row, out| {
        let is_valid = nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
        out.push(is_valid.into());
        if is_valid {
            value(row, out);
        }
    }))
}

/// A function of whole columns that takes arguments of any type.
#[derive(Debug)]
struct AnyTypes {
    name: &'static str,
    signature: Signature,
    returns: DataType,
    run: fn(&[ArrayRef]) -> Result<ArrayRef>,
}

impl PartialEq for AnyTypes {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for AnyTypes {}

impl std::hash::Hash for AnyTypes {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl ScalarUDFImpl for AnyTypes {
    fn name(&self) -> &str {
        self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.returns.clone())
    }

    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let columns =
            args.args.iter().map(|arg| arg.to_array(args.number_rows)).collect::<Result<Vec<_>>>()?;
        (self.run)(&columns).map(ColumnarValue::Array)
    }
}

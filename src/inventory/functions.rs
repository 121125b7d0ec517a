//! Version ordering and range matching as SQL functions. NULL means "cannot be told", never "no".

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int32Array, StringArray};
use arrow::datatypes::DataType;
use datafusion::common::{Result, exec_datafusion_err};
use datafusion::logical_expr::{ColumnarValue, ScalarUDF, Volatility, create_udf};

use super::range::{Affected, Point, Verdict, nearest_fix};
use super::version::Scheme;
use crate::advisory::package::{normal_ecosystem, normal_name, osv_ecosystem};
use crate::advisory::range::Range;

pub fn all() -> Vec<ScalarUDF> {
    let texts = |count| vec![DataType::Utf8; count];
    let list = DataType::new_list(DataType::Utf8, true);
    let entry = [texts(3), vec![list.clone()]].concat();
    vec![
        function("version_compare", texts(3), DataType::Int32, version_compare),
        function("version_max", vec![DataType::Utf8, list], DataType::Utf8, version_max),
        function("version_in_ranges", texts(3), DataType::Boolean, version_affected),
        function("version_affected", entry, DataType::Boolean, version_affected),
        function("version_fixed", texts(3), DataType::Utf8, version_fixed),
        function("normal_ecosystem", texts(1), DataType::Utf8, ecosystem_in_normal_form),
        function("normal_package_name", texts(2), DataType::Utf8, name_in_normal_form),
    ]
}

/// The planner casts each argument to its declared type, so `Utf8View` arrives as `Utf8`.
fn function(
    name: &str,
    takes: Vec<DataType>,
    gives: DataType,
    body: fn(&[ArrayRef]) -> Result<ArrayRef>,
) -> ScalarUDF {
    let call = move |values: &[ColumnarValue]| Ok(body(&ColumnarValue::values_to_arrays(values)?)?.into());
    create_udf(name, takes, gives, Volatility::Immutable, Arc::new(call))
}

fn text(column: &ArrayRef, row: usize) -> Option<&str> {
    column.is_valid(row).then(|| column.as_string::<i32>().value(row))
}

fn texts(column: &ArrayRef, row: usize) -> Vec<&str> {
    let lists = column.as_list::<i32>();
    let items = lists.value_offsets()[row] as usize..lists.value_offsets()[row + 1] as usize;
    items.filter(|_| lists.is_valid(row)).filter_map(|item| text(lists.values(), item)).collect()
}

fn scheme(column: &ArrayRef, row: usize) -> Option<Scheme> {
    Scheme::of(osv_ecosystem(text(column, row)?))
}

/// `(ecosystem, left, right)`: -1, 0 or 1.
fn version_compare(columns: &[ArrayRef]) -> Result<ArrayRef> {
    let compare = |row| scheme(&columns[0], row)?.compare(text(&columns[1], row)?, text(&columns[2], row)?);
    Ok(Arc::new(
        (0..columns[0].len()).map(|row| compare(row).map(|order| order as i32)).collect::<Int32Array>(),
    ))
}

/// `(ecosystem, versions)`: the highest.
fn version_max(columns: &[ArrayRef]) -> Result<ArrayRef> {
    let highest = |row| scheme(&columns[0], row)?.highest(texts(&columns[1], row));
    Ok(Arc::new((0..columns[0].len()).map(highest).collect::<StringArray>()))
}

/// `(ecosystem, version, ranges[, versions])`
fn version_affected(columns: &[ArrayRef]) -> Result<ArrayRef> {
    let answers = evaluate(columns, |affected, version| match affected.verdict(version) {
        Verdict::Undecided => None,
        verdict => Some(verdict == Verdict::Affected),
    });
    Ok(Arc::new(answers.collect::<Result<BooleanArray>>()?))
}

/// `(ecosystem, version, ranges)`: the nearest fix of an affected version.
fn version_fixed(columns: &[ArrayRef]) -> Result<ArrayRef> {
    let answers = evaluate(columns, |affected, version| {
        nearest_fix(&[affected], version)
            .filter(|_| affected.verdict(version) == Verdict::Affected)
            .map(String::from)
    });
    Ok(Arc::new(answers.collect::<Result<StringArray>>()?))
}

fn evaluate<T>(
    columns: &[ArrayRef],
    answer: impl Fn(&Affected, &Point) -> Option<T>,
) -> impl Iterator<Item = Result<Option<T>>> {
    (0..columns[0].len()).map(move |row| {
        let Some(version) = text(&columns[1], row) else { return Ok(None) };
        let ranges = match text(&columns[2], row) {
            None => Vec::new(),
            Some(constraint) if constraint.trim_start().starts_with(['<', '>', '=']) => {
                vec![Range { constraint: Some(constraint.into()), ..Range::default() }]
            }
            Some(json) => serde_json::from_str(json).map_err(|error| {
                exec_datafusion_err!(
                    "ranges must be a JSON array of ranges, or a constraint such as '< 1.2': {error}"
                )
            })?,
        };
        let scheme = scheme(&columns[0], row);
        let listed = columns.get(3).map(|column| texts(column, row)).unwrap_or_default();
        Ok(answer(&Affected::new(scheme, &ranges, listed), &Point::new(scheme, version)))
    })
}

/// `(ecosystem)`, as OSV or GitHub names it.
fn ecosystem_in_normal_form(columns: &[ArrayRef]) -> Result<ArrayRef> {
    let normal = |row| Some(normal_ecosystem(osv_ecosystem(text(&columns[0], row)?)));
    Ok(Arc::new((0..columns[0].len()).map(normal).collect::<StringArray>()))
}

/// `(ecosystem, name)`
fn name_in_normal_form(columns: &[ArrayRef]) -> Result<ArrayRef> {
    let normal = |row| Some(normal_name(osv_ecosystem(text(&columns[0], row)?), text(&columns[1], row)?));
    Ok(Arc::new((0..columns[0].len()).map(normal).collect::<StringArray>()))
}

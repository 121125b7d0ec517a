//! Postgres's functions about the catalog that the library lacks, or answers wrongly for a lake.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, AsArray, StringArray};
use arrow::compute::cast;
use arrow::datatypes::DataType::{self, Boolean, Int32, Utf8};
use arrow::datatypes::SchemaRef;
use datafusion::common::ScalarValue;
use datafusion::common::utils::quote_identifier;
use datafusion::logical_expr::{
    ColumnarValue, ScalarUDF, Signature, SimpleScalarUDF, TypeSignature, Volatility,
};
use serde::Deserialize;

use crate::query::catalog;
use crate::query::postgres::settings;

/// It does only a part of what Postgres's does, so queries of the lake do not get it.
pub const FORMAT: &str = "format";

type OfTable = dyn Fn(&Named, &[&str]) -> Option<String> + Send + Sync;

#[derive(Deserialize)]
pub struct Named {
    oid: i32,
    name: String,
}

/// `run` takes and gives text, whatever the types are. A NULL among the arguments gives NULL.
fn function(
    name: &str,
    returns: DataType,
    run: impl Fn(&[&str]) -> Option<String> + Send + Sync + 'static,
) -> ScalarUDF {
    let signature =
        Signature::one_of(vec![TypeSignature::Nullary, TypeSignature::VariadicAny], Volatility::Stable);
    let return_type = returns.clone();
    let run = move |arguments: &[ColumnarValue]| {
        let columns = ColumnarValue::values_to_arrays(arguments)?;
        let columns = columns.iter().map(|column| cast(column, &Utf8)).collect::<Result<Vec<_>, _>>()?;
        let results = (0..columns.first().map_or(1, |column| column.len())).map(|row| {
            let texts = columns
                .iter()
                .map(|column| column.is_valid(row).then(|| column.as_string::<i32>().value(row)));
            run(&texts.collect::<Option<Vec<_>>>()?)
        });
        let results = cast(&results.collect::<StringArray>(), &returns)?;
        Ok(if arguments.iter().all(|argument| matches!(argument, ColumnarValue::Scalar(_))) {
            ColumnarValue::Scalar(ScalarValue::try_from_array(&results, 0)?)
        } else {
            ColumnarValue::Array(results)
        })
    };
    SimpleScalarUDF::new_with_signature(name, signature, return_type, Arc::new(run)).into()
}

/// `%s` and `%I`, from which clients build the names of tables and types.
fn format(arguments: &[&str]) -> Option<String> {
    let mut values = arguments.iter();
    let mut parts = values.next()?.split('%');
    let mut text = parts.next()?.to_owned();
    for part in parts {
        let ((kind, rest), value) = (part.split_at_checked(1)?, values.next()?);
        match kind {
            "s" => text += value,
            "I" => text += &quote_identifier(value),
            _ => return None,
        }
        text += rest;
    }
    Some(text)
}

/// The last argument lists privileges, of which any will do.
fn has_privilege(arguments: &[&str]) -> Option<String> {
    let is_reading = |asked: &str| ["select", "usage", "connect"].contains(&asked.trim());
    Some(arguments.last()?.to_lowercase().split(',').any(is_reading).to_string())
}

/// By its oid, or by its name with or without a schema.
fn find<'a>(objects: &'a [Named], text: &str) -> Option<&'a Named> {
    let (oid, name) = (text.parse().ok(), text.rsplit('.').next()?.trim_matches('"'));
    objects.iter().find(|object| Some(object.oid) == oid || object.name == name)
}

/// The columns of each public table.
pub type Columns = HashMap<&'static str, SchemaRef>;

pub fn all(tables: Vec<Named>, types: Vec<Named>, columns: Columns) -> Vec<ScalarUDF> {
    let tables = Arc::new(tables);
    let of_table = |name, returns, run: Box<OfTable>| {
        let tables = tables.clone();
        function(name, returns, move |arguments| run(find(&tables, arguments.first()?)?, &arguments[1..]))
    };
    let column_description = move |table: &Named, rest: &[&str]| {
        let position = rest.first()?.parse::<usize>().ok()?.checked_sub(1)?;
        let column = columns.get(table.name.as_str())?.fields().get(position)?;
        catalog::describe_column(&table.name, column.name()).map(String::from)
    };
    let version = format!("PostgreSQL {} (vulnlake {})", settings::VERSION, env!("CARGO_PKG_VERSION"));
    let mut all = vec![
        function("version", Utf8, move |_| Some(version.clone())),
        function("current_setting", Utf8, |arguments| settings::fixed(arguments.first()?).map(String::from)),
        function(FORMAT, Utf8, format),
        function("pg_is_in_recovery", Boolean, |_| Some("false".into())),
        function("to_regtype", Int32, move |arguments| {
            Some(find(&types, arguments.first()?)?.oid.to_string())
        }),
        of_table("to_regclass", Int32, Box::new(|table, _| Some(table.oid.to_string()))),
        of_table("obj_description", Utf8, Box::new(|table, _| catalog::describe(&table.name))),
        of_table("col_description", Utf8, Box::new(column_description)),
    ];
    let visible = ["pg_type_is_visible", "pg_collation_is_visible", "pg_function_is_visible"];
    all.extend(visible.map(|name| function(name, Boolean, |_| Some("true".into()))));
    let objects = ["any_column", "column", "database", "schema", "table"];
    all.extend(objects.map(|object| function(&format!("has_{object}_privilege"), Boolean, has_privilege)));
    // These ask about what the lake does not have.
    let absent = [
        "pg_database_size",
        "pg_get_expr",
        "pg_get_indexdef",
        "pg_get_partkeydef",
        "pg_get_viewdef",
        "pg_size_pretty",
        "pg_table_size",
        "pg_tablespace_location",
        "shobj_description",
    ];
    all.extend(absent.map(|name| function(name, Utf8, |_| None)));
    all
}

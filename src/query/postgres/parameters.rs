//! `$1`, `$2`...: their types, and their values. A value is never pasted into SQL.

use std::ops::ControlFlow;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use arrow::datatypes::DataType;
use datafusion::common::{ParamValues, ScalarValue};
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::sqlparser::ast::{self, CastKind, Expr, Statement, Value, visit_expressions_mut};
use datafusion_postgres::arrow_pg::datatypes::df::deserialize_parameters_with_server_types;
use datafusion_postgres::arrow_pg::datatypes::into_pg_type;
use datafusion_postgres::pgwire::api::Type;
use datafusion_postgres::pgwire::api::portal::Portal;
use datafusion_postgres::pgwire::api::stmt::StoredStatement;
use datafusion_postgres::pgwire::messages::extendedquery::Bind;

use super::error::Code;
use super::{array, syntax};

/// The type in which the client sends a value, and the one that the plan wants, if it knows.
pub struct Parameter(pub Type, Option<DataType>);

/// The protocol counts parameters in 16 bits.
fn index(name: &str) -> Option<usize> {
    usize::from(name.strip_prefix('$')?.parse::<u16>().ok()?).checked_sub(1)
}

fn placeholder(expr: &Expr) -> Option<usize> {
    match expr {
        Expr::Value(ast::ValueWithSpan { value: Value::Placeholder(name), .. }) => index(name),
        _ => None,
    }
}

fn sql_type(declared: &Type) -> Option<ast::DataType> {
    let name = match *declared {
        Type::BOOL => "boolean",
        Type::INT2 | Type::INT4 | Type::OID => "integer",
        Type::INT8 => "bigint",
        Type::FLOAT4 | Type::FLOAT8 | Type::NUMERIC => "double precision",
        Type::TEXT | Type::VARCHAR => "text",
        Type::BYTEA => "bytea",
        Type::DATE => "date",
        Type::TIMESTAMP => "timestamp",
        Type::TIMESTAMPTZ => "timestamptz",
        Type::INTERVAL => "interval",
        Type::INT2_ARRAY | Type::INT4_ARRAY | Type::INT8_ARRAY => "bigint[]",
        Type::TEXT_ARRAY | Type::VARCHAR_ARRAY => "text[]",
        _ => return None,
    };
    syntax::parser(name)?.parse_data_type().ok()
}

fn cast(expr: &mut Expr, to: &Type) {
    if let Some(data_type) = sql_type(to) {
        let inner = Box::new(expr.clone());
        *expr = Expr::Cast { kind: CastKind::Cast, expr: inner, data_type, array: false, format: None };
    }
}

/// Where an array is wanted, a parameter is one, and so is text such as `'{a,b}'`.
fn as_array(expr: &mut Expr, declared: &mut Vec<Option<Type>>) -> Result<()> {
    if let Some(index) = placeholder(expr) {
        declared.resize(declared.len().max(index + 1), None);
        declared[index].get_or_insert(Type::TEXT_ARRAY);
    } else if let Expr::Value(ast::ValueWithSpan { value: Value::SingleQuotedString(text), .. }) = expr {
        let item = |item: Option<String>| Expr::value(item.map_or(Value::Null, Value::SingleQuotedString));
        *expr = Expr::Array(ast::Array {
            elem: array::items(text)?.into_iter().map(item).collect(),
            named: true,
        });
    }
    Ok(())
}

/// Tells the planner the types that the client declared. It infers the others.
pub fn declare(statement: &mut Statement, declared: &mut Vec<Option<Type>>) -> Result<()> {
    let arrays = visit_expressions_mut(statement, |expr| match expr {
        Expr::AnyOp { right: array, .. }
        | Expr::AllOp { right: array, .. }
        | Expr::Cast { expr: array, data_type: ast::DataType::Array(_), .. } => {
            as_array(array, declared).map_or_else(ControlFlow::Break, ControlFlow::Continue)
        }
        _ => ControlFlow::Continue(()),
    });
    let _ = visit_expressions_mut(statement, |expr| {
        if let Some(declared) = placeholder(expr).and_then(|index| declared.get(index)?.as_ref()) {
            cast(expr, declared);
        }
        ControlFlow::<()>::Continue(())
    });
    arrays.break_value().map_or(Ok(()), Err)
}

pub fn of(plan: &LogicalPlan, declared: &[Option<Type>]) -> Result<Vec<Parameter>> {
    let mut inferred = plan.get_parameter_types()?;
    let count = inferred.keys().filter_map(|name| Some(index(name)? + 1)).fold(declared.len(), usize::max);
    let parameter = |index: usize| {
        let wanted = inferred.remove(&format!("${}", index + 1)).flatten().filter(|wanted| !wanted.is_null());
        let sent = declared.get(index).cloned().flatten().or_else(|| into_pg_type(wanted.as_ref()?).ok());
        Parameter(sent.unwrap_or(Type::TEXT), wanted)
    };
    Ok((0..count).map(parameter).collect())
}

pub fn values(parameters: &[Parameter], bind: &Bind) -> Result<Vec<ScalarValue>> {
    let (count, formats) = (parameters.len(), bind.parameter_format_codes.len());
    if bind.parameters.len() != count || (formats > 1 && formats != count) {
        let given = bind.parameters.len();
        return Err(
            Code::ProtocolViolation.error(format!("the statement takes {count} parameters, not {given}"))
        );
    }
    let portal = Portal::try_new(bind, Arc::new(StoredStatement::<()>::default()))?;
    // Text is read as it is and then cast: Arrow knows more spellings of times and numbers than pgwire.
    let is_text = |index: usize, sent: &Type| {
        bind.parameters[index].is_none() || (portal.parameter_format.is_text(index) && *sent != Type::BYTEA)
    };
    let read_as = parameters.iter().enumerate();
    let read_as = read_as
        .map(|(index, Parameter(sent, _))| Some(if is_text(index, sent) { &Type::TEXT } else { sent }));
    let values = deserialize_parameters_with_server_types(&portal, &[], &read_as.collect::<Vec<_>>())?;
    let ParamValues::List(values) = values else { return Err(anyhow!("parameters have no names")) };
    values.into_iter().zip(parameters).map(|(value, parameter)| parameter.convert(value.value)).collect()
}

/// JDBC ends every date and time with its own zone's offset. Postgres ignores that in a type that has
/// no zone, where Arrow would apply it, and takes it after a bare date, where Arrow does not.
fn time_for(sent: &Type, text: String) -> String {
    const DATE: usize = "1970-01-01".len();
    let Some(time) = text.get(DATE..).and_then(|rest| rest.find(['+', '-'])) else { return text };
    let (local, offset) = text.split_at(DATE + time);
    match (sent, local.trim_end()) {
        (&Type::DATE | &Type::TIMESTAMP, local) => local.into(),
        (&Type::TIMESTAMPTZ, date) if date.len() == DATE => format!("{date} 00:00:00{offset}"),
        _ => text,
    }
}

impl Parameter {
    fn convert(&self, value: ScalarValue) -> Result<ScalarValue> {
        let Self(sent, wanted) = self;
        let value = match value {
            ScalarValue::Utf8(None) => ScalarValue::Null,
            ScalarValue::Utf8(Some(text)) if sent.name().starts_with('_') => {
                let items: Vec<_> = array::items(&text)?.into_iter().map(ScalarValue::Utf8).collect();
                ScalarValue::List(ScalarValue::new_list_nullable(&items, &DataType::Utf8))
            }
            ScalarValue::Utf8(Some(text)) => time_for(sent, text).into(),
            value => value,
        };
        Ok(wanted.as_ref().map(|wanted| value.cast_to(wanted)).unwrap_or(Ok(value))?)
    }
}

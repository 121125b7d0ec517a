//! SQL in Postgres's grammar, and the spellings that mean something else, or nothing, to DataFusion.

use std::ops::ControlFlow;

use anyhow::Result;
use datafusion::sql::sqlparser::ast::{
    DataType, ExactNumberInfo, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Statement,
    Value, visit_expressions_mut,
};
use datafusion::sql::sqlparser::dialect::PostgreSqlDialect;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion_postgres::datafusion_pg_catalog::sql::rules::{
    CurrentUserVariableToSessionUserFunctionCall, FixVersionColumnName, SqlStatementRewriteRule,
    StripCallableQualifier,
};

use super::error::Code;
use crate::query::statement::check_text;

/// These change only how names are spelled. The library's other rules may change a result: one
/// turns a correlated subquery into NULL. They are kept for queries of the catalog.
const SPELLINGS: [&dyn SqlStatementRewriteRule; 3] =
    [&StripCallableQualifier, &CurrentUserVariableToSessionUserFunctionCall, &FixVersionColumnName];

/// The numeric fields of Postgres's patterns for times, as DataFusion writes them.
const TIME_FIELDS: [(&str, &str); 7] =
    [("YYYY", "%Y"), ("MM", "%m"), ("DD", "%d"), ("HH24", "%H"), ("MI", "%M"), ("SS", "%S"), ("US", "%6f")];

pub fn parse(sql: &str) -> Result<Vec<Statement>> {
    check_text(sql).map_err(|error| Code::PastLimit.error(error))?;
    Ok(Parser::parse_sql(&PostgreSqlDialect {}, sql)?)
}

/// For a part of a statement that we write ourselves.
pub fn parser(sql: &str) -> Option<Parser<'static>> {
    Parser::new(&PostgreSqlDialect {}).try_with_sql(sql).ok()
}

/// A query of the lake as DataFusion spells it.
pub fn respelled(statement: Statement) -> Statement {
    let mut statement = SPELLINGS.iter().fold(statement, |statement, rule| rule.rewrite(statement));
    let _ = visit_expressions_mut(&mut statement, |expr| {
        match expr {
            // Metabase divides by way of `float`, which has 64 bits in Postgres and 32 in DataFusion.
            Expr::Cast { data_type: float @ DataType::Float(ExactNumberInfo::None), .. } => {
                *float = DataType::DoublePrecision;
            }
            // Superset writes each bound of a time filter with such a pattern.
            Expr::Function(function) => respell_time_pattern(function),
            _ => {}
        }
        ControlFlow::<()>::Continue(())
    });
    statement
}

fn respell_time_pattern(function: &mut Function) {
    if ["to_char", "to_date", "to_timestamp"].contains(&function.name.to_string().to_lowercase().as_str())
        && let FunctionArguments::List(list) = &mut function.args
        && let [_, FunctionArg::Unnamed(FunctionArgExpr::Expr(Expr::Value(pattern)))] = &mut list.args[..]
        && let Value::SingleQuotedString(pattern) = &mut pattern.value
        && let Some(respelled) = time_pattern(pattern)
    {
        *pattern = respelled;
    }
}

/// `None` unless it has only [`TIME_FIELDS`] and separators.
fn time_pattern(mut rest: &str) -> Option<String> {
    let mut pattern = String::new();
    while !rest.is_empty() {
        let separators = ["-", "/", ":", ".", " "].map(|separator| (separator, separator));
        let (from, to) =
            TIME_FIELDS.into_iter().chain(separators).find(|(from, _)| rest.starts_with(from))?;
        pattern += to;
        rest = &rest[from.len()..];
    }
    Some(pattern)
}

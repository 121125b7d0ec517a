//! Clients ask about indexes, keys, policies and the like in SQL that DataFusion cannot plan. The lake
//! has none of these, so a query that reads them is known to have no rows, whichever client wrote it.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    Expr, FunctionArguments, GroupByExpr, Ident, JoinOperator, Query, Select, SelectItem, SetExpr,
    SetOperator, Statement, TableFactor, TableWithJoins, Value, VisitMut, VisitorMut, visit_expressions,
    visit_expressions_mut,
};
use itertools::Itertools;

use crate::query::postgres::syntax::parser;

/// The catalog's tables that have no rows.
pub const EMPTY: &[&str] = &[
    "pg_attrdef",
    "pg_collation",
    "pg_constraint",
    "pg_depend",
    "pg_enum",
    "pg_index",
    "pg_inherits",
    "pg_policy",
    "pg_proc",
    "pg_publication",
    "pg_rewrite",
    "pg_sequence",
    "pg_statistic_ext",
    "pg_trigger",
];

const AGGREGATES: &[&str] = &["array_agg", "bool_and", "bool_or", "count", "max", "min", "string_agg", "sum"];

pub fn simplified(mut statement: Statement) -> Statement {
    let _ = VisitMut::visit(&mut statement, &mut Simplifier);
    statement
}

struct Simplifier;

fn null() -> Expr {
    Expr::value(Value::Null)
}

/// The last part of a function's, a table's or a type's name.
fn bare(name: &impl ToString) -> String {
    name.to_string().rsplit('.').take(1).join("").replace('"', "").to_lowercase()
}

impl VisitorMut for Simplifier {
    type Break = ();

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<()> {
        let sql = is_empty(&query.body).then(|| column_names(&query.body)).flatten().map(|names| {
            let columns = names.iter().map(|name| format!("null as {}", Ident::with_quote('"', name)));
            format!("select {} where false", columns.format(", "))
        });
        if let Some(simple) = sql.and_then(|sql| parser(&sql)?.parse_query().ok()) {
            *query = *simple;
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        match expr {
            Expr::Subquery(query) if is_empty(&query.body) => *expr = null(),
            Expr::Subquery(query) => aggregate(query),
            Expr::Exists { subquery, negated } if is_empty(&subquery.body) => {
                *expr = Expr::value(Value::Boolean(*negated));
            }
            // Grafana takes the search path apart.
            Expr::InSubquery { expr: schema, subquery, negated }
                if subquery.to_string().contains("current_setting('search_path')") =>
            {
                let list = vec![Expr::value(Value::SingleQuotedString("public".into()))];
                *expr = Expr::InList { expr: schema.clone(), list, negated: *negated };
            }
            // `array(select ...)` lists options and roles, of which there are none.
            Expr::Function(function) if matches!(function.args, FunctionArguments::Subquery(_)) => {
                *expr = null()
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        let sql = match &*expr {
            Expr::Case { conditions, else_result, .. } => {
                let mut results = conditions.iter().map(|when| &when.result).chain(else_result.as_deref());
                results.all(|result| *result == null()).then(|| "null".into())
            }
            Expr::Cast { expr: name, data_type, .. } => match bare(data_type).as_str() {
                "regclass" => Some(format!("to_regclass({name})")),
                // The catalog holds functions by their bare names.
                "regproc" => Some(format!("replace({name}, 'pg_catalog.', '')")),
                _ => None,
            },
            // DataFusion escapes only with a backslash.
            Expr::Like { negated, expr: text, pattern, escape_char: Some(escape), .. } => {
                let not = if *negated { "not" } else { "" };
                Some(format!("{text} {not} like replace({pattern}, {escape}, chr(92))"))
            }
            _ => None,
        };
        if let Some(simple) = sql.and_then(|sql| parser(&sql)?.parse_expr().ok()) {
            *expr = simple;
        }
        ControlFlow::Continue(())
    }
}

/// DataFusion plans a correlated subquery only if it is an aggregate. The `max` of one row is that row.
fn aggregate(query: &mut Query) {
    if let SetExpr::Select(select) = &mut *query.body
        && (query.limit_clause.is_none() && query.order_by.is_none() && select.selection.is_some())
        && (is_ungrouped(select) && !is_one_group(select))
        && let [SelectItem::UnnamedExpr(value)] = &mut select.projection[..]
        && let Some(most) = parser(&format!("max({value})")).and_then(|mut sql| sql.parse_expr().ok())
    {
        *value = most;
    }
}

fn is_ungrouped(select: &Select) -> bool {
    matches!(&select.group_by, GroupByExpr::Expressions(keys, _) if keys.is_empty())
}

fn is_empty(body: &SetExpr) -> bool {
    match body {
        SetExpr::Select(select) => select.from.iter().any(is_empty_join) && !is_one_group(select),
        SetExpr::Query(query) => is_empty(&query.body),
        SetExpr::SetOperation { op: SetOperator::Union, left, right, .. } => {
            is_empty(left) && is_empty(right)
        }
        _ => false,
    }
}

fn is_empty_join(from: &TableWithJoins) -> bool {
    from.joins.iter().fold(is_empty_table(&from.relation), |so_far, join| match join.join_operator {
        JoinOperator::Join(_) | JoinOperator::Inner(_) | JoinOperator::CrossJoin(_) => {
            so_far || is_empty_table(&join.relation)
        }
        JoinOperator::Left(_) | JoinOperator::LeftOuter(_) => so_far,
        _ => false,
    })
}

fn is_empty_table(table: &TableFactor) -> bool {
    match table {
        TableFactor::Table { name, .. } => EMPTY.contains(&bare(name).as_str()),
        TableFactor::Derived { subquery, .. } => is_empty(&subquery.body),
        TableFactor::NestedJoin { table_with_joins, .. } => is_empty_join(table_with_joins),
        _ => false,
    }
}

/// An aggregate with no `group by` has a row even when its input has none.
fn is_one_group(select: &Select) -> bool {
    let mut own = select.projection.clone();
    let _ = visit_expressions_mut(&mut own, |expr| {
        if matches!(expr, Expr::Subquery(_)) {
            *expr = null();
        }
        ControlFlow::<()>::Continue(())
    });
    let aggregate = visit_expressions(&own, |expr| match expr {
        Expr::Function(function) if AGGREGATES.contains(&bare(&function.name).as_str()) => {
            ControlFlow::Break(())
        }
        _ => ControlFlow::Continue(()),
    });
    aggregate.is_break() && is_ungrouped(select)
}

/// Each is distinct, as DataFusion requires. `None` if there is a `*`.
fn column_names(body: &SetExpr) -> Option<Vec<String>> {
    let select = match body {
        SetExpr::Select(select) => select,
        SetExpr::Query(query) => return column_names(&query.body),
        SetExpr::SetOperation { left, .. } => return column_names(left),
        _ => return None,
    };
    let mut names = Vec::new();
    for item in &select.projection {
        let name = match item {
            SelectItem::ExprWithAlias { alias, .. } if alias.quote_style.is_some() => alias.value.clone(),
            SelectItem::ExprWithAlias { alias, .. } => bare(alias),
            SelectItem::UnnamedExpr(column @ (Expr::Identifier(_) | Expr::CompoundIdentifier(_))) => {
                bare(column)
            }
            SelectItem::UnnamedExpr(_) => "column".into(),
            _ => return None,
        };
        names.push(if names.contains(&name) { format!("{name}{}", names.len()) } else { name });
    }
    Some(names)
}

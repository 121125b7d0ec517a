//! Refuses a statement that would change something, overflow the stack, or be misread.

use std::ops::ControlFlow;

use anyhow::{Context, Result, anyhow, ensure};
use datafusion::config::Dialect;
use datafusion::execution::SessionState;
use datafusion::execution::context::SQLOptions;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{BinaryOperator, Expr, visit_expressions};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Token, Tokenizer};
use itertools::Itertools;

const MAX_OPERATORS: usize = 2000;

/// The words that put another level around what stands before them.
const LINKS: &[Keyword] = {
    use Keyword::*;
    &[
        AND,
        APPLY,
        AT,
        BETWEEN,
        COLLATE,
        DIV,
        EXCEPT,
        ILIKE,
        IN,
        INTERSECT,
        IS,
        JOIN,
        LIKE,
        MATCH,
        MEMBER,
        MINUS,
        NOT,
        NOTNULL,
        OPERATOR,
        OR,
        OVERLAPS,
        PIVOT,
        REGEXP,
        RLIKE,
        SIMILAR,
        STRAIGHT_JOIN,
        UNION,
        UNPIVOT,
        XOR,
    ]
};

fn count_operators(tokens: impl Iterator<Item = Token>) -> usize {
    // For each open bracket, whether a comma there is between tables, which are joined one by one.
    let (mut count, mut among_tables) = (0, vec![false]);
    let tokens = tokens.filter(|token| !matches!(token, Token::Whitespace(_)));
    for (earlier, before, token) in [Token::EOF, Token::EOF].into_iter().chain(tokens).tuple_windows() {
        count += usize::from(match token {
            Token::Word(word) => {
                let starts_tables = matches!(word.keyword, Keyword::FROM | Keyword::WITH);
                if let Some(last) = among_tables.last_mut() {
                    *last = starts_tables || *last && ![Keyword::SELECT, Keyword::BY].contains(&word.keyword);
                }
                LINKS.contains(&word.keyword)
            }
            Token::LParen => {
                among_tables.push(false);
                false
            }
            Token::RParen => {
                among_tables.pop();
                false
            }
            Token::Comma => among_tables.last() == Some(&true),
            Token::Period => earlier == Token::Period || before == Token::RParen,
            Token::Number(..) | Token::SingleQuotedString(_) | Token::Placeholder(_) => false,
            _ => true,
        });
    }
    count
}

/// DataFusion's grammar would read `json ->> 'a' = 'b'` as `json ->> ('a' = 'b')`. Postgres's reads it as it is
/// meant, but lacks `exclude` and the like, so it is used only where the two differ.
pub fn parse(state: &SessionState, sql: &str) -> Result<Statement> {
    check_text(sql)?;
    let is_arrow = |op: &BinaryOperator| matches!(op, BinaryOperator::Arrow | BinaryOperator::LongArrow);
    let is_whole = |side: &Expr| match side {
        Expr::BinaryOp { op, .. } => is_arrow(op),
        Expr::Identifier(_) | Expr::CompoundIdentifier(_) | Expr::CompoundFieldAccess { .. } => true,
        Expr::Value(_) | Expr::Nested(_) | Expr::Function(_) | Expr::Subquery(_) | Expr::Cast { .. } => true,
        _ => false,
    };
    let find_loose = |expr: &Expr| match expr {
        Expr::BinaryOp { left, op, right } if is_arrow(op) && !(is_whole(left) && is_whole(right)) => {
            ControlFlow::Break(())
        }
        _ => ControlFlow::Continue(()),
    };
    let has_loose = |statements| visit_expressions(&statements, find_loose).is_break();
    if sql.contains("->") && Parser::parse_sql(&GenericDialect, sql).is_ok_and(has_loose) {
        let statement = state.sql_to_statement(sql, &Dialect::PostgreSQL);
        return statement.context("in this statement, put brackets around each use of `->` and `->>`");
    }
    Ok(state.sql_to_statement(sql, &Dialect::Generic)?)
}

/// DataFusion would pass over the clause, and give every row.
fn check_no_sample(sql: &str) -> Result<()> {
    let is_sample =
        |token: &Token| matches!(token, Token::Word(word) if word.keyword == Keyword::TABLESAMPLE);
    if sql.to_ascii_lowercase().contains("tablesample") {
        let tokens = Tokenizer::new(&GenericDialect, sql).tokenize()?;
        ensure!(!tokens.iter().any(is_sample), "`tablesample` is not supported; use `where random() < 0.01`");
    }
    Ok(())
}

pub fn check_read_only(plan: &LogicalPlan) -> Result<()> {
    let read_only =
        SQLOptions::new().with_allow_ddl(false).with_allow_dml(false).with_allow_statements(false);
    read_only.verify_plan(plan).map_err(|error| anyhow!("SQL on the lake is read-only ({error})"))
}

/// The parser limits nesting in brackets, but each link of a chain such as `a or b or c` is a level
/// of the plan too.
pub fn check_text(sql: &str) -> Result<()> {
    check_no_sample(sql)?;
    if sql.len() > MAX_OPERATORS {
        let count = count_operators(Tokenizer::new(&GenericDialect, sql).tokenize()?.into_iter());
        ensure!(
            count <= MAX_OPERATORS,
            "the statement has {count} operators, and the limit is {MAX_OPERATORS}; write long lists with `in (...)` or `values`"
        );
    }
    Ok(())
}

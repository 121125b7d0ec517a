//! Refuses a statement that would change something, overflow the stack, or be misread.

use anyhow::{Result, anyhow, ensure};
use datafusion::execution::context::SQLOptions;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::keywords::Keyword::{
    AND, AT, EXCEPT, IN, INTERSECT, IS, JOIN, LIKE, OR, TABLESAMPLE, UNION,
};
use datafusion::sql::sqlparser::tokenizer::{Token, Tokenizer};

const MAX_OPERATORS: usize = 2000;

fn is_operator(token: &Token) -> bool {
    match token {
        Token::Word(word) => {
            matches!(word.keyword, AND | AT | EXCEPT | IN | INTERSECT | IS | JOIN | LIKE | OR | UNION)
        }
        Token::Whitespace(_) | Token::Number(..) | Token::SingleQuotedString(_) | Token::Placeholder(_) => {
            false
        }
        Token::Comma | Token::Period | Token::LParen | Token::RParen => false,
        _ => true,
    }
}

/// DataFusion would pass over the clause, and give every row.
fn check_no_sample(sql: &str) -> Result<()> {
    let is_sample = |token: &Token| matches!(token, Token::Word(word) if word.keyword == TABLESAMPLE);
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
        let count = Tokenizer::new(&GenericDialect, sql).tokenize()?.into_iter().filter(is_operator).count();
        ensure!(
            count <= MAX_OPERATORS,
            "the statement has {count} operators, and the limit is {MAX_OPERATORS}; write long lists with `in (...)` or `values`"
        );
    }
    Ok(())
}

//! The statements that a client may send. Whatever is not listed here is refused.

use std::sync::Arc;

use anyhow::Result;
use datafusion::sql::sqlparser::ast::{
    self, CloseCursor, Expr, FetchDirection, Ident, Reset, Set, Statement, TransactionMode,
};
use itertools::Itertools;

use super::error::Code;
use super::query::Query;
use super::settings::{DEFAULT_ISOLATION, ISOLATION};

pub enum Command {
    Empty,
    Query(Arc<Query>),
    Declare {
        cursor: String,
        is_held: bool,
        query: Arc<Query>,
    },
    Fetch {
        cursor: String,
        rows: usize,
    },
    /// `None` stands for all, here and in `Deallocate`.
    Close(Option<String>),
    Deallocate(Option<String>),
    Show(String),
    Set(String, Option<String>),
    ResetAll,
    /// With its isolation level.
    Begin(Option<String>),
    /// With its tag.
    End(&'static str),
    /// It changes nothing where nothing can be written, so only its tag is sent.
    Nothing(&'static str),
}

impl Command {
    /// `plan` is called if the statement holds a query.
    pub async fn of<F>(statement: Statement, plan: impl FnOnce(Statement) -> F) -> Result<Self>
    where
        F: Future<Output = Result<Arc<Query>>>,
    {
        Ok(match statement {
            Statement::ShowVariable { variable } => {
                let name = variable.iter().map(|word| word.value.to_lowercase()).join(" ");
                Self::Show(match name.as_str() {
                    "transaction isolation level" => ISOLATION.into(),
                    "time zone" => "timezone".into(),
                    _ => name,
                })
            }
            Statement::Query(_)
            | Statement::Explain { .. }
            | Statement::ExplainTable { .. }
            | Statement::ShowTables { .. }
            | Statement::ShowColumns { .. } => Self::Query(plan(statement).await?),
            Statement::Declare { stmts } => match stmts.into_iter().exactly_one() {
                Ok(ast::Declare {
                    names, hold, for_query: Some(query), binary: None | Some(false), ..
                }) if names.len() == 1 => {
                    let query = plan(Statement::Query(query)).await?;
                    Self::Declare { cursor: name(&names[0]), is_held: hold == Some(true), query }
                }
                _ => return Err(Code::NotSupported.error("write `declare NAME cursor for QUERY`")),
            },
            Statement::Fetch { name: cursor, direction, into: None, .. } => {
                Self::Fetch { cursor: name(&cursor), rows: count(direction)? }
            }
            Statement::Close { cursor: CloseCursor::All } => Self::Close(None),
            Statement::Close { cursor: CloseCursor::Specific { name: cursor } } => {
                Self::Close(Some(name(&cursor)))
            }
            Statement::Deallocate { name: prepared, .. } => {
                Self::Deallocate(Some(name(&prepared)).filter(|name| name != "all"))
            }
            Statement::Set(set) => Self::set(set)?,
            Statement::Reset(reset) => match reset.reset {
                Reset::ALL => Self::ResetAll,
                Reset::ConfigurationParameter(name) => Self::Set(name.to_string().to_lowercase(), None),
            },
            Statement::Discard { .. } => Self::ResetAll,
            Statement::StartTransaction { modes, statements, .. } if statements.is_empty() => {
                Self::Begin(isolation(&modes))
            }
            Statement::Commit { .. } => Self::End("COMMIT"),
            Statement::Rollback { savepoint: None, .. } => Self::End("ROLLBACK"),
            Statement::Rollback { .. } => Self::Nothing("ROLLBACK"),
            Statement::Savepoint { .. } => Self::Nothing("SAVEPOINT"),
            Statement::ReleaseSavepoint { .. } => Self::Nothing("RELEASE"),
            other => {
                let kind = other.to_string().split(' ').take(1).join("");
                return Err(Code::ReadOnly.error(format!("SQL on the lake is read-only, and has no {kind}")));
            }
        })
    }

    fn set(set: Set) -> Result<Self> {
        let value = |values: &[Expr]| {
            let text =
                values.iter().map(|value| value.to_string().trim_matches(['\'', '"']).to_owned()).join(", ");
            (!["default", "local"].contains(&text.to_lowercase().as_str())).then_some(text)
        };
        Ok(match set {
            Set::SingleAssignment { variable, values, .. } => {
                Self::Set(variable.to_string().replace('"', "").to_lowercase(), value(&values))
            }
            Set::SetTimeZone { value: zone, .. } => Self::Set("timezone".into(), value(&[zone])),
            Set::SetTransaction { modes, session, snapshot: None } => match isolation(&modes) {
                None => Self::Nothing("SET"),
                level => Self::Set(if session { DEFAULT_ISOLATION } else { ISOLATION }.into(), level),
            },
            other => return Err(Code::NotSupported.error(format!("`{other}` is not supported"))),
        })
    }
}

fn name(ident: &Ident) -> String {
    if ident.quote_style.is_some() { ident.value.clone() } else { ident.value.to_lowercase() }
}

fn isolation(modes: &[TransactionMode]) -> Option<String> {
    modes.iter().find_map(|mode| match mode {
        TransactionMode::IsolationLevel(level) => Some(level.to_string().to_lowercase()),
        TransactionMode::AccessMode(_) => None,
    })
}

fn count(direction: FetchDirection) -> Result<usize> {
    match direction {
        FetchDirection::Next | FetchDirection::Forward { limit: None } => Ok(1),
        FetchDirection::All | FetchDirection::ForwardAll => Ok(usize::MAX),
        FetchDirection::Count { limit } | FetchDirection::Forward { limit: Some(limit) } => {
            Ok(limit.to_string().parse()?)
        }
        _ => Err(Code::NotSupported.error("a cursor only moves forward")),
    }
}

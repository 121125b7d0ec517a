//! A prepared query. Its plan is made again once there is a newer commit, however long a driver keeps it.

use anyhow::Result;
use arrow::datatypes::SchemaRef;
use datafusion::common::ScalarValue;
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use datafusion::prelude::DataFrame;
use datafusion::sql::parser;
use datafusion::sql::sqlparser::ast::Statement;
use datafusion_postgres::pgwire::api::Type;

use super::catalog::{self, Catalog};
use super::error::Code;
use super::parameters::{self, Parameter};
use super::rows::{self, Rows};
use super::syntax;
use crate::query::output::without_unions;
use crate::query::schemas::Edition;
use crate::query::{Session, statement};

pub struct Query {
    statement: Statement,
    reads_catalog: bool,
    /// The plan, and the edition of the lake that it reads.
    planned: (LogicalPlan, Edition),
    pub parameters: Vec<Parameter>,
    /// The columns as the client is told of them.
    pub schema: SchemaRef,
}

async fn plan(state: SessionState, statement: &Statement) -> Result<LogicalPlan> {
    let plan = state.statement_to_plan(parser::Statement::Statement(Box::new(statement.clone()))).await?;
    statement::check_read_only(&plan).map_err(|error| Code::ReadOnly.error(error))?;
    Ok(without_unions(DataFrame::new(state, plan))?.into_unoptimized_plan())
}

impl Query {
    pub async fn prepare(
        catalog: &Catalog,
        session: &Session,
        mut statement: Statement,
        declared: &[Option<Type>],
    ) -> Result<Self> {
        let mut declared = declared.to_vec();
        parameters::declare(&mut statement, &mut declared)?;
        let reads_catalog = catalog::is_read_by(&statement);
        let (statement, state) = if reads_catalog {
            (catalog.rewrite(statement), catalog.state())
        } else {
            (syntax::respelled(statement), catalog.lend(session)?)
        };
        let plan = plan(state, &statement).await?;
        let (parameters, schema) =
            (parameters::of(&plan, &declared)?, rows::schema(plan.schema().as_arrow()));
        Ok(Self { statement, reads_catalog, planned: (plan, session.edition()), parameters, schema })
    }

    pub async fn run(&self, catalog: &Catalog, session: &Session, values: Vec<ScalarValue>) -> Result<Rows> {
        let state = if self.reads_catalog { catalog.state() } else { catalog.lend(session)? };
        let mut plan = match &self.planned {
            (plan, edition) if self.reads_catalog || *edition == session.edition() => plan.clone(),
            _ => plan(state.clone(), &self.statement).await?,
        };
        if !values.is_empty() {
            plan = plan.replace_params_with_values(&values.into())?;
        }
        Ok(Rows::new(self.schema.clone(), DataFrame::new(state, plan).execute_stream().await?))
    }
}

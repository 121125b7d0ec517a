//! `pg_catalog` and `information_schema`, by which clients find the tables. They are built once, and
//! stand apart from the lake: what is done here to suit a client's query cannot change a user's result.

mod functions;
mod rewrite;

use std::ops::ControlFlow;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use arrow::array::{ArrayRef, RecordBatch, StringArray};
use datafusion::catalog::{
    CatalogProvider, CatalogProviderList, MemTable, MemoryCatalogProvider, MemoryCatalogProviderList,
    MemorySchemaProvider, SchemaProvider,
};
use datafusion::datasource::empty::EmptyTable;
use datafusion::execution::{FunctionRegistry, SessionState, SessionStateBuilder};
use datafusion::logical_expr::ScalarUDF;
use datafusion::prelude::SessionContext;
use datafusion::sql::sqlparser::ast::{Statement, visit_relations};
use datafusion_postgres::datafusion_pg_catalog::pg_catalog::context::EmptyContextProvider;
use datafusion_postgres::datafusion_pg_catalog::setup_pg_catalog;
use datafusion_postgres::datafusion_pg_catalog::sql::PostgresCompatibilityParser;

use super::{rows, settings, syntax};
use crate::query::schemas::CATALOG;
use crate::query::{Session, catalog, output};

const SETTINGS: &str = "pg_catalog.pg_settings";

pub struct Catalog {
    context: SessionContext,
    compatibility: PostgresCompatibilityParser,
    /// Postgres's functions, such as `current_schema()`, which a query of the lake may call too.
    functions: Vec<Arc<ScalarUDF>>,
}

/// Whether a statement names a table of the catalog. No table of the lake begins with `pg_`.
pub fn is_read_by(statement: &Statement) -> bool {
    let found = visit_relations(statement, |name| {
        let mut parts = name.0.iter().filter_map(|part| Some(part.as_ident()?.value.to_lowercase()));
        let is_catalog = |part: String| match part.as_str() {
            "information_schema" => true,
            // A function may be written `pg_catalog.generate_series(...)` beside a table of the lake.
            "pg_catalog" => false,
            _ => part.starts_with("pg_"),
        };
        if parts.any(is_catalog) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    found.is_break()
}

impl Catalog {
    pub async fn of(session: &Session) -> Result<Self> {
        // Views are listed as tables, which is what BI tools offer first. These hold no rows.
        let (public, mut columns) = (MemorySchemaProvider::new(), functions::Columns::new());
        for name in catalog::public_names() {
            let schema = rows::schema(&*session.columns(name).await?);
            public.register_table(name.into(), Arc::new(EmptyTable::new(schema.clone())))?;
            columns.insert(name, schema);
        }
        let schemas = Arc::new(MemoryCatalogProvider::new());
        schemas.register_schema("public", Arc::new(public))?;
        schemas.register_schema("information_schema", Arc::new(MemorySchemaProvider::new()))?;
        let catalogs = Arc::new(MemoryCatalogProviderList::new());
        catalogs.register_catalog(CATALOG.into(), schemas.clone());

        let of_lake = session.state()?;
        let config = of_lake.config().clone().with_information_schema(false).with_target_partitions(1);
        // The catalog is small, and must be built under any memory limit.
        let config = config.with_sort_spill_reservation_bytes(0);
        let state = SessionStateBuilder::new_from_existing(of_lake.clone()).with_config(config);
        let context = SessionContext::new_with_state(state.with_catalog_list(catalogs).build());
        setup_pg_catalog(&context, CATALOG, EmptyContextProvider)?;

        // The library's schema takes no tables of ours, so its tables move to one that does.
        let (stock, own) =
            (schemas.schema("pg_catalog").context("no pg_catalog")?, MemorySchemaProvider::new());
        for name in stock.table_names() {
            let Some(mut table) = stock.table(&name).await? else { continue };
            if rewrite::EMPTY.contains(&name.as_str()) {
                table = Arc::new(EmptyTable::new(table.schema()));
            }
            own.register_table(name, table)?;
        }
        schemas.register_schema("pg_catalog", Arc::new(own))?;

        let tables = names(&context, "select oid, relname as name from pg_catalog.pg_class").await?;
        let types = names(&context, "select oid, typname as name from pg_catalog.pg_type").await?;
        functions::all(tables, types, columns)
            .into_iter()
            .for_each(|function| context.register_udf(function));
        context.deregister_table(SETTINGS)?;
        context.register_batch(SETTINGS, settings_table()?)?;
        create_tables(&context).await?;

        let mut functions = context.state().scalar_functions().clone();
        functions.retain(|name, _| name == "version" || !of_lake.scalar_functions().contains_key(name));
        functions.remove(functions::FORMAT);
        let functions = functions.into_values().collect();
        Ok(Self { context, compatibility: PostgresCompatibilityParser::new(), functions })
    }

    pub fn state(&self) -> SessionState {
        self.context.state()
    }

    /// The state of a session on the lake, with Postgres's functions added.
    pub fn lend(&self, session: &Session) -> Result<SessionState> {
        let mut state = session.state()?;
        self.functions.iter().try_for_each(|function| state.register_udf(function.clone()).map(drop))?;
        Ok(state)
    }

    /// A query of the catalog, in a form that DataFusion can plan.
    pub fn rewrite(&self, statement: Statement) -> Statement {
        self.compatibility.rewrite(rewrite::simplified(statement))
    }
}

async fn names(context: &SessionContext, sql: &str) -> Result<Vec<functions::Named>> {
    output::deserialize(&context.sql(sql).await?.collect().await?)
}

/// `tables.sql` adds the other columns.
fn settings_table() -> Result<RecordBatch> {
    let (names, values): (Vec<_>, Vec<_>) = settings::FIXED.iter().copied().unzip();
    let column = |texts: Vec<&str>| Arc::new(StringArray::from(texts)) as ArrayRef;
    Ok(RecordBatch::try_from_iter([("name", column(names)), ("setting", column(values))])?)
}

/// Runs `tables.sql`. A table may be made from the one that it replaces.
async fn create_tables(context: &SessionContext) -> Result<()> {
    for statement in syntax::parse(include_str!("tables.sql"))? {
        let Statement::CreateTable(table) = statement else { bail!("not a table: {statement}") };
        let (name, query) = (table.name.to_string(), table.query.context("a table has no query")?);
        let frame = context.sql(&query.to_string()).await?;
        let planned = frame.schema().inner().clone();
        let batches = frame.collect().await?;
        let schema = batches.first().map_or(planned, |batch| batch.schema());
        context.deregister_table(name.as_str())?;
        context.register_table(name.as_str(), Arc::new(MemTable::try_new(schema, vec![batches])?))?;
    }
    Ok(())
}

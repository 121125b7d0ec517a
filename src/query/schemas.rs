//! How names resolve in SQL. All three schemas read one snapshot, so a statement cannot mix commits.
//!
//! - `public`: the views of `queries/`, and the tables meant for users.
//! - `stored`: the current rows of every stored table.
//! - `versions`: the same tables with their past rows too.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use datafusion::catalog::{
    CatalogProvider, CatalogProviderList, MemoryCatalogProvider, MemoryCatalogProviderList, SchemaProvider,
    TableProvider,
};
use datafusion::common::Result;
use datafusion::datasource::ViewTable;
use datafusion::execution::SessionState;
use datafusion::logical_expr::TableType;
use tokio::sync::OnceCell;

use super::catalog;
use super::commit_log::{CommitLog, LOG_ENTRY};
use super::kept::Terms;
use super::provider::{Retracted, StoredTable};
use super::shared::{self, RunsHere, SharedStep};
use crate::lake::{Settings, Snapshot, Table};

pub const CATALOG: &str = "vulnlake";

type Provider = Arc<dyn TableProvider>;
type ByName<T> = Mutex<HashMap<&'static str, T>>;

/// A plan holds for as long as this stays the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Edition {
    commit: u64,
    may_use_kept: bool,
}

/// What the names of one session stand for.
#[derive(Debug)]
pub struct Names {
    /// Functions, settings and the runtime, with no catalog.
    pub engine: SessionState,
    pub snapshot: Arc<Snapshot>,
    /// A job's own tables. They hide views of the same name.
    pub inputs: HashMap<String, Provider>,
    pub retracted: Arc<ByName<Arc<OnceCell<Retracted>>>>,
    /// Planned views, by their name and the edition that they were planned in.
    pub views: Mutex<HashMap<(&'static str, Edition), Provider>>,
}

impl Names {
    pub fn edition(&self) -> Edition {
        Edition { commit: self.snapshot.number, may_use_kept: Terms::running(&self.snapshot).is_some() }
    }

    pub fn state(self: &Arc<Self>) -> Result<SessionState> {
        let catalog = MemoryCatalogProvider::new();
        for (name, kind) in [("public", Kind::Public), ("stored", Kind::Stored), ("versions", Kind::Versions)]
        {
            catalog.register_schema(name, Arc::new(Schema { names: self.clone(), kind }))?;
        }
        let catalogs = MemoryCatalogProviderList::new();
        catalogs.register_catalog(CATALOG.into(), Arc::new(catalog));
        let mut state = self.engine.clone();
        state.register_catalog_list(Arc::new(catalogs));
        let now = if self.snapshot.is_past { self.snapshot.time } else { crate::time::now() };
        state.mark_start_execution();
        state.execution_props_mut().query_execution_start_time = Some(now);
        Ok(state)
    }

    pub fn current(&self, table: &'static Table) -> Provider {
        if table.name == LOG_ENTRY.name {
            return Arc::new(CommitLog::new(self.snapshot.clone()));
        }
        let mut retracted = self.retracted.lock().unwrap_or_else(PoisonError::into_inner);
        let shared = retracted.entry(table.retractions.unwrap_or(table).name).or_default();
        Arc::new(StoredTable::current(table, self.snapshot.clone(), shared.clone()))
    }

    async fn public(self: &Arc<Self>, name: &str) -> Result<Option<Provider>> {
        if let Some(input) = self.inputs.get(name) {
            return Ok(Some(input.clone()));
        }
        let Some(view) = catalog::view(name) else {
            return Ok(catalog::table(name).filter(|table| table.is_public).map(|table| self.current(table)));
        };
        let key = (view.name, self.edition());
        let views = || self.views.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(planned) = views().get(&key) {
            return Ok(Some(planned.clone()));
        }
        let settings = self.engine.config().get_extension::<Settings>().unwrap_or_default();
        let plan = self.state()?.create_logical_plan(&view.sql_at(&self.snapshot, &settings)).await;
        let plan = plan.map_err(|error| error.context(format!("in the view {name}")))?;
        let is_shared =
            shared::STEPS.contains(&name) && self.engine.config().get_extension::<RunsHere>().is_some();
        let planned: Provider = match is_shared {
            true => Arc::new(SharedStep::new(plan)),
            false => Arc::new(ViewTable::new(plan, Some(view.sql.into()))),
        };
        views().insert(key, planned.clone());
        Ok(Some(planned))
    }
}

#[derive(Clone, Copy, Debug)]
enum Kind {
    Public,
    Stored,
    Versions,
}

#[derive(Debug)]
struct Schema {
    names: Arc<Names>,
    kind: Kind,
}

#[async_trait]
impl SchemaProvider for Schema {
    /// Only `public` is listed: the other two are internal, and may change.
    fn table_names(&self) -> Vec<String> {
        match self.kind {
            Kind::Public => catalog::public_names().into_iter().map(String::from).collect(),
            Kind::Stored | Kind::Versions => Vec::new(),
        }
    }

    async fn table(&self, name: &str) -> Result<Option<Provider>> {
        let all_versions =
            |table| Arc::new(StoredTable::all_versions(table, self.names.snapshot.clone())) as Provider;
        match self.kind {
            Kind::Public => self.names.public(name).await,
            Kind::Stored => Ok(catalog::table(name).map(|table| self.names.current(table))),
            Kind::Versions => Ok(catalog::table(name).map(all_versions)),
        }
    }

    async fn table_type(&self, name: &str) -> Result<Option<TableType>> {
        Ok(catalog::view(name).map(|_| TableType::View).or(catalog::table(name).map(|_| TableType::Base)))
    }

    fn table_exist(&self, name: &str) -> bool {
        catalog::view(name).is_some() || catalog::table(name).is_some()
    }
}

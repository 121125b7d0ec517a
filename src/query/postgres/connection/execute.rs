//! What each command does: queries, cursors, settings and transactions.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use arrow::array::{RecordBatch, StringArray};
use datafusion::common::ScalarValue;
use datafusion_postgres::pgwire::messages::PgWireBackendMessage as Reply;
use datafusion_postgres::pgwire::messages::extendedquery::PortalSuspended;
use datafusion_postgres::pgwire::messages::response::{CommandComplete, EmptyQueryResponse};

use super::{Connection, Portal, insert, setting_schema, unknown_cursor};
use crate::query::postgres::command::Command;
use crate::query::postgres::query::Query;
use crate::query::postgres::rows::Rows;
use crate::query::postgres::settings::{ISOLATION, Settings};

fn remove<T>(named: &mut HashMap<String, T>, name: Option<&str>) {
    match name {
        Some(name) => drop(named.remove(name)),
        None => named.clear(),
    }
}

impl Connection<'_> {
    async fn start(&mut self, query: &Query, values: Vec<ScalarValue>) -> Result<Rows> {
        let session = match &self.pinned {
            Some(pinned) => pinned.clone(),
            None => self.server.newest().await?,
        };
        if self.is_in_transaction && self.settings.is_repeatable() {
            self.pinned = Some(session.clone());
        }
        query.run(&self.server.catalog, &session, values).await
    }

    /// Sends up to `most` rows, and returns the message that ends them.
    pub(super) async fn execute(&mut self, portal: &mut Portal, most: usize) -> Result<Reply> {
        let tag = match &*portal.command.clone() {
            Command::Empty => return Ok(Reply::EmptyQueryResponse(EmptyQueryResponse::new())),
            Command::Query(query) => {
                let rows = match &mut portal.rows {
                    Some(rows) => rows,
                    none => none.insert(self.start(query, portal.values.clone()).await?),
                };
                match rows.send(&mut self.socket, &portal.format, most).await? {
                    sent if sent == most => return Ok(Reply::PortalSuspended(PortalSuspended::new())),
                    sent => format!("SELECT {sent}"),
                }
            }
            Command::Declare { cursor, is_held, query } => {
                let rows = Some(self.start(query, portal.values.clone()).await?);
                let portal = Portal {
                    rows,
                    is_held: *is_held,
                    ..Portal::new(Arc::new(Command::Query(query.clone())))
                };
                insert(&mut self.portals, cursor.clone(), portal)?;
                "DECLARE CURSOR".into()
            }
            Command::Fetch { cursor: name, rows: count } => {
                // It is put back only if all goes well, so that no later fetch can pass over lost rows.
                let mut cursor = self.portals.remove(name).ok_or_else(|| unknown_cursor(name))?;
                let rows = cursor.rows.as_mut().ok_or_else(|| unknown_cursor(name))?;
                let sent = rows.send(&mut self.socket, &portal.format, *count).await?;
                self.portals.insert(name.clone(), cursor);
                format!("FETCH {sent}")
            }
            Command::Close(cursor) => {
                remove(&mut self.portals, cursor.as_deref());
                "CLOSE CURSOR".into()
            }
            Command::Deallocate(name) => {
                remove(&mut self.prepared, name.as_deref());
                "DEALLOCATE".into()
            }
            Command::Show(name) => {
                let value = Arc::new(StringArray::from(vec![self.settings.get(name)?]));
                let batch = RecordBatch::try_new(setting_schema(name), vec![value])?;
                let mut rows = Rows::new(batch.schema(), futures::stream::iter([Ok(batch)]));
                rows.send(&mut self.socket, &portal.format, 1).await?;
                "SHOW".into()
            }
            Command::Set(name, value) => {
                self.settings.set(name, value.as_deref())?;
                "SET".into()
            }
            Command::ResetAll => {
                self.settings = Settings::default();
                "RESET".into()
            }
            Command::Begin(isolation) => {
                self.is_in_transaction = true;
                self.settings.set(ISOLATION, isolation.as_deref())?;
                "BEGIN".into()
            }
            Command::End(tag) => {
                self.end_transaction()?;
                tag.to_string()
            }
            Command::Nothing(tag) => tag.to_string(),
        };
        Ok(Reply::CommandComplete(CommandComplete::new(tag)))
    }
}

//! One client after its login: the simple and the extended protocol.
//!
//! pgwire's own handlers hold a whole result in memory, and cannot cancel a query that has begun to
//! send rows. Here rows stream, and the time limit and a cancel request cover all of a message's work.

mod execute;

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::ScalarValue;
use datafusion::sql::sqlparser::ast::Statement;
use datafusion_postgres::pgwire::api::portal::Format;
use datafusion_postgres::pgwire::api::{ClientInfo, ConnectionHandle, Type};
use datafusion_postgres::pgwire::messages::data::{NoData, ParameterDescription, RowDescription};
use datafusion_postgres::pgwire::messages::extendedquery::{
    Bind, BindComplete, CloseComplete, Parse, ParseComplete, TARGET_TYPE_BYTE_STATEMENT,
};
use datafusion_postgres::pgwire::messages::response::{EmptyQueryResponse, ReadyForQuery, TransactionStatus};
use datafusion_postgres::pgwire::messages::{
    PgWireBackendMessage as Reply, PgWireFrontendMessage as Request,
};
use futures::SinkExt;

use super::command::Command;
use super::error::{self, Code};
use super::parameters::{self, Parameter};
use super::query::Query;
use super::rows::{self, Rows};
use super::settings::{ISOLATION, Settings};
use super::socket::{Socket, receive};
use super::{Server, syntax};
use crate::query::Session;

const MAX_MESSAGE_BYTES: usize = 16 << 20;
/// Of prepared statements, and of cursors. Drivers keep a few hundred statements at most.
const MAX_NAMED: usize = 1000;

/// A command with its parameters' values. A cursor is one too.
struct Portal {
    command: Arc<Command>,
    values: Vec<ScalarValue>,
    format: Format,
    rows: Option<Rows>,
    /// It outlives its transaction.
    is_held: bool,
}

struct Connection<'a> {
    server: &'a Server,
    socket: Socket,
    settings: Settings,
    prepared: HashMap<String, Arc<Command>>,
    portals: HashMap<String, Portal>,
    is_in_transaction: bool,
    /// What a transaction at `repeatable read` or above first read.
    pinned: Option<Session>,
}

pub async fn serve(server: &Server, socket: Socket) {
    let (settings, prepared, portals, pinned) = Default::default();
    let mut connection =
        Connection { server, socket, settings, prepared, portals, is_in_transaction: false, pinned };
    if let Err(error) = connection.converse().await {
        let _ = connection.socket.send(error::response("FATAL", &error)).await;
    }
}

impl Portal {
    fn new(command: Arc<Command>) -> Self {
        Self { command, values: Vec::new(), format: Format::UnifiedText, rows: None, is_held: false }
    }
}

fn insert<T>(named: &mut HashMap<String, T>, name: String, value: T) -> Result<()> {
    if named.len() >= MAX_NAMED && !named.contains_key(&name) {
        let message = format!("a connection may keep {MAX_NAMED} prepared statements or cursors; close some");
        return Err(Code::PastLimit.error(message));
    }
    named.insert(name, value);
    Ok(())
}

fn unknown_cursor(name: &str) -> anyhow::Error {
    Code::UnknownCursor.error(format!("there is no cursor {name:?}"))
}

fn setting_schema(name: &str) -> SchemaRef {
    Arc::new(Schema::new(vec![Field::new(name, DataType::Utf8, false)]))
}

fn parameters_of(command: &Command) -> &[Parameter] {
    match command {
        Command::Query(query) | Command::Declare { query, .. } => &query.parameters,
        _ => &[],
    }
}

impl Connection<'_> {
    async fn converse(&mut self) -> Result<()> {
        // After an error, the extended protocol drops messages until the next Sync.
        let mut is_skipping = false;
        while let Some(request) = receive(&mut self.socket, MAX_MESSAGE_BYTES).await? {
            let ends_exchange = matches!(request, Request::Query(_) | Request::Sync(_));
            match request {
                Request::Terminate(_) => break,
                Request::Sync(_) => {}
                Request::Flush(_) => self.socket.flush().await?,
                _ if is_skipping => continue,
                request => {
                    if let Err(error) = self.answer_in_time(request).await {
                        tracing::debug!(error = ?error.to_string(), "a Postgres statement failed");
                        self.portals.remove("");
                        self.socket.send(error::response("ERROR", &error)).await?;
                        is_skipping = true;
                    }
                }
            }
            if ends_exchange {
                is_skipping = false;
                let mut status = TransactionStatus::Transaction;
                if !self.is_in_transaction {
                    self.end_transaction()?;
                    status = TransactionStatus::Idle;
                }
                self.socket.send(Reply::ReadyForQuery(ReadyForQuery::new(status))).await?;
            }
        }
        Ok(())
    }

    fn end_transaction(&mut self) -> Result<()> {
        (self.is_in_transaction, self.pinned) = (false, None);
        self.portals.retain(|_, portal| portal.is_held);
        self.settings.set(ISOLATION, None)
    }

    async fn answer_in_time(&mut self, request: Request) -> Result<()> {
        let limit = self.settings.time_limit(self.server.time_limit);
        let handle = self.socket.session_extensions().get::<Arc<ConnectionHandle>>();
        let cancelled =
            handle.ok_or_else(|| Code::ProtocolViolation.error("log in first"))?.start_query().await;
        tokio::select! {
            biased;
            Ok(()) = cancelled => Err(Code::Cancelled.error("canceling statement due to user request")),
            answered = tokio::time::timeout(limit, self.answer(request)) => answered.map_err(|_| {
                let limit = humantime::format_duration(limit);
                Code::Cancelled.error(format!("canceling statement due to statement timeout ({limit})"))
            })?,
        }
    }

    async fn answer(&mut self, request: Request) -> Result<()> {
        let reply = match request {
            Request::Query(query) => return self.simple_query(&query.query).await,
            Request::Parse(parse) => self.parse(parse).await?,
            Request::Bind(bind) => self.bind(&bind)?,
            Request::Describe(describe) => {
                let name = describe.name.unwrap_or_default();
                if describe.target_type == TARGET_TYPE_BYTE_STATEMENT {
                    let command = self.prepared(&name)?;
                    let types = parameters_of(&command).iter().map(|parameter| parameter.0.oid()).collect();
                    self.socket.feed(Reply::ParameterDescription(ParameterDescription::new(types))).await?;
                    self.describe(&command, &Format::UnifiedText)?
                } else {
                    let portal = self.portals.get(&name).ok_or_else(|| unknown_cursor(&name))?;
                    self.describe(&portal.command, &portal.format)?
                }
            }
            Request::Execute(execute) => {
                let name = execute.name.unwrap_or_default();
                let most = usize::try_from(execute.max_rows).ok().filter(|&most| most > 0);
                let mut portal = self.portals.remove(&name).ok_or_else(|| unknown_cursor(&name))?;
                let reply = self.execute(&mut portal, most.unwrap_or(usize::MAX)).await?;
                self.portals.insert(name, portal);
                reply
            }
            Request::Close(close) => {
                let name = close.name.unwrap_or_default();
                if close.target_type == TARGET_TYPE_BYTE_STATEMENT {
                    self.prepared.remove(&name);
                } else {
                    self.portals.remove(&name);
                }
                Reply::CloseComplete(CloseComplete::new())
            }
            _ => return Err(Code::ProtocolViolation.error("unexpected message")),
        };
        Ok(self.socket.feed(reply).await?)
    }

    async fn simple_query(&mut self, sql: &str) -> Result<()> {
        let statements = syntax::parse(sql)?;
        if statements.is_empty() {
            self.socket.feed(Reply::EmptyQueryResponse(EmptyQueryResponse::new())).await?;
        }
        for statement in statements {
            let mut portal = Portal::new(Arc::new(self.prepare(statement, &[]).await?));
            if let columns @ Reply::RowDescription(_) = self.describe(&portal.command, &portal.format)? {
                self.socket.feed(columns).await?;
            }
            let reply = self.execute(&mut portal, usize::MAX).await?;
            self.socket.feed(reply).await?;
        }
        Ok(())
    }

    async fn parse(&mut self, parse: Parse) -> Result<Reply> {
        let declared =
            parse.type_oids.iter().map(|&oid| Type::from_oid(oid).filter(|it| *it != Type::UNKNOWN));
        let declared: Vec<_> = declared.collect();
        let mut statements = syntax::parse(&parse.query)?;
        let command = match statements.pop() {
            None => Command::Empty,
            Some(statement) if statements.is_empty() => self.prepare(statement, &declared).await?,
            Some(_) => return Err(Code::NotSupported.error("prepare one statement at a time")),
        };
        insert(&mut self.prepared, parse.name.unwrap_or_default(), Arc::new(command))?;
        Ok(Reply::ParseComplete(ParseComplete::new()))
    }

    /// Any commit will do for the columns' types. The one to read is chosen when the query runs.
    async fn prepare(&mut self, statement: Statement, declared: &[Option<Type>]) -> Result<Command> {
        let (catalog, session) = (&self.server.catalog, self.server.last_seen());
        let plan =
            |query| async move { Query::prepare(catalog, &session, query, declared).await.map(Arc::new) };
        Command::of(statement, plan).await
    }

    fn prepared(&self, name: &str) -> Result<Arc<Command>> {
        let unknown = || Code::UnknownStatement.error(format!("there is no prepared statement {name:?}"));
        self.prepared.get(name).cloned().ok_or_else(unknown)
    }

    fn bind(&mut self, bind: &Bind) -> Result<Reply> {
        let mut portal = Portal::new(self.prepared(bind.statement_name.as_deref().unwrap_or_default())?);
        portal.values = parameters::values(parameters_of(&portal.command), bind)?;
        portal.format = match bind.result_column_format_codes.as_slice() {
            [] => Format::UnifiedText,
            [code] => Format::from(*code),
            codes => Format::Individual(codes.to_vec()),
        };
        insert(&mut self.portals, bind.portal_name.clone().unwrap_or_default(), portal)?;
        Ok(Reply::BindComplete(BindComplete::new()))
    }

    fn describe(&self, command: &Command, format: &Format) -> Result<Reply> {
        let schema = match command {
            Command::Query(query) => query.schema.clone(),
            Command::Show(name) => setting_schema(name),
            Command::Fetch { cursor, .. } => match self.portals.get(cursor).map(|cursor| &*cursor.command) {
                Some(Command::Query(query)) => query.schema.clone(),
                _ => return Err(unknown_cursor(cursor)),
            },
            _ => return Ok(Reply::NoData(NoData::new())),
        };
        let fields = rows::fields(&schema, format)?;
        Ok(Reply::RowDescription(RowDescription::new(fields.iter().map(Into::into).collect())))
    }
}

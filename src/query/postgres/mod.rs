//! The lake as a read-only Postgres server. Every client gives the password, and every statement
//! passes the checks of `Session::sql` and ends within the time limit.

mod array;
mod catalog;
mod command;
mod connection;
mod error;
mod login;
mod parameters;
mod query;
mod rows;
mod settings;
mod socket;
mod syntax;

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::Result;
use axum::serve::Listener;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use self::catalog::Catalog;
pub use self::login::Login;
use super::Session;
use crate::lake::Lake;

/// With the receiver's connections, this stays under the usual limit of 1,024 open files.
const MAX_CONNECTIONS: usize = 128;

pub struct Server {
    lake: Lake,
    /// Kept until the next commit, with the views that it has planned.
    session: Mutex<Session>,
    catalog: Catalog,
    login: Login,
    time_limit: Duration,
}

impl Server {
    /// All statements share the settings and the memory limit of `session`, which reads `lake`.
    pub async fn new(lake: Lake, session: Session, login: Login, time_limit: Duration) -> Result<Self> {
        let catalog = Catalog::of(&session).await?;
        Ok(Self { lake, session: session.into(), catalog, login, time_limit })
    }

    /// Serves until `stop`, on the runtime that polls it.
    pub async fn serve(self, mut listener: TcpListener, stop: CancellationToken) {
        let (server, slots) = (Arc::new(self), Arc::new(Semaphore::new(MAX_CONNECTIONS)));
        while let Some((stream, peer)) = stop.run_until_cancelled(Listener::accept(&mut listener)).await {
            let (server, slot) = (server.clone(), slots.clone().try_acquire_owned());
            tokio::spawn(stop.clone().run_until_cancelled_owned(async move {
                let Ok(_slot) = slot else { return login::turn_away(stream) };
                match server.login.admit(stream).await {
                    Ok(Some(socket)) => connection::serve(&server, socket).await,
                    Ok(None) => {}
                    Err(error) => {
                        tracing::warn!(%peer, error = ?error.to_string(), "a Postgres login failed")
                    }
                }
            }));
        }
    }

    fn last_seen(&self) -> Session {
        self.session.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    async fn newest(&self) -> Result<Session> {
        let head = self.lake.head().await?;
        let mut session = self.session.lock().unwrap_or_else(PoisonError::into_inner);
        if session.snapshot().number < head.number {
            *session = session.at(head);
        }
        Ok(session.clone())
    }
}

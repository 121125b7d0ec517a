//! `vulnlake serve`

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use tokio::net::{TcpListener, lookup_host};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::sql::Memory;
use super::{Context, Exit};
use crate::alert::webhook::Secrets;
use crate::job::serve::serve;
use crate::lake::Lake;
use crate::query::postgres::{Login, Server};

const DEFAULT_LISTEN: &str = "127.0.0.1:8080";

/// Receive GitHub webhooks, serve /metrics and /healthz, and answer Postgres clients
///
/// VULNLAKE_WEBHOOK_SECRET must hold the webhook's secret. During a rotation,
/// VULNLAKE_WEBHOOK_SECRET_PREVIOUS holds the other one. A delivery is answered with 200 only once it
/// is committed. Several receivers may share a lake. Put a proxy in front for TLS.
///
/// With --postgres, VULNLAKE_SQL_PASSWORD must hold the password that clients give, and webhooks
/// are received only if --listen is given too.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  VULNLAKE_WEBHOOK_SECRET=... vulnlake serve --listen 127.0.0.1:8080\n  \
                        VULNLAKE_SQL_PASSWORD=... vulnlake serve --postgres 127.0.0.1:5432")]
pub struct Args {
    /// The address for HTTP; port 0 takes a free one [default without --postgres: 127.0.0.1:8080]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// The address for Postgres clients, whose SQL is read-only
    #[arg(long, value_name = "ADDR")]
    pub(super) postgres: Option<String>,
    /// A PEM certificate chain; Postgres clients must then use TLS. Needed on any address but loopback
    #[arg(long, value_name = "FILE", requires_all = ["postgres", "postgres_key"])]
    postgres_cert: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(long, value_name = "FILE", requires = "postgres_cert")]
    postgres_key: Option<PathBuf>,
    /// Cancel a Postgres client's statement after this long
    #[arg(long, default_value = "60s", value_name = "TIME", value_parser = parse_timeout)]
    statement_timeout: Duration,
    #[command(flatten)]
    memory: Memory,
}

fn parse_timeout(text: &str) -> Result<Duration, &'static str> {
    humantime::parse_duration(text).ok().filter(|time| !time.is_zero()).ok_or("give a time such as 30s or 5m")
}

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let queries = crate::runtime::start()?;
    let served = serve_all(&context.lake, args, queries.handle()).await;
    queries.shutdown_background();
    served.map(|()| Exit::Done)
}

async fn serve_all(lake: &Lake, args: Args, queries: &Handle) -> Result<()> {
    let http = args.listen.as_deref().or(args.postgres.is_none().then_some(DEFAULT_LISTEN));
    let secrets = http.map(|_| Secrets::from_env()).transpose()?;
    let stop = stop_on_signal()?;
    if let Some(address) = &args.postgres {
        let login = login(&args, address).await?;
        // A handle of its own, so that a delivery never waits behind a query for the log or a connection.
        let lake = lake.reopen()?;
        // Only a receiver can start a lake.
        let head = if http.is_some() { lake.head().await } else { lake.snapshot().await };
        let session = args.memory.session(&lake, head?)?;
        let server = queries.spawn(Server::new(lake, session, login, args.statement_timeout)).await??;
        queries.spawn(server.serve(listen("postgres", address).await?, stop.clone()));
    }
    if let Some((address, secrets)) = http.zip(secrets) {
        return serve(lake.clone(), listen("http", address).await?, secrets, queries.clone(), stop).await;
    }
    stop.cancelled().await;
    Ok(())
}

async fn login(args: &Args, address: &str) -> Result<Login> {
    let login = Login::from_env()?;
    if let (Some(certificate), Some(key)) = (&args.postgres_cert, &args.postgres_key) {
        return login.with_tls(certificate, key);
    }
    let mut found = lookup_host(address).await.with_context(|| format!("cannot listen on {address}"))?;
    ensure!(
        found.all(|address| address.ip().is_loopback()),
        "other machines can reach {address}, so it needs TLS: give --postgres-cert and --postgres-key"
    );
    Ok(login)
}

async fn listen(scheme: &str, address: &str) -> Result<TcpListener> {
    let listener = TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
    tracing::info!("listening on {scheme}://{}", listener.local_addr()?);
    Ok(listener)
}

/// Cancelled by Ctrl-C, or by the SIGTERM of a service manager.
fn stop_on_signal() -> Result<CancellationToken> {
    #[cfg(unix)]
    let mut terminate = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
    #[cfg(windows)]
    let mut terminate = tokio::signal::windows::ctrl_shutdown()?;
    let stop = CancellationToken::new();
    let stopping = stop.clone();
    tokio::spawn(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            Ok(()) = tokio::signal::ctrl_c() => {}
        }
        tracing::info!("stopping");
        stopping.cancel();
    });
    Ok(stop)
}

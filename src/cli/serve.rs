//! `vulnlake serve`

use anyhow::{Context as _, Result};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::{Context, Exit, runtime};
use crate::alert::webhook::Secrets;
use crate::job::serve::serve;

/// Receive GitHub webhooks, and serve /metrics and /healthz
///
/// VULNLAKE_WEBHOOK_SECRET must hold the webhook's secret. During a rotation,
/// VULNLAKE_WEBHOOK_SECRET_PREVIOUS holds the other one. A delivery is answered with 200 only once it
/// is committed. Several receivers may share a lake. Put a proxy in front for TLS.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  VULNLAKE_WEBHOOK_SECRET=... vulnlake serve --listen 127.0.0.1:8080")]
pub struct Args {
    /// The address to listen on; port 0 takes a free one
    #[arg(long, default_value = "127.0.0.1:8080", value_name = "ADDR")]
    listen: String,
}

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let secrets = Secrets::from_env()?;
    let stop = stop_on_signal()?;
    let listener =
        TcpListener::bind(&args.listen).await.with_context(|| format!("cannot listen on {}", args.listen))?;
    tracing::info!("listening on http://{}", listener.local_addr()?);
    let queries = runtime()?;
    let served = serve(context.lake.clone(), listener, secrets, queries.handle().clone(), stop).await;
    queries.shutdown_background();
    served.map(|()| Exit::Done)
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

//! The long-running server: `POST /webhook`, `GET /metrics` and `GET /healthz`.
//!
//! Deliveries have the caller's runtime and their own handle on the lake. Everything that runs SQL
//! has a second runtime, so that no query can delay an acknowledgement.

mod committer;
mod http;
mod metrics;
mod receiver;
mod upkeep;

use std::time::Duration;

use anyhow::Result;
use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::{get, post};
use tokio::net::TcpListener;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use self::metrics::Metrics;
use self::receiver::Receiver;
use crate::alert::webhook::Secrets;
use crate::lake::Lake;

const HEALTH_TIMEOUT: Duration = Duration::from_secs(5);

/// Serves until `stop`, then finishes the deliveries in hand. SQL runs on `queries`.
pub async fn serve(
    lake: Lake,
    listener: TcpListener,
    secrets: Secrets,
    queries: Handle,
    stop: CancellationToken,
) -> Result<()> {
    // An unusable store is better found now than by the first delivery.
    let start = lake.begin("webhook").await?.base().number;
    let for_queries = lake.reopen()?;
    let (queue, commits, committer) = committer::start(lake.clone());
    let upkeep = queries.spawn(upkeep::run(for_queries.clone(), start, commits));
    let routes = Router::new()
        .route("/webhook", post(receiver::receive).with_state(Receiver::new(secrets, queue)))
        .route("/metrics", get(metrics::scrape).with_state(Metrics::new(for_queries, queries)))
        .route("/healthz", get(health).with_state(lake));
    http::serve(listener, routes, stop).await;
    // Whatever is still queued was never acknowledged, so a store that is down need not be waited for.
    let _ = tokio::time::timeout(receiver::DEADLINE, async { tokio::join!(committer, upkeep) }).await;
    Ok(())
}

async fn health(State(lake): State<Lake>) -> (StatusCode, &'static str) {
    let error = match tokio::time::timeout(HEALTH_TIMEOUT, lake.check()).await {
        Ok(Ok(())) => return (StatusCode::OK, "ok\n"),
        Ok(Err(error)) => error.to_string(),
        Err(timeout) => timeout.to_string(),
    };
    tracing::warn!(error, "the health check failed");
    (StatusCode::SERVICE_UNAVAILABLE, "the lake's store is not answering\n")
}

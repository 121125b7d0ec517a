//! Accepts connections, with bounds on how many there are and how slow they may be.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::receiver::DEADLINE;

/// Under the usual limit of 1,024 open files, with room left for the lake's own.
const MAX_CONNECTIONS: usize = 768;
/// Also how long an idle connection is kept.
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);
const READ_BUFFER_BYTES: usize = 64 << 10;

/// Returns after `stop`, once the requests in hand have been answered.
pub async fn serve(mut listener: TcpListener, routes: Router, stop: CancellationToken) {
    let (slots, connections) = (Arc::new(Semaphore::new(MAX_CONNECTIONS)), GracefulShutdown::new());
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT).max_buf_size(READ_BUFFER_BYTES);
    loop {
        let next = async { (slots.clone().acquire_owned().await, Listener::accept(&mut listener).await) };
        let Some((slot, (stream, _))) = stop.run_until_cancelled(next).await else { break };
        let _ = stream.set_nodelay(true);
        let connection = connections
            .watch(http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes.clone())));
        tokio::spawn(async move {
            let _ = connection.await;
            drop(slot);
        });
    }
    drop(listener);
    let _ = tokio::time::timeout(DEADLINE + Duration::from_secs(1), connections.shutdown()).await;
}

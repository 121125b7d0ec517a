//! `GET /metrics`, as Prometheus text. It names no repository.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;
use tokio::runtime::Handle;
use tokio::sync::Mutex;

use crate::job::alerts::Summary;
use crate::job::sync::status::{self, SourceStatus};
use crate::lake::Lake;
use crate::query::{Session, catalog};
use crate::time;

type Figures = (Summary, Vec<SourceStatus>);

#[derive(Clone)]
pub struct Metrics {
    lake: Lake,
    queries: Handle,
    /// The figures, and the commit that they are for. The lock also lets one scrape run at a time.
    known: Arc<Mutex<Option<(u64, Figures)>>>,
}

pub async fn scrape(State(metrics): State<Metrics>) -> Response {
    // A scraper that hangs up takes its query with it.
    let rendered = tokio_util::task::AbortOnDropHandle::new(metrics.queries.clone().spawn(metrics.render()));
    match rendered.await.map_err(Into::into).flatten() {
        Ok(text) => ([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text).into_response(),
        Err(error) => {
            tracing::warn!(error = format!("{error:#}"), "could not compute the metrics");
            (StatusCode::SERVICE_UNAVAILABLE, "the lake could not be read\n").into_response()
        }
    }
}

impl Metrics {
    pub fn new(lake: Lake, queries: Handle) -> Self {
        Self { lake, queries, known: Arc::default() }
    }

    async fn render(self) -> Result<String> {
        let mut known = self.known.lock().await;
        let session = Session::new(&self.lake, self.lake.head().await?)?;
        let commit = session.snapshot().number;
        let (summary, sources) = match known.take() {
            Some((known_at, figures)) if known_at == commit => figures,
            _ => tokio::try_join!(Summary::read(&session), status::read(&session))?,
        };
        let mut registry = Registry::with_prefix("vulnlake");
        add_counts(&mut registry, &summary.metrics);
        if let Some(received_at) = summary.last_delivery_at {
            let age = ConstGauge::new((time::now() - received_at).as_seconds_f64());
            registry.register("last_delivery_age_seconds", "The time since the last webhook delivery", age);
        }
        registry.register("lake_commit", "The newest commit", ConstGauge::new(commit.cast_signed()));
        status::register(&mut registry, &sources);
        *known = Some((commit, (summary, sources)));

        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &registry)?;
        Ok(text)
    }
}

fn add_counts(registry: &mut Registry, counts: &BTreeMap<String, i64>) {
    for (name, count) in counts {
        let help = catalog::describe_column("sync_metrics", name).unwrap_or_default();
        registry.register(name, help.trim_end_matches('.'), ConstGauge::new(*count));
    }
}

//! Commits deliveries. Those that arrive while one commit is on its way go into the next together.
//! A commit reads no table, so its cost does not depend on what the lake holds.

use std::time::Duration;

use anyhow::Result;
use tokio::sync::{OwnedSemaphorePermit, mpsc, oneshot, watch};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep_until};

use crate::alert::webhook::Delivery;
use crate::alert::{Hosts, ObservationWriter};
use crate::lake::{Lake, new_versions};

const MAX_BATCH: usize = 4096;
/// Under load, commits start at least this far apart. Each is a file that readers must open until
/// it is merged, and the pause leaves other writers their turn at the log.
const BUSY_PACE: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Debug)]
pub enum Refusal {
    OtherHost,
    NotStored,
}

type Outcome = Result<(), Refusal>;

struct Waiting {
    delivery: Delivery,
    answer: oneshot::Sender<Outcome>,
    _room: OwnedSemaphorePermit,
}

/// Bounded by the room that each delivery holds.
#[derive(Clone)]
pub struct Queue(mpsc::UnboundedSender<Waiting>);

impl Queue {
    /// Returns once the delivery is durable.
    pub async fn store(&self, delivery: Delivery, room: OwnedSemaphorePermit) -> Outcome {
        let (answer, answered) = oneshot::channel();
        self.0.send(Waiting { delivery, answer, _room: room }).map_err(|_| Refusal::NotStored)?;
        answered.await.unwrap_or(Err(Refusal::NotStored))
    }
}

/// Also gives a signal of each commit, and the task, which ends when every [`Queue`] is dropped.
pub fn start(lake: Lake) -> (Queue, watch::Receiver<()>, JoinHandle<()>) {
    let ((queue, mut waiting), (committed, commits)) =
        (mpsc::unbounded_channel::<Waiting>(), watch::channel(()));
    let task = tokio::spawn(async move {
        let mut batch = Vec::new();
        while waiting.recv_many(&mut batch, MAX_BATCH).await > 0 {
            let next_start = (batch.len() > 1).then(|| Instant::now() + BUSY_PACE);
            let outcomes = commit(&lake, &batch).await.unwrap_or_else(|error| {
                tracing::error!(
                    deliveries = batch.len(),
                    error = format!("{error:#}"),
                    "could not store deliveries"
                );
                vec![Err(Refusal::NotStored); batch.len()]
            });
            for (waiting, outcome) in batch.drain(..).zip(outcomes) {
                let _ = waiting.answer.send(outcome);
            }
            committed.send_replace(());
            if let Some(next_start) = next_start {
                sleep_until(next_start).await;
            }
        }
    });
    (Queue(queue), commits, task)
}

async fn commit(lake: &Lake, batch: &[Waiting]) -> Result<Vec<Outcome>> {
    let mut rows: Vec<_> = batch.iter().map(|waiting| waiting.delivery.observation()).collect();
    loop {
        let mut transaction = lake.begin_unchecked("webhook").await?;
        let mut writer = ObservationWriter::new(transaction.stage(), new_versions());
        let mut outcomes = Vec::with_capacity(rows.len());
        for (row, position) in rows.iter_mut().zip(0..) {
            let mut hosts = Hosts::default();
            hosts.add(row);
            if let Err(error) = hosts.claim(&mut transaction) {
                tracing::error!(delivery_id = ?row.delivery_id.as_deref().unwrap_or_default(), error = error.to_string(), "refused a delivery");
                outcomes.push(Err(Refusal::OtherHost));
                continue;
            }
            if let Some(error) = &row.error {
                tracing::warn!(delivery_id = ?row.delivery_id.as_deref().unwrap_or_default(), ?error, "kept a payload that does not parse");
            }
            writer.push(row, position)?;
            transaction.count("deliveries", 1);
            outcomes.push(Ok(()));
        }
        writer.finish()?;
        if transaction.commit().await?.is_settled() {
            return Ok(outcomes);
        }
    }
}

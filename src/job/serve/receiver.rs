//! `POST /webhook`. Nothing is parsed before its signature holds, and nothing is acknowledged
//! before it is durable.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use futures::TryStreamExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};

use super::committer::{Queue, Refusal};
use crate::alert::webhook::{Delivery, Secrets, Signature};

/// GitHub gives up after 10 seconds. By this time it has an answer, whatever the store does.
pub const DEADLINE: Duration = Duration::from_secs(8);
/// GitHub sends nothing larger.
const MAX_BODY_BYTES: usize = 25 << 20;
/// For all the bodies that are being read or waiting for a commit.
const MAX_QUEUED_BYTES: usize = 64 << 20;
/// What a delivery counts as at least, which bounds their number too.
const LEAST_BYTES: u32 = 2 << 10;

type Answer = (StatusCode, &'static str);

const UNSIGNED: Answer = (StatusCode::UNAUTHORIZED, "the signature is missing or wrong\n");
const TOO_LARGE: Answer = (StatusCode::PAYLOAD_TOO_LARGE, "the body is over the limit of 25 MiB\n");
const BUSY: Answer = (StatusCode::SERVICE_UNAVAILABLE, "too many deliveries are waiting; deliver it again\n");
const NOT_STORED: Answer =
    (StatusCode::SERVICE_UNAVAILABLE, "the delivery could not be stored; deliver it again\n");

#[derive(Clone)]
pub struct Receiver {
    secrets: Arc<Secrets>,
    room: Arc<Semaphore>,
    queue: Queue,
}

pub async fn receive(State(receiver): State<Receiver>, headers: HeaderMap, body: Body) -> Answer {
    match receiver.take(&headers, body).await {
        Ok(()) => (StatusCode::OK, "stored\n"),
        Err(refusal) => refusal,
    }
}

impl Receiver {
    pub fn new(secrets: Secrets, queue: Queue) -> Self {
        Self { secrets: Arc::new(secrets), room: Arc::new(Semaphore::new(MAX_QUEUED_BYTES)), queue }
    }

    async fn take(&self, headers: &HeaderMap, body: Body) -> Result<(), Answer> {
        let deadline = Instant::now() + DEADLINE;
        let signature = Signature::of(headers).ok_or(UNSIGNED)?;
        let read = timeout_at(deadline, self.read(body)).await;
        let (bytes, room) =
            read.map_err(|_| (StatusCode::REQUEST_TIMEOUT, "the body came too slowly\n"))??;
        if !self.secrets.have_signed(&bytes, &signature) {
            return Err(UNSIGNED);
        }
        let delivery = Delivery::new(headers, bytes.into())
            .ok_or((StatusCode::BAD_REQUEST, "X-GitHub-Delivery is missing\n"))?;
        match timeout_at(deadline, self.queue.store(delivery, room)).await {
            Ok(Ok(())) => Ok(()),
            Ok(Err(Refusal::OtherHost)) => {
                Err((StatusCode::CONFLICT, "this lake holds the alerts of another GitHub host\n"))
            }
            Ok(Err(Refusal::NotStored)) | Err(_) => Err(NOT_STORED),
        }
    }

    /// Room is taken as bytes arrive, so a client cannot hold it by only announcing a large body.
    async fn read(&self, body: Body) -> Result<(Vec<u8>, OwnedSemaphorePermit), Answer> {
        if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
            return Err(TOO_LARGE);
        }
        let reserve = |bytes| self.room.clone().try_acquire_many_owned(bytes).map_err(|_| BUSY);
        let (mut bytes, mut room, mut parts) = (Vec::new(), reserve(LEAST_BYTES)?, body.into_data_stream());
        while let Some(part) =
            parts.try_next().await.map_err(|_| (StatusCode::BAD_REQUEST, "the body is cut short\n"))?
        {
            if bytes.len() + part.len() > MAX_BODY_BYTES {
                return Err(TOO_LARGE);
            }
            room.merge(reserve(part.len() as u32)?);
            bytes.extend_from_slice(&part);
        }
        Ok((bytes, room))
    }
}

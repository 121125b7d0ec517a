//! What the sources hand to the committer, and the way there.

use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};

use super::attempt::{Attempt, Ending};
use crate::time::Time;
use crate::upstream::Payload;
use crate::upstream::tables::{Finding, NvdChange};

/// A small fact for the next run, such as an ETag. It is kept only if what came with it was stored.
#[derive(Debug)]
pub struct Note {
    pub key: String,
    pub json: String,
}

/// Something for the next commit, on behalf of one attempt.
#[derive(Debug)]
pub struct Delivery {
    pub attempt: Arc<Attempt>,
    pub payload: Option<Payload>,
    /// Whether a payload in which nothing is found is a failure.
    pub must_hold_data: bool,
    pub changes: Vec<NvdChange>,
    pub notes: Vec<Note>,
    pub end: Option<End>,
}

impl Delivery {
    pub fn of(attempt: &Arc<Attempt>) -> Self {
        let (changes, notes) = Default::default();
        Self { attempt: attempt.clone(), payload: None, must_hold_data: false, changes, notes, end: None }
    }
}

#[derive(Debug)]
pub struct End {
    pub ending: Ending,
    pub parts: Vec<String>,
    pub run_started_at: Time,
    pub finished_at: Time,
    pub quota_remaining: Option<i64>,
}

pub enum Message {
    Delivery(Box<Delivery>),
    Findings(Vec<Finding>),
    Flush(oneshot::Sender<()>),
    Opened,
    Closed,
}

/// One source's way to the committer. While it exists, the committer expects more.
pub struct Outbox(mpsc::UnboundedSender<Message>);

pub type Inbox = mpsc::UnboundedReceiver<Message>;

pub fn channel() -> (Outbox, Inbox) {
    let (sender, receiver) = mpsc::unbounded_channel();
    (Outbox::open(sender), receiver)
}

impl Outbox {
    fn open(sender: mpsc::UnboundedSender<Message>) -> Self {
        let outbox = Self(sender);
        outbox.post(Message::Opened);
        outbox
    }

    /// A committer that has stopped has an error of its own, which ends the run.
    fn post(&self, message: Message) {
        self.0.send(message).ok();
    }

    pub fn send(&self, delivery: Delivery) {
        self.post(Message::Delivery(Box::new(delivery)));
    }

    pub fn send_findings(&self, findings: Vec<Finding>) {
        self.post(Message::Findings(findings));
    }

    pub async fn flush(&self) {
        let (done, wait) = oneshot::channel();
        self.post(Message::Flush(done));
        wait.await.ok();
    }
}

impl Clone for Outbox {
    fn clone(&self) -> Self {
        Self::open(self.0.clone())
    }
}

impl Drop for Outbox {
    fn drop(&mut self) {
        self.post(Message::Closed);
    }
}

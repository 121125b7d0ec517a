//! What vulnlake needs of a tracker. No method deletes a ticket, and none that writes sends after `until`.

use async_trait::async_trait;
use reqwest::StatusCode;

use super::tables::Ticket;
use super::text::{Subject, Text};
use crate::alert::AlertKey;
use crate::time::Time;
use crate::upstream::http::Once;
use crate::upstream::{HttpError, Reply};

/// On every ticket that vulnlake looks after, so that one listing finds them all.
pub const LABEL: &str = "vulnlake";

/// The tickets that one request lists.
pub const PAGE: usize = 100;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    /// This request was not carried out. Others may be.
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Unavailable(String),
    /// The tracker may or may not have acted.
    #[error("{0}")]
    Unclear(String),
    /// No request will succeed for now: the token is rejected, or a long rate limit has begun.
    #[error("{0}")]
    Halted(String),
}

pub type Outcome<T = ()> = Result<T, Failure>;

impl From<HttpError> for Failure {
    fn from(error: HttpError) -> Self {
        let text = error.to_string();
        match error {
            HttpError::Refused { status: StatusCode::UNAUTHORIZED, .. }
            | HttpError::RateLimited { .. }
            | HttpError::Late { .. } => Self::Halted(text),
            HttpError::Refused { .. } => Self::Refused(text),
            _ => Self::Unavailable(text),
        }
    }
}

impl Failure {
    pub(super) fn unclear(error: HttpError) -> Self {
        Self::Unclear(error.to_string())
    }
}

/// The reply to a request that was sent once, if it plainly says yes or no.
pub(super) fn answered(outcome: Once) -> Outcome<Reply> {
    match outcome {
        Once::Answered(reply) if reply.status.is_redirection() => Err(Failure::unclear(reply.refusal())),
        Once::Answered(reply) => Ok(*reply),
        Once::Unclear(error) => Err(Failure::unclear(error)),
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    pub place: String,
    pub remote_id: String,
    pub ticket_id: String,
}

impl Ticket {
    pub fn address(&self) -> Option<Address> {
        let (remote_id, ticket_id) = self.remote_id.clone().zip(self.ticket_id.clone())?;
        Some(Address { place: self.place.clone(), remote_id, ticket_id })
    }

    pub fn set_address(&mut self, Address { place, remote_id, ticket_id }: Address) {
        (self.place, self.remote_id, self.ticket_id) = (place, Some(remote_id), Some(ticket_id));
    }
}

/// A ticket as its tracker shows it.
#[derive(Clone, Debug)]
pub struct Remote {
    pub address: Address,
    /// The alert that its marker names.
    pub marker: Option<AlertKey>,
    pub is_closed: bool,
    /// Only of a closed ticket.
    pub resolution: Option<String>,
    pub labels: Vec<String>,
}

impl Remote {
    pub fn has_label(&self, name: &str) -> bool {
        self.labels.iter().any(|label| label.eq_ignore_ascii_case(name))
    }
}

#[async_trait]
pub trait Tracker: Send + Sync {
    /// The tickets in `place` that bear [`LABEL`] and changed since a time, oldest first. It may lag.
    async fn list(&self, place: &str, since: Option<Time>) -> Outcome<Vec<Remote>>;
    /// The ticket that was created for `alert` since a time. It may lag.
    async fn find(&self, place: &str, alert: AlertKey, since: Time) -> Outcome<Option<Remote>>;
    /// The ticket as it is now, or `None` if it is deleted or hidden.
    async fn read(&self, ticket: &Address) -> Outcome<Option<Remote>>;
    async fn has_comment(&self, ticket: &Address, marker: &str) -> Outcome<bool>;

    /// Why this alert must not be filed in `place`, if so.
    async fn objection(&self, _place: &str, _subject: &Subject) -> Outcome<Option<String>> {
        Ok(None)
    }
    /// Waits out the limits that are too long to wait for under a lease.
    async fn take_turn(&self) {}

    async fn create(&self, place: &str, subject: &Subject, until: Time) -> Outcome<Address>;
    /// Closes the ticket with a resolution, or reopens it.
    async fn set_state(&self, ticket: &Address, resolution: Option<&str>, until: Time) -> Outcome;
    async fn relabel(&self, ticket: &Address, add: &[&str], remove: &[&str], until: Time) -> Outcome;
    async fn comment(&self, ticket: &Address, text: &Text, until: Time) -> Outcome;
}

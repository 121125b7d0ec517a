//! What `sync dependabot` stores beside observations.

use serde::Deserialize;

use super::repository::REPOSITORY;
use crate::lake::Role::{Derived, Evidence};
use crate::lake::Table;
use crate::row;
use crate::time::Time;

pub static ALL: &[&Table] = &[&REPOSITORY, &GAP, &MEMO, &MEMO_RETRACTION];

pub static GAP: Table = Table::new::<Gap>(
    "alert",
    Evidence,
    "webhook_gap",
    "Webhooks that `sync --redeliver` could not get again, a row for each delivery or span of time.",
)
.public();
pub static MEMO_RETRACTION: Table = Table::of_retractions("alert", "dependabot_memo_retraction");
pub static MEMO: Table = Table::new::<Memo>(
    "alert",
    Derived,
    "dependabot_memo",
    "What one `sync dependabot` notes for the next, such as ETags. No view depends on it.",
)
.retracted_by(&MEMO_RETRACTION);

row! {
    #[derive(Clone, Debug, Deserialize)]
    pub struct Gap {
        /// The hook, as its path in GitHub's API.
        hook: String => Category,
        /// The delivery that is lost. NULL for a span of which GitHub no longer says what failed.
        delivery_id: Option<String>,
        /// When the delivery was first tried, or when the span begins.
        gap_start: Time,
        /// When the span ends. For one delivery, the same as `gap_start`.
        gap_end: Time,
        /// Why it cannot be recovered.
        reason: String,
        /// When that was found.
        recorded_at: Time => Serial,
    }
}

row! {
    #[derive(Clone, Debug, Deserialize)]
    pub struct Memo {
        /// This value of this subject.
        version: i64 => Serial,
        /// What the note is about.
        subject: String => Prefixed,
        /// The note, as JSON.
        note: String,
        /// When it was made.
        noted_at: Time,
    }
}

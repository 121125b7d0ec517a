//! NVD's change history as rows. A change never changes, so each is stored once.

use std::sync::Arc;

use anyhow::{Context, Result};
use chrono::SubsecRound;
use foldhash::HashSet;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::Mutex;

use super::attempt::Attempt;
use super::outbox::{Delivery, Note};
use super::run::Run;
use super::stored::{texts, time_value};
use crate::digest::{sha256, short};
use crate::time::{self, Time};
use crate::upstream::tables::NvdChange;
use crate::upstream::{Body, Payload};

#[derive(Deserialize)]
struct Page<'a> {
    #[serde(borrow, rename = "cveChanges")]
    items: Vec<Item<'a>>,
}

#[derive(Deserialize)]
struct Item<'a> {
    #[serde(borrow)]
    change: &'a RawValue,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Change {
    cve_change_id: String,
    cve_id: String,
    event_name: Option<String>,
    source_identifier: Option<String>,
    created: Option<String>,
}

/// The changes that are stored or on their way.
#[derive(Default)]
pub struct History(Mutex<Known>);

#[derive(Default)]
struct Known {
    /// From when the lake's ids have been read: `Some(None)` is from the beginning.
    since: Option<Option<Time>>,
    ids: HashSet<u128>,
}

impl History {
    /// Hands in the new changes of a page whose changes were all made at or after `since`.
    pub async fn deliver(
        &self,
        run: &Run<'_>,
        attempt: &Arc<Attempt>,
        payload: Payload,
        since: Option<Time>,
        notes: Vec<Note>,
    ) -> Result<()> {
        let key = |id: &str| short(&sha256(id.as_bytes()));
        let mut known = self.0.lock().await;
        if known.since.is_none_or(|read| since < read) {
            // The API takes milliseconds, so a page can start a little before `since`.
            let from = time_value(since.unwrap_or_default().trunc_subsecs(3));
            let sql = "select change_id from stored.nvd_change where created_at >= $1 or created_at is null";
            let stored = run.session().await?.batches(sql, &[from]).await?;
            known.ids.extend(texts(&stored, 0).map(key));
            known.since = Some(since);
        }
        let Body::Memory(bytes) = &payload.body else { anyhow::bail!("a page of history came as a file") };
        let unreadable = || format!("cannot read the changes from {}", payload.name);
        let mut changes = Vec::new();
        for Item { change: raw } in serde_json::from_slice::<Page>(bytes).with_context(unreadable)?.items {
            let change: Change = serde_json::from_str(raw.get()).with_context(unreadable)?;
            changes.push(NvdChange {
                change_id: change.cve_change_id,
                cve_id: change.cve_id,
                event_name: change.event_name,
                source_identifier: change.source_identifier,
                created_at: change.created.as_deref().and_then(time::parse),
                raw_json: raw.get().into(),
                fetched_at: payload.fetched_at,
            });
        }
        changes.retain(|change| known.ids.insert(key(&change.change_id)));
        run.send(bytes.len(), Delivery { changes, notes, ..Delivery::of(attempt) }).await;
        Ok(())
    }
}

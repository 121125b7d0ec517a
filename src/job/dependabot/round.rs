//! A run of a source that goes target by target, and the rows of `sync_window` that record it.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow};

use super::Target;
use super::fault::{Unreadable, is_fatal};
use crate::time::{self, Time};
use crate::upstream::http::Http;
use crate::upstream::repository::Repository;
use crate::upstream::tables::AttemptRow;

/// One target's part in a sync.
pub struct Walk<'a> {
    pub target: &'a Target,
    /// No request of the walk left before this, so an absence is dated by it.
    pub began_at: Time,
    /// The repositories that it reached, with GitHub's description where a list gave one.
    pub repositories: BTreeMap<i64, Option<Repository>>,
    /// Whether its list of alerts was read to the end. If not, it proves no absence.
    pub is_finished: bool,
    pub errors: Vec<anyhow::Error>,
    pub stored_count: u64,
}

impl<'a> Walk<'a> {
    pub fn new(target: &'a Target) -> Self {
        let (repositories, errors) = Default::default();
        Self { target, began_at: time::now(), repositories, is_finished: false, errors, stored_count: 0 }
    }

    pub fn finish(&mut self, unreadable: Vec<String>) {
        self.is_finished = true;
        self.errors.extend(unreadable.into_iter().map(|error| Unreadable(error).into()));
    }
}

pub struct Round<'a> {
    source: &'static str,
    targets: &'a [Target],
    http: &'a Http,
    began_at: Time,
    is_stopped: bool,
}

impl<'a> Round<'a> {
    pub fn new(source: &'static str, targets: &'a [Target], http: &'a Http) -> Self {
        Self { source, targets, http, began_at: time::now(), is_stopped: false }
    }

    /// Does `work`, unless an earlier error would meet it too. Gives its error.
    pub async fn try_to(
        &mut self,
        what: &str,
        work: impl Future<Output = Result<()>>,
    ) -> Option<anyhow::Error> {
        if self.is_stopped {
            return Some(anyhow!("not tried: {what}"));
        }
        let error = work.await.err();
        self.is_stopped = error.as_ref().is_some_and(is_fatal);
        error
    }

    /// The row of `sync_window` for a target. `is_covered` moves its watermark to `began_at`.
    pub fn attempt(&self, walk: &Walk, is_covered: bool) -> AttemptRow {
        AttemptRow {
            attempt_id: uuid::Uuid::new_v4().simple().to_string(),
            run_started_at: self.began_at,
            source: self.source.into(),
            part: walk.target.to_string(),
            parts: self.targets.iter().map(Target::to_string).collect(),
            kind: "load".into(),
            window_start: None,
            window_end: walk.began_at,
            covered_from: None,
            covered_to: is_covered.then_some(walk.began_at),
            status: if walk.errors.is_empty() { "succeeded" } else { "failed" }.into(),
            error: walk.errors.first().map(|error| format!("{error:#}")),
            replaces: Vec::new(),
            stored_count: walk.stored_count.cast_signed(),
            quota_remaining: self.http.quota(),
            started_at: walk.began_at,
            finished_at: time::now(),
        }
    }
}

pub fn problems(walks: &[Walk]) -> Vec<String> {
    walks
        .iter()
        .flat_map(|walk| walk.errors.iter().map(|error| format!("{}: {error:#}", walk.target)))
        .collect()
}

//! Fetching announced records one by one, for the sources that list their changes.

use std::pin::pin;

use anyhow::Result;
use futures::{StreamExt, stream};

use super::attempt::Ending;
use super::run::Run;

/// After this many failures in a row the service is taken to be down.
const PATIENCE: usize = 32;

/// How the copy that was served compares with the one announced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Served {
    AsAnnounced,
    /// It has changed again since.
    Newer,
    /// It is absent or older. Objects are written one by one, so this passes.
    NotYet,
}

#[derive(Debug, Default)]
pub struct Fetches {
    newer: usize,
    awaited: Vec<String>,
    failure: Option<anyhow::Error>,
}

impl Fetches {
    /// Runs each fetch, which gives the id that it was for. One that fails stops no other.
    pub async fn of<'a>(
        run: &Run<'_>,
        parallelism: usize,
        fetches: Vec<impl Future<Output = (&'a str, Result<Served>)>>,
    ) -> Self {
        run.progress().inc_length(fetches.len() as u64);
        let mut results = pin!(stream::iter(fetches).buffer_unordered(parallelism.max(1)));
        let (mut outcome, mut failures) = (Self::default(), 0);
        while let Some((id, served)) = results.next().await {
            run.progress().inc(1);
            failures = if served.is_ok() { 0 } else { failures + 1 };
            match served {
                Ok(Served::AsAnnounced) => {}
                Ok(Served::Newer) => outcome.newer += 1,
                Ok(Served::NotYet) => outcome.awaited.push(id.into()),
                Err(error) => drop(outcome.failure.get_or_insert(error)),
            }
            if failures == PATIENCE {
                break;
            }
        }
        outcome
    }

    /// Whether the list and the lake now agree, so that the same list need not be read again.
    pub fn is_settled(&self) -> bool {
        self.newer == 0 && self.awaited.is_empty() && self.failure.is_none()
    }

    /// `complete`, unless something announced is still missing.
    pub fn ending(self, complete: Ending) -> Ending {
        match (self.failure, self.awaited.iter().min()) {
            (Some(error), _) => Ending::from(&error),
            (None, Some(id)) => Ending::Lagging(format!(
                "{} announced record(s), such as {id}, are not served yet",
                self.awaited.len()
            )),
            (None, None) => complete,
        }
    }
}

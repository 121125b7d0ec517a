//! Syncing: fetch what has changed upstream, and miss nothing.
//!
//! Sources run side by side and fail alone. Each makes attempts, delivers what it fetches, and says
//! which span of modification time an attempt has covered. A watermark is never written: it is the
//! end of the unbroken cover (`queries/watermark.sql`), so no crash or race can move it too far.

mod attempt;
mod audit;
mod books;
mod catalog;
mod commit;
mod cvelist;
pub mod drift;
mod ghsa;
mod history;
mod job;
mod nvd;
mod osv;
mod outbox;
mod plan;
mod records;
mod run;
mod source;
mod state;
pub mod status;
mod stored;
pub mod summary;
mod windows;

use std::time::Duration;

use anyhow::{Result, anyhow};
use futures::future::join_all;
use indicatif::ProgressBar;
use itertools::Itertools;
use serde::Deserialize;

use self::commit::Committer;
use self::job::Job;
pub use self::source::Source;
use self::state::State;
use self::summary::Summary;
use crate::job::config::Config;
use crate::lake::Lake;
use crate::query::Session;
use crate::time;
use crate::upstream::http::Http;

/// The `[sync]` section of the config.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SyncConfig {
    /// The longest that fetched data waits for a commit, and so the most work that a killed run loses.
    #[serde(deserialize_with = "time::duration")]
    pub commit_interval: Duration,
}

impl Default for SyncConfig {
    fn default() -> Self {
        Self { commit_interval: Duration::from_secs(10) }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Empty for the default sources.
    pub sources: Vec<Source>,
    /// Whether to audit each source after bringing it up to date.
    pub is_full: bool,
}

/// Syncs each source, with a bar from `new_bar`. When `stop` completes, fetching ends and what has
/// been fetched is committed.
pub async fn sync(
    lake: &Lake,
    config: &Config,
    options: &Options,
    new_bar: impl Fn(&str) -> ProgressBar,
    stop: impl Future<Output = ()>,
) -> Result<Vec<Summary>> {
    let job = Job { lake, config, options, http: Http::new(&config.http)?, state: State::read(lake).await? };
    let sources = if options.sources.is_empty() { Source::defaults(config) } else { options.sources.clone() };

    let (outbox, inbox) = outbox::channel();
    let runs: Vec<_> = sources
        .into_iter()
        .unique()
        .map(|source| job.sync(source, outbox.clone(), new_bar(source.name())))
        .collect();
    drop(outbox);
    // On a thread of its own, so that downloads go on while an import computes.
    let (committer, interval) =
        (Committer::new(lake.clone(), job.state.clone()), config.sync.commit_interval);
    let runtime = tokio::runtime::Handle::current();
    let committing = tokio::task::spawn_blocking(move || runtime.block_on(committer.run(inbox, interval)));
    let fetching = async {
        tokio::select! {
            summaries = join_all(runs) => Ok(Some(summaries)),
            () = stop => Ok(None),
        }
    };
    let (summaries, mut tallies) = tokio::try_join!(fetching, async { committing.await? })?;
    let summaries =
        summaries.ok_or_else(|| anyhow!("interrupted; the next sync goes on from what was stored"))?;

    let statuses = status::read(&Session::new(lake, lake.head().await?)?).await?;
    let complete = |mut summary: Summary| {
        if let Some(tally) = tallies.remove(summary.source) {
            let status = statuses.iter().find(|status| status.source == summary.source);
            summary.add(tally, status);
        }
        summary
    };
    Ok(summaries.into_iter().flatten().map(complete).collect())
}

//! Syncing: fetch what has changed upstream, and miss nothing.
//!
//! Sources run side by side and fail alone. Each makes attempts, delivers what it fetches, and says
//! which span of modification time an attempt has covered. A watermark is never written: it is the
//! end of the unbroken cover (`queries/watermark.sql`), so no crash or race can move it too far.

mod attempt;
mod audit;
mod catalog;
mod commit;
mod cvelist;
pub mod drift;
mod ghsa;
mod history;
mod nvd;
mod osv;
mod plan;
mod records;
mod run;
pub mod status;
mod stored;
mod windows;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use futures::future::join_all;
use indicatif::{HumanBytes, ProgressBar};
use itertools::Itertools;
use serde::Deserialize;

use self::attempt::WHOLE;
use self::commit::{Committer, Outbox, Tally};
use self::run::{Run, State};
use self::status::SourceStatus;
use super::dependabot;
use crate::config::Config;
use crate::lake::Lake;
use crate::query::Session;
use crate::text::grouped;
use crate::time;
use crate::upstream::cvelist::CveList;
use crate::upstream::github::GitHub;
use crate::upstream::http::{self, Http};
use crate::upstream::nvd::Nvd;
use crate::upstream::osv::Osv;
use crate::upstream::secret_from_env;

/// The `[sync]` section of the config.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SyncConfig {
    /// The longest that fetched data waits for a commit, and so the most work that a killed run loses.
    #[serde(with = "humantime_serde")]
    pub commit_interval: Duration,
}

impl Default for SyncConfig {
    fn default() -> Self {
        Self { commit_interval: Duration::from_secs(10) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, clap::ValueEnum)]
#[value(rename_all = "lower")]
pub enum Source {
    Nvd,
    #[value(skip)]
    NvdHistory,
    Ghsa,
    Osv,
    CveList,
    Kev,
    Epss,
    Dependabot,
    Sbom,
}

impl Source {
    pub fn name(self) -> &'static str {
        match self {
            Self::Nvd => "nvd",
            Self::NvdHistory => "nvd_history",
            Self::Ghsa => "ghsa",
            Self::Osv => "osv",
            Self::CveList => "cvelist",
            Self::Kev => "kev",
            Self::Epss => "epss",
            Self::Dependabot => "dependabot",
            Self::Sbom => "sbom",
        }
    }

    /// What a bare `sync` follows.
    fn defaults(config: &Config) -> Vec<Self> {
        let cvelist = config.cvelist.is_some().then_some(Self::CveList);
        let own = &config.dependabot;
        let alerts = (own.has_targets() || own.redeliver).then_some(Self::Dependabot);
        let advisories = [Self::Nvd, Self::Ghsa, Self::Osv].into_iter().chain(cvelist);
        advisories
            .chain([Self::Kev, Self::Epss])
            .chain(alerts)
            .chain(own.sbom.then_some(Self::Sbom))
            .collect()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Empty for the default sources.
    pub sources: Vec<Source>,
    /// Whether to audit each source after bringing it up to date.
    pub is_full: bool,
}

/// How one source's sync went.
#[derive(Debug, Default)]
pub struct Summary {
    pub source: &'static str,
    /// The parts of its one line.
    pub facts: Vec<String>,
    /// Any of these makes the run a failure.
    pub problems: Vec<String>,
    pub remarks: Vec<String>,
}

/// What the sources of one sync share.
struct Job<'a> {
    lake: &'a Lake,
    config: &'a Config,
    options: &'a Options,
    http: Http,
    state: Arc<State>,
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
    http::remove_abandoned_downloads();
    let job = Job { lake, config, options, http: Http::new(&config.http)?, state: State::read(lake).await? };
    let sources = if options.sources.is_empty() { Source::defaults(config) } else { options.sources.clone() };

    let (outbox, inbox) = commit::channel();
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

impl Summary {
    fn of_failure(source: Source, error: &anyhow::Error) -> Self {
        Self { source: source.name(), problems: vec![format!("{error:#}")], ..Self::default() }
    }

    fn add_traffic(&mut self, requests: u64, bytes: u64) {
        self.facts.push(format!("{} request(s), {}", grouped(requests), HumanBytes(bytes)));
    }

    fn add(&mut self, tally: Tally, status: Option<&SourceStatus>) {
        let watermark = status.and_then(|status| status.last_successful_window_end);
        if let Some(held) = status.map(|status| status.held_record_count).filter(|held| *held > 0) {
            self.remarks.push(format!("the watermark waits for {held} record(s) in parse_error"));
        }
        let counts =
            tally.counts.each().filter(|(name, count)| *count > 0 || matches!(*name, "new" | "changed"));
        self.facts.insert(0, counts.map(|(name, count)| format!("{} {name}", grouped(count))).join(", "));
        self.facts
            .push(watermark.map_or("no watermark yet".into(), |at| format!("current to {}", time::show(at))));
        self.problems = tally.problems.into_iter().chain(self.problems.drain(..)).unique().collect();
        self.remarks.extend(tally.waits.into_iter().map(|wait| format!("{wait}; the next sync asks again")));
        if !tally.unfamiliar_fields.is_empty() {
            let fields = tally.unfamiliar_fields.iter().take(10).join(", ");
            self.remarks.push(format!("new or retyped fields (see schema_drift): {fields}"));
        }
    }
}

impl Job<'_> {
    async fn sync(&self, source: Source, outbox: Outbox, progress: ProgressBar) -> Vec<Summary> {
        if !matches!(source, Source::Dependabot | Source::Sbom) {
            return self.sync_feed(source, outbox, progress).await;
        }
        // These commit by themselves, and the committer must not wait for them.
        drop(outbox);
        let (Self { lake, config, options, .. }, http) = (self, self.http.counted_apart());
        let outcome = match source {
            Source::Sbom => dependabot::sbom::sync(lake, config, &http, &progress).await,
            _ => dependabot::sync(lake, config, options, &http, &progress).await,
        };
        let mut summary = outcome.unwrap_or_else(|error| Summary::of_failure(source, &error));
        summary.add_traffic(http.requests(), http.bytes_received());
        progress.finish_with_message("fetched");
        vec![summary]
    }

    async fn sync_feed(&self, source: Source, outbox: Outbox, progress: ProgressBar) -> Vec<Summary> {
        let (config, http) = (self.config, self.http.counted_apart());
        let mut track = Track { job: self, outbox, progress, http: http.clone(), summaries: Vec::new() };
        let whole = || vec![WHOLE.to_owned()];
        let set_up: Result<()> = async {
            match source {
                Source::Nvd | Source::NvdHistory => {
                    let client = Nvd::new(&http, &config.nvd, secret_from_env("NVD_API_KEY").as_deref())?;
                    track.follow(source, whole(), None, async |run| nvd::sync_cves(run, &client, &config.nvd).await).await;
                    // After the CVEs, since the two share one rate limit.
                    if config.nvd.history {
                        let history = async |run: &Run| nvd::sync_history(run, &client, &config.nvd).await;
                        track.follow(Source::NvdHistory, whole(), None, history).await;
                    }
                }
                Source::Ghsa => {
                    let github = GitHub::from_env(&http, &config.github)?;
                    if github.is_anonymous() && self.options.sources.is_empty() {
                        let why = "skipped, as GITHUB_TOKEN is not set and GitHub allows only 60 requests an hour without it";
                        track.summaries.push(Summary { source: source.name(), facts: vec![why.into()], ..Summary::default() });
                        return Ok(());
                    }
                    let parts = config.ghsa.types.iter().map(|kind| kind.name().to_owned()).collect();
                    let metered = Some(github.http().clone());
                    track.follow(source, parts, metered, async |run| ghsa::sync(run, &github, &config.ghsa).await).await;
                }
                Source::Osv => {
                    let client = Osv::new(&http, &config.osv);
                    let sync = async |run: &Run| osv::sync(run, &client, &config.osv).await;
                    track.follow(source, osv::parts(&config.osv), None, sync).await;
                }
                Source::CveList => {
                    let own = config.cvelist.clone().unwrap_or_default();
                    let client = CveList::new(&http, GitHub::from_env(&http, &config.github)?, &own);
                    track.follow(source, whole(), None, async |run| cvelist::sync(run, &client, &own).await).await;
                }
                Source::Kev | Source::Epss => {
                    let url = if source == Source::Kev { &config.kev.url } else { &config.epss.url };
                    track.follow(source, whole(), None, async |run| catalog::sync(run, &http, url).await).await;
                }
                Source::Dependabot | Source::Sbom => {}
            }
            Ok(())
        }
        .await;
        if let Err(error) = set_up {
            track.summaries.push(Summary::of_failure(source, &error));
        }
        track.progress.finish_with_message("fetched");
        track.summaries
    }
}

/// One of the lines of work that run side by side.
struct Track<'a> {
    job: &'a Job<'a>,
    outbox: Outbox,
    progress: ProgressBar,
    http: Http,
    summaries: Vec<Summary>,
}

impl Track<'_> {
    /// Brings a source up to date with `sync`, and under `--full` then audits it with the same.
    async fn follow(
        &mut self,
        source: Source,
        parts: Vec<String>,
        metered: Option<Http>,
        sync: impl AsyncFn(&Run) -> Result<()>,
    ) {
        let (Job { lake, state, options, .. }, name) = (self.job, source.name());
        let (requests, bytes) = (self.http.requests(), self.http.bytes_received());
        let new_run = |state| {
            Run::new(name, parts.clone(), lake, &self.outbox, state, &self.progress).metering(metered.clone())
        };
        let mut summary = Summary { source: name, ..Summary::default() };
        let result: Result<()> = async {
            if !options.is_full {
                return sync(&new_run(state.clone())).await;
            }
            // What an ordinary run finds was not missed, so that comes first.
            let has_records = crate::advisory::Source::named(name).is_some();
            let was_synced = has_records && state.has_synced(name);
            if was_synced {
                let run = new_run(state.clone());
                sync(&run).await?;
                run.flush().await;
            }
            let run = new_run(State::read(lake).await?).auditing();
            sync(&run).await?;
            if has_records {
                summary.facts.push(audit::conclude(&run, was_synced).await?);
            }
            Ok(())
        }
        .await;
        summary.problems.extend(result.err().map(|error| format!("{error:#}")));
        summary.add_traffic(self.http.requests() - requests, self.http.bytes_received() - bytes);
        self.summaries.push(summary);
    }
}

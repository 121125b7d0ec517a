//! Sets each source to work with its client, and under `--full` has it audited afterwards.

use std::sync::Arc;

use anyhow::Result;
use indicatif::ProgressBar;

use super::attempt::WHOLE;
use super::outbox::Outbox;
use super::run::{Run, Track};
use super::state::State;
use super::summary::Summary;
use super::{Options, Source, audit, catalog, cvelist, ghsa, nvd, osv};
use crate::job::config::Config;
use crate::job::dependabot;
use crate::lake::Lake;
use crate::upstream::cvelist::CveList;
use crate::upstream::github::GitHub;
use crate::upstream::http::Http;
use crate::upstream::nvd::Nvd;
use crate::upstream::osv::Osv;
use crate::upstream::secret_from_env;

const NO_TOKEN: &str =
    "skipped, as GITHUB_TOKEN is not set and GitHub allows only 60 requests an hour without it";

/// What the sources of one sync share.
pub struct Job<'a> {
    pub lake: &'a Lake,
    pub config: &'a Config,
    pub options: &'a Options,
    pub http: Http,
    pub state: Arc<State>,
}

impl Job<'_> {
    pub async fn sync(&self, source: Source, outbox: Outbox, progress: ProgressBar) -> Vec<Summary> {
        let track = Track { lake: self.lake, outbox, progress: &progress, http: self.http.counted_apart() };
        let summaries = self.work(source, track).await;
        progress.finish_with_message("fetched");
        summaries.unwrap_or_else(|error| vec![Summary::of_failure(source, &error)])
    }

    /// Fails only if the source cannot be set up.
    async fn work(&self, source: Source, track: Track<'_>) -> Result<Vec<Summary>> {
        let (config, http, whole) = (self.config, &track.http, [WHOLE.to_owned()]);
        let summary = match source {
            Source::Nvd | Source::NvdHistory => {
                let client = Nvd::new(http, &config.nvd, secret_from_env("NVD_API_KEY").as_deref())?;
                let cves = async |run: &Run| nvd::sync_cves(run, &client, &config.nvd).await;
                let mut summaries = vec![self.follow(&track, source, &whole, cves).await];
                // After the CVEs, since the two share one rate limit.
                if config.nvd.history {
                    let history = async |run: &Run| nvd::sync_history(run, &client, &config.nvd).await;
                    summaries.push(self.follow(&track, Source::NvdHistory, &whole, history).await);
                }
                return Ok(summaries);
            }
            Source::Ghsa => {
                let github = GitHub::from_env(http, &config.github)?;
                if github.is_anonymous() && self.options.sources.is_empty() {
                    let facts = vec![NO_TOKEN.into()];
                    return Ok(vec![Summary { source: source.name(), facts, ..Summary::default() }]);
                }
                let parts: Vec<_> = config.ghsa.types.iter().map(|kind| kind.name().to_owned()).collect();
                let sync = async |run: &Run| ghsa::sync(run, &github, &config.ghsa).await;
                self.follow(&track, source, &parts, sync).await
            }
            Source::Osv => {
                let client = Osv::new(http, &config.osv);
                let sync = async |run: &Run| osv::sync(run, &client, &config.osv).await;
                self.follow(&track, source, &osv::parts(&config.osv), sync).await
            }
            Source::CveList => {
                let own = config.cvelist.clone().unwrap_or_default();
                let client = CveList::new(http, GitHub::from_env(http, &config.github)?, &own);
                self.follow(&track, source, &whole, async |run| cvelist::sync(run, &client, &own).await).await
            }
            Source::Kev | Source::Epss => {
                let url = if source == Source::Kev { &config.kev.url } else { &config.epss.url };
                self.follow(&track, source, &whole, async |run| catalog::sync(run, http, url).await).await
            }
            Source::Dependabot | Source::Sbom => {
                // These commit by themselves, and the committer must not wait for them.
                let Track { lake, outbox, progress, http } = track;
                drop(outbox);
                let mut summary = match source {
                    Source::Sbom => dependabot::sbom::sync(lake, config, &http, progress).await?,
                    _ => dependabot::sync(lake, config, self.options.is_full, &http, progress).await?,
                };
                summary.add_traffic(http.requests(), http.bytes_received());
                summary
            }
        };
        Ok(vec![summary])
    }

    /// Brings a source up to date with `sync`, and under `--full` then audits it with the same.
    async fn follow(
        &self,
        track: &Track<'_>,
        source: Source,
        parts: &[String],
        sync: impl AsyncFn(&Run) -> Result<()>,
    ) -> Summary {
        let (name, http) = (source.name(), &track.http);
        let (requests, bytes) = (http.requests(), http.bytes_received());
        let new_run = |state, is_audit| Run::new(name, parts.to_vec(), track, state, is_audit);
        let mut summary = Summary { source: name, ..Summary::default() };
        let result: Result<()> = async {
            let run = new_run(self.state.clone(), false);
            if !self.options.is_full {
                return sync(&run).await;
            }
            // What an ordinary run finds was not missed, so that comes first.
            let has_records = crate::advisory::Source::named(name).is_some();
            let was_synced = has_records && self.state.has_synced(name);
            if was_synced {
                sync(&run).await?;
                run.flush().await;
            }
            let run = new_run(State::read(self.lake).await?, true);
            sync(&run).await?;
            if has_records {
                summary.facts.push(audit::conclude(&run, was_synced).await?);
            }
            Ok(())
        }
        .await;
        summary.problems.extend(result.err().map(|error| format!("{error:#}")));
        summary.add_traffic(http.requests() - requests, http.bytes_received() - bytes);
        summary
    }
}

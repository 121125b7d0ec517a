//! Dependabot alerts over REST: walking their lists, asking after those that vanish, and changing one.
//!
//! An observation is dated by when its request left, so whatever a webhook says during a walk is
//! newer than the walk. Only news is stored. A walk that breaks proves no absence.

pub mod change;
mod known;
mod ledger;
mod list;
mod probe;
mod redeliver;
mod review;
pub mod sbom;
mod target;
mod walk;

use std::collections::BTreeSet;

use anyhow::{Result, anyhow, ensure};
use indicatif::ProgressBar;
use itertools::Itertools;
use reqwest::StatusCode;

use self::known::AlertKey;
use self::ledger::Ledger;
pub use self::target::DependabotConfig;
use self::target::Target;
use self::walk::Walk;
use super::fold_alerts::fold_alerts;
use super::sync::{Options, Summary};
use crate::alert::{Kind, OtherHost};
use crate::config::Config;
use crate::lake::{self, Lake};
use crate::text::grouped;
use crate::time::{self, Time};
use crate::upstream::HttpError;
use crate::upstream::github::GitHub;
use crate::upstream::http::Http;
use crate::upstream::tables::AttemptRow;

const SOURCE: &str = "dependabot";

/// An alert that is kept as evidence, but does not parse.
#[derive(Debug, thiserror::Error)]
#[error("set aside (see parse_error): {0}")]
struct Unreadable(String);

fn login(http: &Http, config: &Config) -> Result<GitHub> {
    let github = GitHub::from_env(http, &config.github)?;
    ensure!(!github.is_anonymous(), "set GITHUB_TOKEN, or give [github] an app_id and a key");
    Ok(github)
}

/// Whether the next repository would fail in the same way.
fn is_fatal(error: &anyhow::Error) -> bool {
    match error.downcast_ref() {
        Some(HttpError::RateLimited { .. } | HttpError::Local { .. }) => true,
        Some(other) => other.status() == Some(StatusCode::UNAUTHORIZED),
        None => error.is::<lake::Error>() || error.is::<OtherHost>(),
    }
}

/// GitHub's answer without the address, which changes with a rename.
fn reason(error: &HttpError) -> String {
    match error {
        HttpError::Refused { status, message, .. } => format!("{}: {message}", status.as_u16()),
        other => other.to_string(),
    }
}

/// One run of a source that goes target by target.
struct Round<'a> {
    source: &'static str,
    targets: &'a [Target],
    began_at: Time,
}

impl Round<'_> {
    /// The row of `sync_window` for a target. `is_covered` moves its watermark to `began_at`.
    fn attempt(&self, walk: &Walk, is_covered: bool, github: &GitHub) -> AttemptRow {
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
            quota_remaining: github.http().quota().map(|quota| quota.remaining),
            started_at: walk.began_at,
            finished_at: time::now(),
        }
    }
}

fn problems(walks: &[Walk]) -> Vec<String> {
    walks
        .iter()
        .flat_map(|walk| walk.errors.iter().map(|error| format!("{}: {error:#}", walk.target)))
        .collect()
}

struct Job<'a> {
    lake: &'a Lake,
    config: &'a Config,
    options: &'a Options,
    targets: &'a [Target],
    github: GitHub,
    progress: &'a ProgressBar,
    ledger: Ledger,
    /// The alerts that this run's lists have shown.
    present: BTreeSet<AlertKey>,
    /// The repositories whose own list this run has read.
    readable: BTreeSet<i64>,
    remarks: Vec<String>,
}

/// `sync dependabot`. A target that fails is a problem in the summary, and the others go on.
pub async fn sync(
    lake: &Lake,
    config: &Config,
    options: &Options,
    http: &Http,
    progress: &ProgressBar,
) -> Result<Summary> {
    let (targets, github) = (&config.dependabot.targets()?, login(http, config)?);
    let (ledger, (present, readable, remarks)) = (Ledger::open(lake, None).await?, Default::default());
    let mut job =
        Job { lake, config, options, targets, github, progress, ledger, present, readable, remarks };
    let mut summary = Summary { source: SOURCE, ..Summary::default() };
    // First, so that the walks that follow repair whatever cannot be sent again.
    if config.dependabot.redeliver {
        job.redeliver(&mut summary).await;
    }
    let walks = job.walk_all().await;
    job.ledger.commit().await?;
    if job.ledger.news_count() > 0 {
        fold_alerts(lake).await?;
    }
    summary.problems.extend(problems(&walks));
    summary.facts.splice(0..0, job.facts());
    summary.remarks = job.remarks;
    Ok(summary)
}

impl<'a> Job<'a> {
    async fn commit_if_due(&mut self) -> Result<()> {
        self.ledger.commit_if_due(self.config.sync.commit_interval).await
    }

    async fn walk_all(&mut self) -> Vec<Walk<'a>> {
        let round = Round { source: SOURCE, targets: self.targets, began_at: time::now() };
        let (mut walks, mut is_stopped) = (Vec::new(), false);
        for target in self.targets {
            self.progress.set_message(target.to_string());
            let (mut walk, before) = (Walk::new(target), self.ledger.news_count());
            let outcome = match (is_stopped, target.is_organization()) {
                (true, _) => Err(anyhow!("not tried")),
                (false, true) => self.walk_organization(&mut walk).await,
                (false, false) => self.walk_repository(&mut walk, &walks).await,
            };
            is_stopped |= outcome.as_ref().is_err_and(is_fatal);
            walk.errors.extend(outcome.err());
            walk.stored_count = self.ledger.news_count().saturating_sub(before);
            walks.push(walk);
        }
        self.progress.set_message("absent alerts");
        let mut reached = walks.iter().flat_map(|walk| walk.repositories.keys().copied()).collect();
        for walk in &mut walks {
            let (before, mut is_covered) = (self.ledger.news_count(), false);
            if walk.is_finished {
                let outcome = match is_stopped {
                    true => Err(anyhow!("its absent alerts were not asked for")),
                    false => self.review(walk, &mut reached).await,
                };
                is_stopped |= outcome.is_err();
                is_covered = outcome.is_ok() && !walk.errors.iter().any(anyhow::Error::is::<Unreadable>);
                walk.errors.extend(outcome.err());
            }
            walk.stored_count += self.ledger.news_count().saturating_sub(before);
            self.ledger.add_attempt(round.attempt(walk, is_covered, &self.github));
        }
        walks
    }

    fn facts(&mut self) -> [String; 2] {
        let followed = self.ledger.known.repositories.values();
        let followed =
            followed.filter(|one| self.targets.iter().any(|target| target.is(&one.target))).collect_vec();
        let unreadable =
            followed.iter().filter(|one| one.unreadable_reason.is_some() && !one.is_archived).count();
        if unreadable > 0 {
            self.remarks.push(format!(
                "the alerts of {unreadable} repo(s) cannot be read; the table `repository` says why"
            ));
        }
        let stored = |kinds: &[Kind]| {
            grouped(kinds.iter().filter_map(|kind| self.ledger.stored.get(kind.name())).sum())
        };
        [
            format!(
                "{} new or changed, {} missing, {} withdrawn",
                stored(&[Kind::Api200]),
                stored(&[Kind::Api404, Kind::ListAbsent]),
                stored(&[Kind::Api410])
            ),
            format!(
                "{} alert(s) listed in {} repo(s)",
                grouped(self.present.len() as u64),
                grouped(followed.len() as u64)
            ),
        ]
    }
}

//! Dependabot alerts over REST: walking their lists, asking after those that vanish, and changing one.
//!
//! An observation is dated by when its request left, so whatever a webhook says during a walk is
//! newer than the walk. Only news is stored. A walk that breaks proves no absence.

pub mod change;
mod fault;
mod known;
mod ledger;
mod list;
mod probe;
mod redeliver;
mod review;
mod round;
pub mod sbom;
mod target;
mod walk;

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use indicatif::ProgressBar;
use itertools::Itertools;

use self::fault::Unreadable;
use self::ledger::Ledger;
use self::round::{Round, Walk, problems};
pub use self::target::DependabotConfig;
use self::target::Target;
use super::fold_alerts::fold_alerts;
use super::sync::summary::Summary;
use crate::alert::AlertKey;
use crate::alert::Kind;
use crate::job::config::Config;
use crate::lake::Lake;
use crate::text::grouped;
use crate::upstream::github::GitHub;
use crate::upstream::http::Http;

const SOURCE: &str = "dependabot";

fn login(http: &Http, config: &Config) -> Result<GitHub> {
    let github = GitHub::from_env(http, &config.github)?;
    ensure!(!github.is_anonymous(), "set GITHUB_TOKEN, or give [github] an app_id and a key");
    Ok(github)
}

struct Job<'a> {
    lake: &'a Lake,
    config: &'a Config,
    /// Whether to trust no ETag and no earlier check.
    is_full: bool,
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
    is_full: bool,
    http: &Http,
    progress: &ProgressBar,
) -> Result<Summary> {
    let (targets, github) = (&config.dependabot.targets()?, login(http, config)?);
    let (ledger, (present, readable, remarks)) = (Ledger::open(lake, None).await?, Default::default());
    let mut job =
        Job { lake, config, is_full, targets, github, progress, ledger, present, readable, remarks };
    let mut summary = Summary { source: SOURCE, ..Summary::default() };
    // First, so that the walks that follow repair whatever cannot be sent again.
    if config.dependabot.redeliver {
        job.redeliver(&mut summary).await;
    }
    let walks = job.walk_all(Round::new(SOURCE, targets, http)).await;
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

    async fn walk_all(&mut self, mut round: Round<'_>) -> Vec<Walk<'a>> {
        let mut walks = Vec::new();
        for target in self.targets {
            self.progress.set_message(target.to_string());
            let (mut walk, before) = (Walk::new(target), self.ledger.news_count());
            let error = match target.is_organization() {
                true => round.try_to("its alerts", self.walk_organization(&mut walk)).await,
                false => round.try_to("its alerts", self.walk_repository(&mut walk, &walks)).await,
            };
            walk.errors.extend(error);
            walk.stored_count = self.ledger.news_count().saturating_sub(before);
            walks.push(walk);
        }
        self.progress.set_message("absent alerts");
        let mut reached = walks.iter().flat_map(|walk| walk.repositories.keys().copied()).collect();
        for walk in &mut walks {
            let (before, mut is_covered) = (self.ledger.news_count(), false);
            if walk.is_finished {
                let error = round.try_to("its absent alerts", self.review(walk, &mut reached)).await;
                is_covered = error.is_none() && !walk.errors.iter().any(anyhow::Error::is::<Unreadable>);
                walk.errors.extend(error);
            }
            walk.stored_count += self.ledger.news_count().saturating_sub(before);
            self.ledger.add_attempt(round.attempt(walk, is_covered));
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

//! `sync sbom`: each repository's dependency graph as a tracked project, tied to the repository's id.
//!
//! A project that someone added by hand is never replaced.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use futures::{StreamExt, stream};
use indicatif::ProgressBar;
use serde::Deserialize;

use super::fault::is_fatal;
use super::login;
use super::round::{Round, Walk, problems};
use crate::alert::Hosts;
use crate::digest;
use crate::inventory::document::File;
use crate::inventory::sbom::Sbom;
use crate::inventory::tables::TRACKED;
use crate::job::config::Config;
use crate::job::inventory::{Edit, NewSbom};
use crate::job::sync::summary::Summary;
use crate::lake::{Lake, Transaction};
use crate::query::Session;
use crate::text::grouped;
use crate::upstream::github::GitHub;
use crate::upstream::http::Http;
use crate::upstream::repository::{self, Repository};
use crate::upstream::tables::ATTEMPT;

const SOURCE: &str = "sbom";
/// The start of the `file_name` of every SBOM that is fetched here.
const ORIGIN: &str = "github-dependency-graph:";
/// GitHub takes seconds to write a report, so this many are awaited together.
const REPORTS_AT_ONCE: usize = 8;
/// This many SBOMs are in memory, and in one commit.
const SBOMS_AT_ONCE: usize = 100;

#[derive(Deserialize)]
struct Project {
    project: String,
    status: String,
    repository_id: Option<i64>,
    file_name: Option<String>,
}

struct Job<'a> {
    lake: &'a Lake,
    config: &'a Config,
    progress: &'a ProgressBar,
    /// The repositories that this run has come to.
    reached: BTreeSet<i64>,
    unchanged: u64,
    without_graph: Vec<String>,
}

pub async fn sync(lake: &Lake, config: &Config, http: &Http, progress: &ProgressBar) -> Result<Summary> {
    let (targets, github) = (config.dependabot.targets()?, login(http, config)?);
    let mut round = Round::new(SOURCE, &targets, http);
    let (reached, unchanged, without_graph) = Default::default();
    let mut job = Job { lake, config, progress, reached, unchanged, without_graph };
    let mut walks = Vec::new();
    for target in &targets {
        let mut walk = Walk::new(target);
        let error = round.try_to("its SBOMs", job.follow(&github.scoped(target.scope()), &mut walk)).await;
        walk.errors.extend(error);
        walks.push(walk);
    }
    let attempts = || walks.iter().map(|walk| round.attempt(walk, walk.errors.is_empty()));
    lake.transact("sync", async |transaction| transaction.put(&ATTEMPT, attempts())).await?;
    let stored = walks.iter().map(|walk| walk.stored_count).sum();
    let remark = job.without_graph.first().map(|first| {
        format!(
            "no dependency graph that the token can read in {} repo(s), such as {first}",
            job.without_graph.len()
        )
    });
    Ok(Summary {
        source: SOURCE,
        facts: vec![format!("{} new or changed, {} unchanged", grouped(stored), grouped(job.unchanged))],
        problems: problems(&walks),
        remarks: remark.into_iter().collect(),
    })
}

impl Job<'_> {
    async fn follow(&mut self, github: &GitHub, walk: &mut Walk<'_>) -> Result<()> {
        let mut repositories = match walk.target.is_organization() {
            true => repository::of_organization(github, walk.target.name()).await?,
            false => vec![repository::named(github, walk.target.name()).await?],
        };
        repositories.retain(|repository| !repository.is_archived() && self.reached.insert(repository.id));
        self.progress.inc_length(repositories.len() as u64);
        let pause = self.config.http.retry_delay;
        for repositories in repositories.chunks(SBOMS_AT_ONCE) {
            let fetch = async |repository| (repository, fetch(github, repository, pause).await);
            let mut replies = stream::iter(repositories).map(fetch).buffered(REPORTS_AT_ONCE);
            let (mut fetched, mut outcome) = (Vec::new(), Ok(()));
            while let Some((repository, reply)) = replies.next().await {
                self.progress.inc(1);
                match reply.with_context(|| repository.full_name.clone()) {
                    Ok(Some(sbom)) => fetched.push(sbom),
                    Ok(None) => self.without_graph.push(repository.full_name.clone()),
                    Err(error) if is_fatal(&error) => {
                        outcome = Err(error);
                        break;
                    }
                    Err(error) => walk.errors.push(error),
                }
            }
            let count = fetched.len() as u64;
            let stored = self.store(fetched, repositories).await?;
            (walk.stored_count, self.unchanged) =
                (walk.stored_count + stored, self.unchanged + count - stored);
            outcome?;
        }
        Ok(())
    }

    /// Commits those that are news, and says how many they were.
    async fn store(&self, sboms: Vec<NewSbom>, repositories: &[Repository]) -> Result<u64> {
        let mut edit = Edit { sboms, ..Edit::default() };
        let mut hosts = Hosts::default();
        repositories.iter().filter_map(Repository::host).for_each(|host| hosts.insert(host));
        let store = async |transaction: &mut Transaction| {
            hosts.claim(transaction)?;
            let sql = "select project.project, status, project.repository_id, file_name
                       from stored.project inner join stored.sbom_file on project.sbom_id = sbom_file.sbom_id";
            let projects: Vec<Project> = Session::new(self.lake, transaction.base())?.rows(sql, &[]).await?;
            let tracked = projects.iter().filter(|project| project.status == TRACKED);
            let taken: BTreeSet<_> = tracked.clone().map(|project| project.project.as_str()).collect();
            let fetched = tracked
                .filter(|project| project.file_name.as_ref().is_some_and(|name| name.starts_with(ORIGIN)));
            let own: BTreeMap<_, _> = fetched.map(|project| (project.repository_id, project)).collect();
            edit.sboms.retain_mut(|new| {
                let (old, name) =
                    (own.get(&new.repository_id), new.repository_name.clone().unwrap_or_default());
                new.project = match old {
                    // Findings belong to a project's name, so that outlasts a rename.
                    Some(old) => old.project.clone(),
                    None if taken.contains(name.as_str()) => {
                        format!("{name}@{}", new.repository_id.unwrap_or_default())
                    }
                    None => name,
                };
                old.is_none_or(|old| old.file_name.as_ref() != Some(&new.file.name))
            });
            edit.apply(transaction).await
        };
        self.lake.transact("inventory", store).await?;
        Ok(edit.sboms.len() as u64)
    }
}

/// Every report has a new date and namespace, so the file is named for the packages that it lists:
/// one with the same name is unchanged.
async fn fetch(
    github: &GitHub,
    repository: &Repository,
    pause: std::time::Duration,
) -> Result<Option<NewSbom>> {
    let Some(bytes) = repository::sbom(github, repository, pause).await? else { return Ok(None) };
    let mut file = File { name: "its SBOM".into(), bytes: bytes.into() };
    let sbom = file.parse(Sbom::parse)?;
    let packages = digest::unordered(sbom.components.iter().map(|component| {
        let [purl, version] =
            [&component.purl, &component.version].map(|text| text.as_deref().unwrap_or_default());
        digest::fingerprint([purl, &component.name, version])
    }));
    let name = &repository.full_name;
    file.name = format!("{ORIGIN}{name}#{packages:016x}");
    let (repository_id, repository_name) = (Some(repository.id), Some(name.clone()));
    Ok(Some(NewSbom { project: name.clone(), repository_id, repository_name, file, sbom }))
}

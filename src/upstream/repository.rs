//! GitHub's repositories: who they are, what they are called now, and their SBOMs.

use std::time::Duration;

use bytes::Bytes;
use reqwest::StatusCode;
use serde::Deserialize;
use serde_json::value::RawValue;
use url::Url;

use super::github::GitHub;
use super::{HttpError, Request};

/// The pauses between asking for a report, in units of `retry_delay`: about five minutes in all.
const REPORT_PAUSES: [u32; 10] = [1, 2, 4, 8, 15, 30, 60, 60, 60, 60];

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Repository {
    pub id: i64,
    pub full_name: String,
    pub private: Option<bool>,
    pub archived: Option<bool>,
    pub html_url: Option<Url>,
}

impl Repository {
    pub fn is_archived(&self) -> bool {
        self.archived == Some(true)
    }

    pub fn host(&self) -> Option<&str> {
        self.html_url.as_ref()?.host_str()
    }

    /// The API path of something under the repository.
    pub fn path(&self, rest: &str) -> String {
        format!("repos/{}/{rest}", self.full_name)
    }
}

/// Every repository of an organisation that the token can see.
pub async fn of_organization(github: &GitHub, name: &str) -> Result<Vec<Repository>, HttpError> {
    github.all(github.oldest_first(&format!("orgs/{name}/repos"))).await
}

/// The repository that answers to `name` now. An old name leads to it until another takes that name.
pub async fn named(github: &GitHub, name: &str) -> Result<Repository, HttpError> {
    github.send(github.get(&format!("repos/{name}"))).await?.json()
}

/// The repository with this id, wherever it has gone. `None` if it is deleted or hidden from the token.
pub async fn locate(
    github: &GitHub,
    id: i64,
    last_name: Option<&str>,
) -> Result<Option<Repository>, HttpError> {
    let by_name = last_name.map(|name| format!("repos/{name}"));
    for path in by_name.into_iter().chain([format!("repositories/{id}")]) {
        let reply = github.send(github.get(&path)).await?;
        if reply.status != StatusCode::NOT_FOUND
            && let repository = reply.json::<Repository>()?
            && repository.id == id
        {
            return Ok(Some(repository));
        }
    }
    Ok(None)
}

/// The dependency graph as SPDX JSON, or `None` if the repository has none.
pub async fn sbom(
    github: &GitHub,
    repository: &Repository,
    pause: Duration,
) -> Result<Option<Bytes>, HttpError> {
    #[derive(Deserialize)]
    struct Ordered {
        sbom_url: Url,
    }
    let order = github.send(github.get(&repository.path("dependency-graph/sbom/generate-report"))).await?;
    if order.status == StatusCode::NOT_FOUND {
        return exported_sbom(github, repository).await;
    }
    let report = Request::get(order.json::<Ordered>()?.sbom_url);
    for factor in REPORT_PAUSES {
        tokio::time::sleep(pause * factor).await;
        let reply = github.send(report.clone()).await?.accepted()?;
        if reply.status != StatusCode::ACCEPTED {
            return Ok(Some(reply.body));
        }
    }
    Err(order.unusable("the report was not ready in time; the next sync asks for another"))
}

/// Enterprise Server has no reports, and exports at once.
async fn exported_sbom(github: &GitHub, repository: &Repository) -> Result<Option<Bytes>, HttpError> {
    #[derive(Deserialize)]
    struct Export {
        sbom: Box<RawValue>,
    }
    let reply = github.send(github.get(&repository.path("dependency-graph/sbom"))).await?;
    if matches!(reply.status, StatusCode::NOT_FOUND | StatusCode::GONE) {
        return Ok(None);
    }
    Ok(Some(Bytes::copy_from_slice(reply.json::<Export>()?.sbom.get().as_bytes())))
}

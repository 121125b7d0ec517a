//! GitHub Issues. A ticket's marker is the first line of its body.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::config::IssuesConfig;
use super::text::{Subject, Text, code_span};
use super::tracker::{Address, Failure, LABEL, Outcome, Remote, Tracker, answered};
use crate::alert::AlertKey;
use crate::time::{self, Time};
use crate::upstream::github::{GitHub, Scope};
use crate::upstream::{Reply, Request};

/// GitHub allows 500 new issues and comments an hour.
const HOURLY_CREATIONS: usize = 490;

pub struct Issues {
    github: GitHub,
    labels: Vec<String>,
    /// `None` for a repository that this token cannot see.
    repositories: Mutex<HashMap<String, Option<Repository>>>,
    /// When the latest issues and comments were sent. `None` without pacing.
    creations: Option<Mutex<VecDeque<Instant>>>,
}

#[derive(Clone, Copy, Deserialize)]
struct Repository {
    id: Option<i64>,
    private: bool,
}

#[derive(Deserialize)]
struct Issue {
    number: i64,
    state: String,
    state_reason: Option<String>,
    repository_url: Option<String>,
    body: Option<String>,
    #[serde(default)]
    labels: Vec<Label>,
    pull_request: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Label {
    name: String,
}

#[derive(Deserialize)]
struct Comment {
    body: Option<String>,
}

fn marker_in(body: Option<&str>) -> Option<&str> {
    body?.lines().next()?.trim().strip_prefix("<!-- ")?.strip_suffix(" -->")
}

pub fn address(repository: &str, number: i64) -> Address {
    Address {
        place: repository.into(),
        remote_id: number.to_string(),
        ticket_id: format!("{repository}#{number}"),
    }
}

fn path(ticket: &Address, rest: &str) -> String {
    format!("repos/{}/issues/{}/{rest}", ticket.place, ticket.remote_id)
}

impl Issue {
    /// A transferred issue answers from another repository than the one that was asked.
    fn into_remote(self, asked: &str) -> Remote {
        let own = self.repository_url.as_deref().and_then(|url| url.rsplit_once("/repos/"));
        let is_closed = self.state == "closed";
        Remote {
            address: address(&own.map_or(asked, |(_, name)| name).to_lowercase(), self.number),
            marker: marker_in(self.body.as_deref()).and_then(|marker| AlertKey::of_marker(marker, ':')),
            is_closed,
            resolution: self.state_reason.filter(|_| is_closed),
            labels: self.labels.into_iter().map(|label| label.name).collect(),
        }
    }
}

impl Issues {
    pub fn new(github: GitHub, config: &IssuesConfig, is_paced: bool) -> Result<Self> {
        ensure!(!github.is_anonymous(), "set GITHUB_TOKEN to a token that may write issues");
        let labels = [LABEL.to_owned()].into_iter().chain(config.labels.clone()).collect();
        Ok(Self { github, labels, repositories: Mutex::default(), creations: is_paced.then(Mutex::default) })
    }

    fn client(&self, repository: &str) -> GitHub {
        self.github.scoped(Scope::Repository(repository.into()))
    }

    fn request(&self, method: Method, ticket: &Address, rest: &str) -> Request {
        Request::new(method, self.github.url(&path(ticket, rest)))
    }

    async fn issues(&self, place: &str, label: Option<&str>, since: Option<Time>) -> Outcome<Vec<Remote>> {
        let filters = [("labels", label.map(String::from)), ("since", since.map(time::show))];
        let mut request = self.github.oldest_first(&format!("repos/{place}/issues")).query("state", "all");
        for (name, value) in filters.into_iter().filter_map(|(name, value)| Some((name, value?))) {
            request = request.query(name, value);
        }
        let issues = self.client(place).all::<Issue>(request).await?.into_iter();
        Ok(issues
            .filter(|issue| issue.pull_request.is_none())
            .map(|issue| issue.into_remote(place))
            .collect())
    }

    async fn repository(&self, name: &str) -> Outcome<Option<Repository>> {
        let mut known = self.repositories.lock().await;
        if !known.contains_key(name) {
            let reply = self.client(name).send(self.github.get(&format!("repos/{name}"))).await?;
            known.insert(
                name.into(),
                (reply.status != StatusCode::NOT_FOUND).then(|| reply.json()).transpose()?,
            );
        }
        Ok(known[name])
    }

    async fn post_once(&self, place: &str, request: Request, body: &Value) -> Outcome<Reply> {
        if let Some(creations) = &self.creations {
            creations.lock().await.push_back(Instant::now());
        }
        Ok(answered(self.client(place).send_once(request.json(body)).await?)?.accepted()?)
    }
}

#[async_trait]
impl Tracker for Issues {
    async fn list(&self, place: &str, since: Option<Time>) -> Outcome<Vec<Remote>> {
        self.issues(place, Some(LABEL), since).await
    }

    /// Without push access labels are dropped silently, so this does not go by them.
    async fn find(&self, place: &str, alert: AlertKey, since: Time) -> Outcome<Option<Remote>> {
        Ok(self.issues(place, None, Some(since)).await?.into_iter().find(|issue| issue.marker == Some(alert)))
    }

    async fn read(&self, ticket: &Address) -> Outcome<Option<Remote>> {
        let reply = self.client(&ticket.place).send(self.request(Method::GET, ticket, "")).await?;
        if matches!(reply.status, StatusCode::NOT_FOUND | StatusCode::GONE) {
            return Ok(None);
        }
        let issue: Issue = reply.json()?;
        Ok(issue.pull_request.is_none().then(|| issue.into_remote(&ticket.place)))
    }

    async fn has_comment(&self, ticket: &Address, marker: &str) -> Outcome<bool> {
        let first = self.github.list(&path(ticket, "comments"));
        let comments: Vec<Comment> = self.client(&ticket.place).all(first).await?;
        Ok(comments.iter().any(|comment| marker_in(comment.body.as_deref()) == Some(marker)))
    }

    /// The lake may not know that a repository has become private, so GitHub must say that it is public.
    async fn objection(&self, place: &str, subject: &Subject) -> Outcome<Option<String>> {
        let Some(target) = self.repository(place).await? else {
            return Ok(Some(format!("{place} does not exist, or is hidden from this token")));
        };
        if target.private {
            return Ok(None);
        }
        let source = match &subject.repository_name {
            Some(name) if subject.is_private != Some(true) => self.repository(name).await?,
            _ => None,
        };
        let is_public = source
            .is_some_and(|source| !source.private && source.id.is_none_or(|id| id == subject.repository_id));
        let objection =
            "is public, and alerts of a private repository are never filed there; choose a private one";
        Ok((!is_public).then(|| format!("{place} {objection}")))
    }

    async fn take_turn(&self) {
        let Some(creations) = &self.creations else { return };
        let mut creations = creations.lock().await;
        while creations.len() >= HOURLY_CREATIONS
            && let Some(oldest) = creations.pop_front()
        {
            let turn = oldest + Duration::from_hours(1);
            if turn > Instant::now() + Duration::from_mins(1) {
                let minutes = (turn - Instant::now()).as_secs() / 60;
                tracing::info!("GitHub takes 500 issues and comments an hour; waiting {minutes} min");
            }
            tokio::time::sleep_until(turn).await;
        }
    }

    async fn create(&self, place: &str, subject: &Subject, until: Time) -> Outcome<Address> {
        let body = subject.description(subject.alert().marker(':')).markdown();
        let issue = json!({"title": subject.title(code_span), "body": body, "labels": self.labels});
        let request =
            Request::new(Method::POST, self.github.url(&format!("repos/{place}/issues"))).until(until);
        let created: Issue =
            self.post_once(place, request, &issue).await?.json().map_err(Failure::unclear)?;
        Ok(created.into_remote(place).address)
    }

    async fn set_state(&self, ticket: &Address, resolution: Option<&str>, until: Time) -> Outcome {
        let state = if resolution.is_some() { "closed" } else { "open" };
        let body = json!({"state": state, "state_reason": resolution.unwrap_or("reopened")});
        let request = self.request(Method::PATCH, ticket, "").json(&body).until(until);
        self.client(&ticket.place).send(request).await?.accepted()?;
        Ok(())
    }

    async fn relabel(&self, ticket: &Address, add: &[&str], remove: &[&str], until: Time) -> Outcome {
        for label in remove {
            let request = self.request(Method::DELETE, ticket, &format!("labels/{label}"));
            let reply = self.client(&ticket.place).send(request.until(until)).await?;
            // After a lost reply, the repeated request finds the label gone.
            if reply.status != StatusCode::NOT_FOUND {
                reply.accepted()?;
            }
        }
        if !add.is_empty() {
            let request = self.request(Method::POST, ticket, "labels").json(&json!({"labels": add}));
            self.client(&ticket.place).send(request.until(until)).await?.accepted()?;
        }
        Ok(())
    }

    async fn comment(&self, ticket: &Address, text: &Text, until: Time) -> Outcome {
        let request = self.request(Method::POST, ticket, "comments").until(until);
        self.post_once(&ticket.place, request, &json!({"body": text.markdown()})).await.map(drop)
    }
}

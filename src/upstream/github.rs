//! GitHub's REST API, on github.com or Enterprise Server: its headers, logins, limits and paging.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Arc, Once as OnlyOnce};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use reqwest::StatusCode;
use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Deserializer};
use tracing::warn;
use url::Url;

use super::github_app::App;
use super::http::{Http, Manners, Once, Throttle};
use super::{Credential, HttpError, Reply, Request, known_url, secret_from_env, url_under};
use crate::time::Time;

const API_VERSION: &str = "2022-11-28";
/// The most items that GitHub puts on a page.
pub const PAGE_SIZE: usize = 100;

/// The `[github]` section of the config.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GitHubConfig {
    /// On Enterprise Server, `https://HOST/api/v3`.
    #[serde(deserialize_with = "bare_url")]
    pub api_url: Url,
    /// Log in as this GitHub App instead of with `GITHUB_TOKEN`.
    pub app_id: Option<u64>,
    /// The App's PEM key, unless `GITHUB_APP_PRIVATE_KEY` holds it.
    pub private_key_file: Option<PathBuf>,
    /// Use this installation for everything instead of looking up each owner's.
    pub installation_id: Option<u64>,
}

impl Default for GitHubConfig {
    fn default() -> Self {
        let api_url = known_url("https://api.github.com");
        Self { api_url, app_id: None, private_key_file: None, installation_id: None }
    }
}

/// The addresses of pages are kept in the lake beside their ETags, so none may hold a secret.
fn bare_url<'de, D: Deserializer<'de>>(input: D) -> Result<Url, D::Error> {
    match Url::deserialize(input)? {
        url if url.username().is_empty() && url.password().is_none() && url.query().is_none() => Ok(url),
        _ => Err(de::Error::custom(
            "api_url may hold no user name, password or query; log in with GITHUB_TOKEN",
        )),
    }
}

impl GitHubConfig {
    pub fn is_enterprise_server(&self) -> bool {
        self.api_url.path().trim_end_matches('/').ends_with("/api/v3")
    }
}

/// Whose data a client reads. A GitHub App has a token for each installation; a plain token ignores this.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Scope {
    /// Public data: any installation will do.
    Any,
    Organization(String),
    /// `owner/name`.
    Repository(String),
    /// The App itself, for the paths under `/app`.
    App,
}

#[derive(Clone)]
enum Login {
    Anonymous,
    Token(Credential),
    App(Arc<App>),
}

/// Clones share pacing and tokens.
#[derive(Clone)]
pub struct GitHub {
    http: Http,
    config: GitHubConfig,
    login: Login,
    scope: Scope,
}

impl GitHub {
    /// Logs in as the configured App, else with `GITHUB_TOKEN`, else not at all.
    pub fn from_env(http: &Http, config: &GitHubConfig) -> Result<Self> {
        if config.app_id.is_none() {
            return Self::with_token(http, config, secret_from_env("GITHUB_TOKEN").as_deref());
        }
        match (&config.private_key_file, secret_from_env("GITHUB_APP_PRIVATE_KEY")) {
            (Some(path), _) => std::fs::read(path)
                .map_err(anyhow::Error::from)
                .and_then(|pem| Self::with_app_key(http, config, &pem))
                .with_context(|| format!("cannot use the GitHub App key in {}", path.display())),
            (None, Some(pem)) => Self::with_app_key(http, config, pem.as_bytes())
                .context("cannot use the GitHub App key in GITHUB_APP_PRIVATE_KEY"),
            (None, None) => {
                bail!("[github] has an app_id but no key: set private_key_file or GITHUB_APP_PRIVATE_KEY")
            }
        }
    }

    pub fn with_token(http: &Http, config: &GitHubConfig, token: Option<&str>) -> Result<Self> {
        let credential = token.map(|token| Credential::bearer(&config.api_url, token));
        let credential = credential.transpose().context("cannot use GITHUB_TOKEN")?;
        Ok(Self::new(http, config, credential.map_or(Login::Anonymous, Login::Token)))
    }

    pub fn with_app_key(http: &Http, config: &GitHubConfig, pem: &[u8]) -> Result<Self> {
        Ok(Self::new(http, config, Login::App(Arc::new(App::new(config, pem)?))))
    }

    fn new(http: &Http, config: &GitHubConfig, login: Login) -> Self {
        let manners = Manners { write_interval: Duration::from_secs(1), throttle, ..Manners::default() };
        Self { http: http.for_service(manners), config: config.clone(), login, scope: Scope::Any }
    }

    pub fn scoped(&self, scope: Scope) -> Self {
        Self { scope, ..self.clone() }
    }

    pub fn is_anonymous(&self) -> bool {
        matches!(self.login, Login::Anonymous)
    }

    pub fn config(&self) -> &GitHubConfig {
        &self.config
    }

    /// The address of an API path such as `repos/acme/web/dependabot/alerts`.
    pub fn url(&self, path: &str) -> Url {
        url_under(&self.config.api_url, path.split('/').filter(|segment| !segment.is_empty()))
    }

    pub fn get(&self, path: &str) -> Request {
        Request::get(self.url(path))
    }

    /// The first page of a list.
    pub fn list(&self, path: &str) -> Request {
        self.get(path).query("per_page", PAGE_SIZE)
    }

    /// A list from its oldest item, so that what is created or edited during a walk moves nothing.
    pub fn oldest_first(&self, path: &str) -> Request {
        self.list(path).query("sort", "created").query("direction", "asc")
    }

    /// Sends a request that is safe to repeat. Every lasting answer is `Ok`, except that a rejected
    /// login is an error. A 2xx body that is not whole JSON is asked for again.
    pub async fn send(&self, request: Request) -> Result<Reply, HttpError> {
        let mut reply = self.http.send_for_json(self.signed(request.clone()).await?).await?;
        if self.forget_rejected_token(&reply).await {
            reply = self.http.send_for_json(self.signed(request).await?).await?;
        }
        self.logged_in(reply)
    }

    /// Sends a request that is not safe to repeat; see [`Http::send_once`].
    pub async fn send_once(&self, request: Request) -> Result<Once, HttpError> {
        let mut outcome = self.http.send_once(self.signed(request.clone()).await?).await?;
        if let Once::Answered(reply) = &outcome
            && self.forget_rejected_token(reply).await
        {
            outcome = self.http.send_once(self.signed(request).await?).await?;
        }
        match outcome {
            Once::Answered(reply) => Ok(Once::Answered(Box::new(self.logged_in(*reply)?))),
            unclear => Ok(unclear),
        }
    }

    /// Walks a list from its first page.
    pub fn pages(&self, first: Request) -> Pages {
        Pages { github: self.clone(), next: Some(first), seen: HashSet::new() }
    }

    /// The items of every page of a list.
    pub async fn all<T: DeserializeOwned>(&self, first: Request) -> Result<Vec<T>, HttpError> {
        let (mut pages, mut items) = (self.pages(first), Vec::new());
        while let Some(page) = pages.next().await? {
            items.extend(page.json::<Vec<T>>()?);
        }
        Ok(items)
    }

    async fn signed(&self, request: Request) -> Result<Request, HttpError> {
        let credential = match &self.login {
            Login::Anonymous => None,
            Login::Token(credential) => Some(credential.clone()),
            Login::App(app) => Some(app.credential(&self.http, &self.scope).await?),
        };
        Ok(with_api_headers(request).credential(credential))
    }

    /// An installation token can expire while a rate limit is waited out. True if a new one is worth a try.
    async fn forget_rejected_token(&self, reply: &Reply) -> bool {
        match &self.login {
            Login::App(app) if reply.status == StatusCode::UNAUTHORIZED => {
                app.forget(&self.scope).await;
                true
            }
            _ => false,
        }
    }

    fn logged_in(&self, reply: Reply) -> Result<Reply, HttpError> {
        static SUNSET: OnlyOnce = OnlyOnce::new();
        if let Some(date) = reply.header("sunset") {
            let date = reply.quotable(date);
            SUNSET
                .call_once(|| warn!("GitHub retires an API in use on {date}; upgrade vulnlake before then"));
        }
        if reply.status != StatusCode::UNAUTHORIZED {
            return Ok(reply);
        }
        Err(reply.refusal_with(match self.login {
            Login::Anonymous => "set GITHUB_TOKEN",
            Login::Token(_) => "GITHUB_TOKEN is wrong, expired or for another host",
            Login::App(_) => "check app_id and the App's key",
        }))
    }
}

/// The pages of one list, by `Link: rel="next"`. The walk is complete only when `next` gives `None`.
pub struct Pages {
    github: GitHub,
    next: Option<Request>,
    seen: HashSet<Url>,
}

impl Pages {
    /// The address that `next` will ask for, to look up its ETag.
    pub fn next_url(&self) -> Option<&Url> {
        self.next.as_ref().map(Request::url)
    }

    /// The next page. Any status but 2xx is an error.
    pub async fn next(&mut self) -> Result<Option<Reply>, HttpError> {
        self.next_unless(None, None).await
    }

    /// The next page, or 304 if it still has `etag`. A 304 need not repeat `Link`, so the walk then
    /// goes on at `remembered_next`, the link that the page had before.
    pub async fn next_unless(
        &mut self,
        etag: Option<&str>,
        remembered_next: Option<Url>,
    ) -> Result<Option<Reply>, HttpError> {
        let Some(request) = self.next.clone() else { return Ok(None) };
        let reply = self.github.send(request.clone().etag(etag)).await?.accepted()?;
        let next = reply.next_page()?.or(remembered_next.filter(|_| reply.is_unchanged()));
        self.seen.insert(request.url);
        if next.as_ref().is_some_and(|url| self.seen.contains(url)) {
            return Err(reply.unusable("its pages link in a circle"));
        }
        self.next = next.map(Request::get);
        Ok(Some(reply))
    }
}

pub(super) fn with_api_headers(request: Request) -> Request {
    request.header("accept", "application/vnd.github+json").header("x-github-api-version", API_VERSION)
}

/// Only headers and the message tell a throttling 403 from a missing permission.
fn throttle(reply: &Reply) -> Option<Throttle> {
    if !matches!(reply.status, StatusCode::FORBIDDEN | StatusCode::TOO_MANY_REQUESTS) {
        return None;
    }
    if reply.quota() == Some(0)
        && let Some(epoch) = reply.header("x-ratelimit-reset")
        && let Some(resets_at) = epoch.parse().ok().and_then(Time::from_timestamp_secs)
    {
        // Both times are whole seconds, so one more makes sure that the limit has been reset.
        let left = (resets_at - reply.date()).to_std().unwrap_or_default();
        return Some(Throttle::Named(left + Duration::from_secs(1)));
    }
    let is_throttled = reply.status == StatusCode::TOO_MANY_REQUESTS
        || reply.retry_after().is_some()
        || reply.message().to_lowercase().contains("rate limit");
    is_throttled.then_some(Throttle::Doubling(Duration::from_secs(60)))
}

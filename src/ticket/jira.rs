//! Jira Cloud and Jira Data Center. A ticket's marker is a label. JQL holds only checked project
//! keys and numbers, never upstream text.

use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::AUTHORIZATION;
use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::config::{Deployment, JiraConfig, Project};
use super::text::{Subject, Text};
use super::tracker::{Address, Failure, LABEL, Outcome, PAGE, Remote, Tracker, answered};
use crate::alert::AlertKey;
use crate::time::{self, Time};
use crate::upstream::http::{Http, Manners};
use crate::upstream::{Credential, Reply, Request, secret_from_env, url_under};

const FIELDS: [&str; 3] = ["status", "resolution", "labels"];

/// Jira allows 20 writes to one issue in two seconds.
const WRITE_INTERVAL: Duration = Duration::from_millis(100);

pub struct Jira {
    http: Http,
    config: JiraConfig,
    is_cloud: bool,
    credential: Credential,
}

#[derive(Deserialize)]
struct Issue {
    id: String,
    key: String,
    fields: Fields,
}

#[derive(Deserialize)]
struct Created {
    id: String,
    key: String,
}

#[derive(Deserialize)]
struct Fields {
    status: IssueStatus,
    resolution: Option<Named>,
    labels: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

#[derive(Deserialize)]
struct IssueStatus {
    #[serde(default)]
    name: String,
    #[serde(rename = "statusCategory")]
    category: Category,
}

#[derive(Deserialize)]
struct Category {
    key: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Found {
    issues: Vec<Issue>,
    next_page_token: Option<String>,
    total: Option<usize>,
}

#[derive(Deserialize)]
struct Comments {
    comments: Vec<Value>,
    #[serde(default)]
    total: usize,
}

#[derive(Deserialize)]
struct Transitions {
    transitions: Vec<Transition>,
}

#[derive(Deserialize)]
struct Transition {
    id: String,
    to: IssueStatus,
    #[serde(default)]
    fields: Map<String, Value>,
}

/// An issue keeps its id when it moves to another project and gets another key.
pub fn address(id: &str, key: &str) -> Address {
    let project = key.rsplit_once('-').map_or(key, |(project, _)| project);
    Address { place: project.into(), remote_id: id.into(), ticket_id: key.into() }
}

impl From<Issue> for Remote {
    fn from(Issue { id, key, fields }: Issue) -> Self {
        let (is_closed, labels) = (fields.status.category.key == "done", fields.labels.unwrap_or_default());
        Self {
            address: address(&id, &key),
            marker: labels.iter().find_map(|label| AlertKey::of_marker(label, '-')),
            is_closed,
            resolution: fields.resolution.filter(|_| is_closed).map(|resolution| resolution.name),
            labels,
        }
    }
}

/// Jira treats an expired token as no token, and answers a search with 200 and no issues.
fn logged_in(reply: Reply) -> Outcome<Reply> {
    let reason = reply.header("x-seraph-loginreason").unwrap_or_default();
    if reply.status == StatusCode::UNAUTHORIZED || reason.contains("FAILED") || reason.contains("DENIED") {
        let site = reply.url.origin().ascii_serialization();
        return Err(Failure::Halted(format!(
            "{site} rejected the login: JIRA_API_TOKEN is wrong or expired, or JIRA_EMAIL is not its owner's"
        )));
    }
    Ok(reply)
}

fn refuses_resolution(reply: &Reply) -> bool {
    reply.status == StatusCode::BAD_REQUEST
        && String::from_utf8_lossy(&reply.body).to_lowercase().contains("resolution")
}

impl Jira {
    /// Fails unless the site knows who we are.
    pub async fn log_in(http: &Http, config: &JiraConfig) -> Result<Self> {
        let token = secret_from_env("JIRA_API_TOKEN").context("set JIRA_API_TOKEN")?;
        let email = secret_from_env("JIRA_EMAIL");
        let is_hosted = config.url.host_str().is_some_and(|host| host.ends_with(".atlassian.net"));
        let is_cloud = config.deployment.map_or(is_hosted || email.is_some(), |own| own == Deployment::Cloud);
        let credential = if is_cloud {
            let email = email.context("set JIRA_EMAIL to the address of the token's owner")?;
            let basic = format!("Basic {}", BASE64_STANDARD.encode(format!("{email}:{token}")));
            Credential::new(&config.url, AUTHORIZATION, &basic)
        } else {
            Credential::bearer(&config.url, &token)
        };
        let http = http.for_service(Manners { write_interval: WRITE_INTERVAL, ..Manners::default() });
        let credential = credential.context("cannot use JIRA_API_TOKEN")?;
        let jira = Self { http, config: config.clone(), is_cloud, credential };
        jira.send(jira.request(Method::GET, &["myself"])).await?.json::<Map<String, Value>>()?;
        Ok(jira)
    }

    fn request(&self, method: Method, path: &[&str]) -> Request {
        let api = ["rest", "api", if self.is_cloud { "3" } else { "2" }];
        Request::new(method, url_under(&self.config.url, api.iter().chain(path)))
            .header("accept", "application/json")
            .credential(Some(self.credential.clone()))
    }

    async fn send(&self, request: Request) -> Outcome<Reply> {
        logged_in(self.http.send_for_json(request).await?)
    }

    async fn post_once(&self, path: &[&str], body: &Value, until: Time) -> Outcome<Reply> {
        let request = self.request(Method::POST, path).json(body).until(until);
        let reply = answered(self.http.send_once(request).await?)?;
        // A project that is open to everyone carries it out even under an expired token.
        if reply.status.is_success() { Ok(reply) } else { logged_in(reply) }
    }

    async fn edit(&self, ticket: &Address, body: &Value, until: Time) -> Outcome<Reply> {
        self.send(self.request(Method::PUT, &["issue", &ticket.remote_id]).json(body).until(until)).await
    }

    fn rich(&self, text: &Text) -> Value {
        if self.is_cloud { text.document() } else { text.wiki().into() }
    }

    async fn search(&self, place: &str, condition: &str) -> Outcome<Vec<Remote>> {
        let Project(project) = place.to_owned().try_into().map_err(Failure::Refused)?;
        let jql = format!("project = \"{project}\" AND {condition} ORDER BY created ASC");
        let mut query = json!({"jql": jql, "fields": FIELDS, "maxResults": PAGE});
        let path: &[&str] = if self.is_cloud { &["search", "jql"] } else { &["search"] };
        let mut issues = Vec::new();
        loop {
            let reply = self.send(self.request(Method::POST, path).json(&query)).await?;
            let page: Found = reply.json()?;
            let is_empty = page.issues.is_empty();
            issues.extend(page.issues.into_iter().map(Remote::from));
            match page.next_page_token {
                Some(token) if query["nextPageToken"] == token => {
                    return Err(reply.unusable("its pages link in a circle").into());
                }
                Some(token) => query["nextPageToken"] = token.into(),
                None if !is_empty && page.total > Some(issues.len()) => {
                    query["startAt"] = issues.len().into()
                }
                None => return Ok(issues),
            }
        }
    }

    /// Ids and names differ by site, so a transition is chosen by where it leads.
    async fn transition(&self, ticket: &Address, resolution: Option<&str>) -> Outcome<Transition> {
        let request = self.request(Method::GET, &["issue", &ticket.remote_id, "transitions"]);
        let Transitions { transitions } =
            self.send(request.query("expand", "transitions.fields")).await?.json()?;
        let leads_there = |own: &Transition| (own.to.category.key == "done") == resolution.is_some();
        let misfit = |own: &Transition| {
            let is_named = |name: &str| own.to.name.eq_ignore_ascii_case(name);
            match resolution {
                Some(name) => {
                    [is_named(name), own.fields.contains_key("resolution"), is_named("Done")].map(|is| !is)
                }
                None => [own.to.category.key != "new"; 3],
            }
        };
        transitions.into_iter().filter(leads_there).min_by_key(misfit).ok_or_else(|| {
            Failure::Refused(format!(
                "Jira offers no transition that {} it; check the workflow and the Transition Issues permission",
                if resolution.is_some() { "closes" } else { "reopens" }
            ))
        })
    }
}

#[async_trait]
impl Tracker for Jira {
    async fn list(&self, place: &str, since: Option<Time>) -> Outcome<Vec<Remote>> {
        // JQL reads a date in the user's own time zone. A span of minutes has none.
        let minutes = since.map(|since| (time::now() - since).num_minutes().max(0) + 1);
        let recent = minutes.map(|minutes| format!(" AND updated >= -{minutes}m")).unwrap_or_default();
        self.search(place, &format!("labels = \"{LABEL}\"{recent}")).await
    }

    async fn find(&self, place: &str, alert: AlertKey, _since: Time) -> Outcome<Option<Remote>> {
        Ok(self.search(place, &format!("labels = \"{}\"", alert.marker('-'))).await?.into_iter().next())
    }

    async fn read(&self, ticket: &Address) -> Outcome<Option<Remote>> {
        let request =
            self.request(Method::GET, &["issue", &ticket.remote_id]).query("fields", FIELDS.join(","));
        let reply = self.send(request).await?;
        Ok(if reply.status == StatusCode::NOT_FOUND { None } else { Some(reply.json::<Issue>()?.into()) })
    }

    async fn has_comment(&self, ticket: &Address, marker: &str) -> Outcome<bool> {
        let mut start = 0;
        loop {
            let request = self.request(Method::GET, &["issue", &ticket.remote_id, "comment"]);
            let page: Comments =
                self.send(request.query("startAt", start).query("maxResults", PAGE)).await?.json()?;
            start += page.comments.len();
            let is_found = page.comments.iter().any(|comment| comment["body"].to_string().contains(marker));
            if is_found || page.comments.is_empty() || start >= page.total {
                return Ok(is_found);
            }
        }
    }

    async fn create(&self, place: &str, subject: &Subject, until: Time) -> Outcome<Address> {
        let mut fields = self.config.fields.clone();
        fields.extend(self.config.project_fields.get(&Project(place.into())).cloned().unwrap_or_default());
        let marker = subject.alert().marker('-');
        let mut labels = vec![json!(LABEL), json!(marker)];
        labels.extend(self.config.labels.iter().map(|label| json!(label)));
        labels.extend(fields.get("labels").and_then(Value::as_array).cloned().unwrap_or_default());
        let issue_type = self.config.issue_type.as_deref().unwrap_or("Task");
        fields.entry("issuetype").or_insert_with(|| json!({"name": issue_type}));
        fields.insert("project".into(), json!({"key": place}));
        fields.insert("summary".into(), subject.title(str::to_owned).into());
        fields.insert("description".into(), self.rich(&subject.description(marker)));
        fields.insert("labels".into(), labels.into());
        let reply = self.post_once(&["issue"], &json!({"fields": fields}), until).await?;
        if reply.status == StatusCode::BAD_REQUEST {
            return Err(reply.refusal_with("give required fields under [tickets.jira.fields]").into());
        }
        let Created { id, key } = reply.accepted()?.json().map_err(Failure::unclear)?;
        Ok(address(&id, &key))
    }

    async fn set_state(&self, ticket: &Address, resolution: Option<&str>, until: Time) -> Outcome {
        let transition = self.transition(ticket, resolution).await?;
        let path = ["issue", &ticket.remote_id, "transitions"];
        let bare = json!({"transition": {"id": transition.id}});
        let fields = json!({"resolution": resolution.map(|name| json!({"name": name}))});
        if resolution.is_some() || transition.fields.contains_key("resolution") {
            let body = json!({"transition": bare["transition"], "fields": fields});
            let reply = self.post_once(&path, &body, until).await?;
            if !refuses_resolution(&reply) {
                return Ok(reply.accepted().map(drop)?);
            }
        }
        self.post_once(&path, &bare, until).await?.accepted()?;
        // A resolution that is not on the transition's screen may be on the edit screen. If this is
        // refused too, the label still tells the reason, and reading back shows what Jira chose.
        self.edit(ticket, &json!({"fields": fields}), until).await.map(drop)
    }

    async fn relabel(&self, ticket: &Address, add: &[&str], remove: &[&str], until: Time) -> Outcome {
        let mut edits: Vec<_> = add.iter().map(|label| json!({"add": label})).collect();
        edits.extend(remove.iter().map(|label| json!({"remove": label})));
        Ok(self.edit(ticket, &json!({"update": {"labels": edits}}), until).await?.accepted().map(drop)?)
    }

    async fn comment(&self, ticket: &Address, text: &Text, until: Time) -> Outcome {
        let path = ["issue", &ticket.remote_id, "comment"];
        Ok(self.post_once(&path, &json!({"body": self.rich(text)}), until).await?.accepted().map(drop)?)
    }
}

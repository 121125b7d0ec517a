//! A GitHub with repositories, alerts, dependency graphs and one hook, all of which tests can change.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use vulnlake::time;

use crate::upstream::mock::{Answer, Seen};

pub const TOKEN: &str = "token-of-the-test";
pub const DISABLED: &str = "Dependabot alerts are disabled for this repository.";
const ARCHIVED: &str = "Dependabot alerts are not available for archived repositories.";

#[derive(Clone, Debug)]
pub struct Alert {
    pub body: Value,
    pub is_listed: bool,
    /// What its own endpoint answers.
    pub status: u16,
}

impl Alert {
    pub fn open(number: i64) -> Self {
        let body = json!({
            "number": number, "state": "open",
            "created_at": "2020-01-01T00:00:00Z", "updated_at": "2020-01-01T00:00:00Z",
            "dependency": {"package": {"ecosystem": "npm", "name": "left-hand"}, "relationship": "inconclusive"},
            "security_advisory": {"ghsa_id": "GHSA-2222-3333-4444", "severity": "high", "epss": {"percentage": 0.1}},
        });
        Self { body, is_listed: true, status: 200 }
    }

    pub fn set_state(&mut self, state: &str, at: time::Time) {
        let at = json!(time::show(at));
        self.body["fixed_at"] = if state == "fixed" { at.clone() } else { Value::Null };
        self.body["dismissed_at"] = if state == "dismissed" { at.clone() } else { Value::Null };
        (self.body["state"], self.body["updated_at"]) = (state.into(), at);
    }

    /// Takes it off every list.
    pub fn vanish(&mut self, status: u16) {
        (self.is_listed, self.status) = (false, status);
    }
}

#[derive(Clone, Debug, Default)]
pub struct Repo {
    pub name: String,
    pub former_names: Vec<String>,
    pub is_archived: bool,
    pub is_disabled: bool,
    pub alerts: BTreeMap<i64, Alert>,
    /// The purls in its dependency graph, if it has one.
    pub graph: Option<Vec<&'static str>>,
}

impl Repo {
    pub fn new(name: &str, alerts: i64) -> Self {
        let alerts = (1..=alerts).map(|number| (number, Alert::open(number))).collect();
        Self { name: name.into(), alerts, ..Self::default() }
    }

    pub fn rename(&mut self, name: &str) {
        self.former_names.push(std::mem::replace(&mut self.name, name.into()));
    }

    fn refusal(&self) -> Option<Answer> {
        let message = self.is_archived.then_some(ARCHIVED).or(self.is_disabled.then_some(DISABLED));
        message.map(|message| Answer::error(403, message))
    }

    fn listed(&self) -> impl Iterator<Item = &Alert> {
        self.alerts.values().filter(|alert| alert.is_listed && self.refusal().is_none())
    }
}

#[derive(Default)]
pub struct GitHub {
    pub host: &'static str,
    pub repos: BTreeMap<i64, Repo>,
    pub page_size: usize,
    /// The tries of hook 91 of `acme`, oldest first.
    pub deliveries: Vec<Value>,
    pub is_enterprise_server: bool,
    /// The reports that were ordered: their repository, and whether they have been asked for yet.
    pub reports: Vec<(i64, bool)>,
}

fn not_found() -> Answer {
    Answer::error(404, "Not Found")
}

impl GitHub {
    pub fn repo(&mut self, id: i64) -> &mut Repo {
        self.repos.get_mut(&id).unwrap()
    }

    pub fn alert(&mut self, id: i64, number: i64) -> &mut Alert {
        self.repo(id).alerts.get_mut(&number).unwrap()
    }

    pub fn answer(&mut self, seen: &Seen) -> Answer {
        if seen.header("authorization") != Some(&format!("Bearer {TOKEN}")) {
            return Answer::error(401, "Bad credentials");
        }
        let path: Vec<_> = seen.path().split('/').skip(1).collect();
        match path[..] {
            ["orgs", org, "repos"] => {
                self.page(seen, self.owned_by(org).map(|id| self.describe(id)).collect())
            }
            ["orgs", org, "dependabot", "alerts"] => {
                let embedded = |id, alert| {
                    let mut body = self.body(id, alert);
                    body["repository"] = self.describe(id);
                    body["repository"].as_object_mut().unwrap().remove("archived");
                    body
                };
                let of_repo = |id| self.repos[&id].listed().map(move |alert| embedded(id, alert));
                self.page(seen, self.owned_by(org).flat_map(of_repo).collect())
            }
            ["orgs", "acme", "hooks"] => self.page(seen, vec![json!({"id": 90}), json!({"id": 91})]),
            ["orgs", "acme", "hooks", "91", "deliveries"] => {
                self.page(seen, self.deliveries.iter().rev().cloned().collect())
            }
            ["orgs", "acme", "hooks", "91", "deliveries", _, "attempts"] => Answer::json(202, &json!({})),
            ["repositories", id, ref rest @ ..] if self.repos.contains_key(&id.parse().unwrap()) => {
                self.in_repo(seen, id.parse().unwrap(), rest)
            }
            ["repos", owner, name, ref rest @ ..] => {
                let name = format!("{owner}/{name}");
                if let Some((&id, _)) =
                    self.repos.iter().find(|(_, repo)| repo.name.eq_ignore_ascii_case(&name))
                {
                    return self.in_repo(seen, id, rest);
                }
                let moved = self.repos.iter().find(|(_, repo)| repo.former_names.contains(&name));
                moved.map_or_else(not_found, |(id, _)| {
                    let mut url = seen.url.clone();
                    url.set_path(&[&["repositories", &id.to_string()], rest].concat().join("/"));
                    Answer::status(if seen.method == "GET" { 301 } else { 307 }).header("location", url)
                })
            }
            ["reports", id] => Answer::json(200, &self.spdx(id.parse().unwrap())),
            _ => not_found(),
        }
    }

    fn owned_by(&self, org: &str) -> impl Iterator<Item = i64> {
        self.repos
            .iter()
            .filter(move |(_, repo)| repo.name.starts_with(&format!("{org}/")))
            .map(|(id, _)| *id)
    }

    fn describe(&self, id: i64) -> Value {
        let Repo { name, is_archived, .. } = &self.repos[&id];
        let link = format!("https://{}/{name}", self.host);
        json!({"id": id, "full_name": name, "private": true, "archived": is_archived, "html_url": link})
    }

    fn body(&self, id: i64, alert: &Alert) -> Value {
        let mut body = alert.body.clone();
        let (host, name) = (self.host, &self.repos[&id].name);
        body["html_url"] = format!("https://{host}/{name}/security/dependabot/{}", body["number"]).into();
        body
    }

    fn page(&self, seen: &Seen, items: Vec<Value>) -> Answer {
        assert_eq!(seen.query("page"), None);
        let start = seen.query("after").map_or(0, |cursor| cursor.parse().unwrap());
        let end =
            items.len().min(start + self.page_size.min(seen.query("per_page").unwrap().parse().unwrap()));
        let body = json!(items[start.min(end)..end]).to_string();
        Answer::tagged(seen, body).with_next(seen, "after", (end < items.len()).then_some(end))
    }

    fn in_repo(&mut self, seen: &Seen, id: i64, rest: &[&str]) -> Answer {
        let repo = &self.repos[&id];
        if let (Some(refusal), Some(&"dependabot")) = (repo.refusal(), rest.first()) {
            return refusal;
        }
        let has_reports = repo.graph.is_some() && !self.is_enterprise_server;
        match *rest {
            [] => Answer::json(200, &self.describe(id)),
            ["dependabot", "alerts"] => {
                self.page(seen, repo.listed().map(|alert| self.body(id, alert)).collect())
            }
            ["dependabot", "alerts", number] => self.in_alert(seen, id, number.parse().unwrap()),
            ["dependency-graph", "sbom"] if repo.graph.is_some() && self.is_enterprise_server => {
                self.reports.push((id, true));
                Answer::json(200, &json!({"sbom": self.spdx(id)}))
            }
            ["dependency-graph", "sbom", "generate-report"] if has_reports => {
                let url = seen.url.join(&format!("fetch-report/{}", self.reports.len())).unwrap();
                self.reports.push((id, false));
                Answer::json(201, &json!({"sbom_url": url}))
            }
            ["dependency-graph", "sbom", "fetch-report", report] => {
                match std::mem::replace(&mut self.reports[report.parse::<usize>().unwrap()].1, true) {
                    false => Answer::status(202),
                    true => Answer::status(302).header("location", format!("/reports/{id}")),
                }
            }
            _ => not_found(),
        }
    }

    fn in_alert(&mut self, seen: &Seen, id: i64, number: i64) -> Answer {
        let Some(alert) = self.repo(id).alerts.get_mut(&number) else { return not_found() };
        if alert.status != 200 {
            return Answer::error(alert.status, "Not for you");
        }
        if seen.method == "PATCH" {
            let wanted = seen.json();
            if wanted["dismissed_comment"].as_str().is_some_and(|comment| comment.len() > 280) {
                return Answer::error(422, "The comment is too long");
            }
            if alert.body["state"] == wanted["state"] || alert.body["state"] == "fixed" {
                return Answer::error(409, &format!("Alert {number} is already {}", alert.body["state"]));
            }
            alert.set_state(wanted["state"].as_str().unwrap(), time::now());
            for field in ["dismissed_reason", "dismissed_comment"] {
                alert.body[field] = wanted[field].clone();
            }
        }
        Answer::json(200, &self.body(id, &self.repos[&id].alerts[&number]))
    }

    /// No two reports have the same bytes.
    fn spdx(&self, id: i64) -> Value {
        let package = |purl| json!({"name": purl, "externalRefs": [{"referenceLocator": purl}]});
        let packages: Vec<_> = self.repos[&id].graph.iter().flatten().map(package).collect();
        json!({"spdxVersion": "SPDX-2.3", "documentNamespace": self.reports.len(), "packages": packages})
    }
}

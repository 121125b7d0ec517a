//! Trackers that keep state: issues, searches that lag behind them, and faults on demand.

mod github;
mod jira;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use chrono::Utc;
use itertools::Itertools;
use serde_json::Value;
use vulnlake::time::Time;

use crate::upstream::mock::{Answer, MockServer, Seen};

pub const TOKEN: &str = "tracker-token";
pub const EMAIL: &str = "bot@example.com";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    GitHub,
    Cloud,
    DataCenter,
}

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// 429, without acting.
    Throttle(u64),
    /// 502, without acting.
    Drop,
    /// 400, without acting.
    Refuse,
    /// Acts, then answers 502.
    LoseReply,
    /// Acts, as Jira does for anyone in an open project, though the login failed.
    Anonymous,
    /// Acts, then takes this long to answer.
    Slow(Duration),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fields {
    pub is_closed: bool,
    pub resolution: Option<String>,
    pub labels: Vec<String>,
    pub is_deleted: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Issue {
    /// From 1, across all places.
    pub number: usize,
    pub place: String,
    /// The request that created it.
    pub created: Value,
    pub comments: Vec<Value>,
    /// Its fields after each change.
    pub history: Vec<(Time, Fields)>,
}

impl Issue {
    pub fn fields(&self) -> &Fields {
        &self.history.last().unwrap().1
    }

    pub fn edit(&mut self, change: impl FnOnce(&mut Fields)) {
        let mut fields = self.fields().clone();
        change(&mut fields);
        self.history.push((Utc::now(), fields));
    }

    pub fn set_state(&mut self, resolution: Option<&str>) {
        self.edit(|own| {
            (own.is_closed, own.resolution) = (resolution.is_some(), resolution.map(String::from))
        });
    }

    pub fn show(&self) -> String {
        let fields = self.fields();
        let state = match fields.resolution.as_deref() {
            _ if !fields.is_closed => "open",
            Some("Done") => "completed",
            Some("Won't Do") => "not_planned",
            other => other.unwrap_or("closed"),
        };
        let reasons = fields.labels.iter().filter(|label| !label.starts_with("vulnlake")).sorted();
        format!("{state} [{}] {}", reasons.format(" "), self.comments.len())
    }
}

type Faults = Box<dyn FnMut(&Seen) -> Option<Fault> + Send>;

#[derive(Default)]
pub struct Board {
    pub issues: Vec<Issue>,
    pub lag: Duration,
    pub faults: Option<Faults>,
    pub is_token_expired: bool,
    /// Jira only: what `/myself` does not notice, the next search does.
    pub expires_after_login: bool,
    pub public_repositories: Vec<&'static str>,
    /// GitHub does so without push access.
    pub drops_labels: bool,
    pub without_transitions: Vec<usize>,
    /// Takes the resolution off Jira's screens; the workflow then sets this one.
    pub forced_resolution: Option<Option<&'static str>>,
    pub required_field: Option<&'static str>,
}

impl Board {
    pub fn add(&mut self, place: &str, created: Value, labels: Vec<String>) -> &Issue {
        let (number, history) =
            (self.issues.len() + 1, vec![(Utc::now(), Fields { labels, ..Fields::default() })]);
        self.issues.push(Issue { number, place: place.into(), created, comments: Vec::new(), history });
        &self.issues[number - 1]
    }

    /// The first `times` writes to a path that ends with `end` meet `fault`.
    pub fn fail(&mut self, end: &'static str, mut times: usize, fault: Fault) {
        self.faults = Some(Box::new(move |seen| {
            let is_hit =
                times > 0 && seen.method != "GET" && seen.path().trim_end_matches('s').ends_with(end);
            times -= usize::from(is_hit);
            is_hit.then_some(fault)
        }));
    }

    /// What a search shows: the issues as they were a while ago.
    fn indexed(&self, place: &str, label: Option<&str>, since: Option<Time>) -> Vec<(&Issue, &Fields)> {
        let horizon = Utc::now() - self.lag;
        let issues = self.issues.iter().filter(|issue| issue.place == place);
        let stale =
            issues.filter_map(|issue| Some((issue, issue.history.iter().rfind(|(at, _)| *at <= horizon)?)));
        stale
            .filter(|(_, (at, fields))| !fields.is_deleted && since.is_none_or(|since| *at >= since))
            .filter(|(_, (_, fields))| label.is_none_or(|label| fields.labels.iter().any(|own| own == label)))
            .map(|(issue, (_, fields))| (issue, fields))
            .collect()
    }
}

fn texts(list: &Value) -> Vec<String> {
    serde_json::from_value(list.clone()).unwrap()
}

pub struct Tracker {
    pub server: MockServer,
    pub board: Arc<Mutex<Board>>,
}

impl Tracker {
    pub fn start(kind: Kind) -> Self {
        let board = Arc::<Mutex<Board>>::default();
        let shared = board.clone();
        let server = MockServer::start(move |seen| {
            let board = &mut *shared.lock().unwrap();
            let fault = board.faults.as_mut().and_then(|faults| faults(seen));
            let mut act = || match kind {
                Kind::GitHub => github::answer(board, seen),
                _ => jira::answer(board, seen, kind == Kind::Cloud),
            };
            match fault {
                None => act(),
                Some(Fault::Throttle(seconds)) => Answer::status(429).header("retry-after", seconds),
                Some(Fault::Drop) => Answer::status(502),
                Some(Fault::Refuse) => Answer::status(400),
                Some(Fault::LoseReply) => {
                    act();
                    Answer::status(502)
                }
                Some(Fault::Anonymous) => act().header("x-seraph-loginreason", "AUTHENTICATED_FAILED"),
                Some(Fault::Slow(delay)) => act().after(delay),
            }
        });
        Self { server, board }
    }
}

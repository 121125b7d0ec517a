//! The `[tickets]` section of the config. Names that go into a query or a path are checked as they are read.

use std::collections::BTreeMap;
use std::time::Duration;

use itertools::Itertools;
use serde::{Deserialize, Deserializer, de};
use serde_json::{Map, Value};
use url::Url;

use super::tables::{Kev, Policy, State, System};
use crate::time::{self, Time};
use crate::upstream::name;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TicketsConfig {
    min_severity: Option<Severity>,
    kev: Kev,
    /// `owner/name`, where `*` stands for any text.
    repositories: Option<Vec<String>>,
    #[serde(deserialize_with = "date")]
    opened_since: Option<Time>,
    #[serde(deserialize_with = "time::duration")]
    pub lease: Duration,
    /// The longest that a tracker takes to show a change in its searches.
    #[serde(deserialize_with = "time::duration")]
    pub search_lag: Duration,
    pub github: Option<IssuesConfig>,
    pub jira: Option<JiraConfig>,
}

impl Default for TicketsConfig {
    fn default() -> Self {
        Self {
            min_severity: None,
            kev: Kev::Ignore,
            repositories: None,
            opened_since: None,
            lease: Duration::from_mins(10),
            search_lag: Duration::from_mins(10),
            github: None,
            jira: None,
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Severity {
    Low,
    #[serde(alias = "moderate")]
    Medium,
    High,
    Critical,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct IssuesConfig {
    repository: Repository,
    #[serde(default)]
    teams: BTreeMap<String, Repository>,
    #[serde(default)]
    pub labels: Vec<String>,
    #[serde(default)]
    resolutions: Mapping<StateReason>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StateReason {
    Completed,
    NotPlanned,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct JiraConfig {
    pub url: Url,
    project: Project,
    #[serde(default)]
    teams: BTreeMap<String, Project>,
    /// Without it, Cloud on atlassian.net or if `JIRA_EMAIL` is set.
    pub deployment: Option<Deployment>,
    pub issue_type: Option<String>,
    #[serde(default)]
    pub labels: Vec<String>,
    /// Sent with every new issue, in the form that Jira's API takes.
    #[serde(default)]
    pub fields: Map<String, Value>,
    /// The same, for one project each.
    #[serde(default)]
    pub project_fields: BTreeMap<Project, Map<String, Value>>,
    #[serde(default)]
    resolutions: Mapping<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Deployment {
    Cloud,
    DataCenter,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Mapping<T> {
    fixed: Option<T>,
    dismissed: Option<T>,
    upstream_withdrawn: Option<T>,
}

impl<T> Default for Mapping<T> {
    fn default() -> Self {
        Self { fixed: None, dismissed: None, upstream_withdrawn: None }
    }
}

impl<T> Mapping<T> {
    fn or_defaults(&self, name: impl Fn(&T) -> &str, done: &str, not_done: &str) -> Resolutions {
        let or = |own: &Option<T>, default| own.as_ref().map_or(default, &name).to_owned();
        Resolutions([
            or(&self.fixed, done),
            or(&self.dismissed, not_done),
            or(&self.upstream_withdrawn, not_done),
        ])
    }
}

/// A tracker's own name for each of [`State::REASONS`].
#[derive(Clone, Debug)]
pub struct Resolutions([String; 3]);

impl Resolutions {
    pub fn of(&self, reason: State) -> Option<&str> {
        State::REASONS.iter().position(|known| *known == reason).map(|index| self.0[index].as_str())
    }
}

/// A GitHub repository as `owner/name`, in lower case.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
struct Repository(String);

impl TryFrom<String> for Repository {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        name::repository(&text).map(Self)
    }
}

/// The key of a Jira project, in upper case.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Project(pub String);

impl TryFrom<String> for Project {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let key = text.trim();
        let is_key = key.starts_with(|c: char| c.is_ascii_alphabetic())
            && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        is_key
            .then(|| Self(key.to_uppercase()))
            .ok_or_else(|| format!("{text:?} is not the key of a Jira project, such as SEC"))
    }
}

/// A TOML date, or one in quotes.
fn date<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Time>, D::Error> {
    let value = toml::Value::deserialize(input)?;
    let text = value.as_str().map(String::from).or_else(|| value.as_datetime().map(ToString::to_string));
    let read =
        |text: String| time::parse(&text).or_else(|| time::parse(&time::parse_date(&text)?.to_string()));
    text.and_then(read).map(Some).ok_or_else(|| de::Error::custom("write the date as 2026-01-31"))
}

/// Where one tracker's tickets go, and what its resolutions are called.
#[derive(Clone, Debug)]
pub struct Target {
    pub system: System,
    default_place: String,
    teams: Vec<(String, String)>,
    pub resolutions: Resolutions,
}

impl Target {
    pub fn place_of(&self, team: Option<&str>) -> &str {
        // CODEOWNERS writes `@acme/web` where people write `acme/web`.
        let plain = |name: &str| name.trim_start_matches('@').to_lowercase();
        let own = team.and_then(|team| self.teams.iter().find(|(name, _)| plain(name) == plain(team)));
        own.map_or(&self.default_place, |(_, place)| place)
    }

    pub fn places(&self) -> impl Iterator<Item = &String> {
        self.teams.iter().map(|(_, place)| place).chain([&self.default_place])
    }
}

impl TicketsConfig {
    pub fn targets(&self) -> Vec<Target> {
        let reason = |reason: &StateReason| match reason {
            StateReason::Completed => "completed",
            StateReason::NotPlanned => "not_planned",
        };
        let github = self.github.as_ref().map(|config| Target {
            system: System::GitHub,
            default_place: config.repository.0.clone(),
            teams: config.teams.iter().map(|(team, place)| (team.clone(), place.0.clone())).collect(),
            resolutions: config.resolutions.or_defaults(|own| reason(own), "completed", "not_planned"),
        });
        let jira = self.jira.as_ref().map(|config| Target {
            system: System::Jira,
            default_place: config.project.0.clone(),
            teams: config.teams.iter().map(|(team, place)| (team.clone(), place.0.clone())).collect(),
            resolutions: config.resolutions.or_defaults(String::as_str, "Done", "Won't Do"),
        });
        github.into_iter().chain(jira).collect()
    }

    /// The choice of alerts as the outbox reads it. A tracker that has left the config keeps a row,
    /// so that its tickets stay in the outbox.
    pub fn policies(&self) -> [Policy; 2] {
        let pattern = |glob: &String| {
            let part = |c: char| match c {
                '*' => ".*".to_owned(),
                c if c.is_ascii_alphanumeric() => c.to_string(),
                c => format!("\\x{{{:x}}}", u32::from(c)),
            };
            glob.trim().to_lowercase().chars().map(part).collect::<String>()
        };
        let severities = ["low", "medium", "high", "critical"];
        [(System::GitHub, self.github.is_some()), (System::Jira, self.jira.is_some())].map(
            |(target_system, is_enabled)| Policy {
                version: 0,
                target_system,
                is_enabled,
                severities: self.min_severity.map(|least| severities[least as usize..].to_vec()),
                kev: self.kev,
                repository_pattern: (self.repositories.as_ref())
                    .map(|globs| format!("^(?:{})$", globs.iter().map(pattern).join("|"))),
                opened_since: self.opened_since,
            },
        )
    }
}

//! Reads an alert as GitHub's REST API and webhooks give it.
//!
//! Only what identifies the alert and gives its state must be well formed. A withdrawal, above
//! all, must never be lost to a detail that GitHub has retyped, so other fields are read leniently.

use anyhow::{Context, Result};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::tables::Observation;
use crate::json::{Text, optional_time};

pub const ALERT_EVENT: &str = "dependabot_alert";

#[derive(Deserialize)]
struct Webhook<'a> {
    #[serde(borrow)]
    action: Option<Text<'a>>,
    alert: Option<Alert<'a>>,
    repository: Option<Repository<'a>>,
}

#[derive(Debug, Default, Deserialize)]
pub struct Repository<'a> {
    pub id: Option<i64>,
    #[serde(borrow)]
    pub full_name: Option<Text<'a>>,
    pub private: Option<bool>,
}

#[derive(Deserialize)]
struct Alert<'a> {
    number: Option<i64>,
    #[serde(borrow)]
    state: Option<Text<'a>>,
    id: Option<i64>,
    node_id: Option<Text<'a>>,
    html_url: Option<Text<'a>>,
    created_at: Option<Text<'a>>,
    updated_at: Option<Text<'a>>,
    fixed_at: Option<Text<'a>>,
    dismissed_at: Option<Text<'a>>,
    auto_dismissed_at: Option<Text<'a>>,
    withdrawn_at: Option<Text<'a>>,
    dismissed_by: Option<User<'a>>,
    dismissed_reason: Option<Text<'a>>,
    dismissed_comment: Option<Text<'a>>,
    assignees: Option<Vec<User<'a>>>,
    dependency: Option<Dependency<'a>>,
    security_advisory: Option<Advisory<'a>>,
    security_vulnerability: Option<Vulnerability<'a>>,
    repository: Option<Repository<'a>>,
    /// These mark the alerts of code scanning, secret scanning and the retired vulnerability event.
    #[serde(alias = "secret_type", alias = "affected_package_name")]
    rule: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct User<'a> {
    #[serde(borrow)]
    login: Option<Text<'a>>,
}

#[derive(Default, Deserialize)]
struct Dependency<'a> {
    #[serde(borrow)]
    package: Option<Package<'a>>,
    manifest_path: Option<Text<'a>>,
    scope: Option<Text<'a>>,
    relationship: Option<Text<'a>>,
}

#[derive(Default, Deserialize)]
struct Package<'a> {
    #[serde(borrow)]
    ecosystem: Option<Text<'a>>,
    name: Option<Text<'a>>,
}

#[derive(Default, Deserialize)]
struct Advisory<'a> {
    #[serde(borrow)]
    ghsa_id: Option<Text<'a>>,
    cve_id: Option<Text<'a>>,
    summary: Option<Text<'a>>,
    severity: Option<Text<'a>>,
}

#[derive(Default, Deserialize)]
struct Vulnerability<'a> {
    #[serde(borrow)]
    severity: Option<Text<'a>>,
    first_patched_version: Option<Patched<'a>>,
}

#[derive(Deserialize)]
struct Patched<'a> {
    #[serde(borrow)]
    identifier: Option<Text<'a>>,
}

/// The members of an alert without which an observation means nothing.
const ESSENTIAL: [&str; 4] = ["number", "state", "updated_at", "repository"];

/// An alert with a mistyped detail, without the members that do not fit.
fn without_misfits(alert: &mut Value) {
    let Some(members) = alert.as_object_mut() else { return };
    members.retain(|name, value| {
        let alone = Value::Object([(name.clone(), value.clone())].into_iter().collect());
        ESSENTIAL.contains(&name.as_str()) || Alert::deserialize(&alone).is_ok()
    });
}

/// Parses `text`; failing that, parses it again without the misfits of the alert at `pointer`.
fn leniently<'a, T: Deserialize<'a>>(text: &'a str, pointer: &str) -> Result<T> {
    serde_json::from_str(text).or_else(|error| {
        let Ok(mut value) = serde_json::from_str::<Value>(text) else { return Err(error.into()) };
        value.pointer_mut(pointer).map(without_misfits);
        T::deserialize(value).map_err(|_| error.into())
    })
}

/// Fills in `row` from the body of a REST reply.
pub fn read_rest<'a>(text: &'a str, row: &mut Observation<'a>) -> Result<()> {
    let mut alert: Alert = leniently(text, "")?;
    identify(row, alert.repository.take(), alert.number);
    describe(row, alert)?;
    row.github_state.as_ref().context("the alert has no `state`")?;
    row.effect = Some("snapshot");
    Ok(())
}

/// Fills in `row` from a webhook's payload. One of another event gives only its action.
pub fn read_webhook<'a>(text: &'a str, row: &mut Observation<'a>) -> Result<()> {
    if row.event_name.as_deref().is_some_and(|event| event != ALERT_EVENT) {
        row.action_name = crate::json::salvage(text.as_bytes(), &["action"]).map(Text::from);
        return Ok(());
    }
    let Webhook { action, alert, repository } = leniently(text, "/alert")?;
    row.action_name = action;
    // An observation log need not name the event, and `security_advisory` has a `withdrawn` action too.
    let alert = match alert.filter(|alert| alert.rule.is_none()) {
        None if row.event_name.is_none() && row.alert_number.is_none() => return Ok(()),
        alert => alert.context("the payload has no `alert`")?,
    };
    row.event_name = Some(ALERT_EVENT.into());
    identify(row, repository, alert.number);
    row.repository_id.zip(row.alert_number).context("the payload lacks `repository.id` or `alert.number`")?;
    let is_withdrawal =
        [&row.action_name, &alert.state].iter().any(|word| word.as_deref() == Some("withdrawn"));
    let described = describe(row, alert);
    if is_withdrawal {
        row.effect = Some("withdrawal");
        return Ok(());
    }
    described?;
    row.github_state.as_ref().context("the alert has no `state`")?;
    row.effect = Some("snapshot");
    Ok(())
}

/// What the envelope already says stands.
fn identify<'a>(row: &mut Observation<'a>, repository: Option<Repository<'a>>, number: Option<i64>) {
    let Repository { id, full_name, private } = repository.unwrap_or_default();
    row.repository_id = row.repository_id.or(id);
    row.repository_name = row.repository_name.take().or(full_name);
    row.is_private = row.is_private.or(private);
    row.alert_number = row.alert_number.or(number);
}

fn describe<'a>(row: &mut Observation<'a>, alert: Alert<'a>) -> Result<()> {
    let (dependency, advisory) =
        (alert.dependency.unwrap_or_default(), alert.security_advisory.unwrap_or_default());
    let (package, vulnerability) =
        (dependency.package.unwrap_or_default(), alert.security_vulnerability.unwrap_or_default());
    let time = |text: Option<Text>| crate::time::parse(&text?);
    let severity = vulnerability.severity.or(advisory.severity);
    row.github_state = alert.state;
    row.created_at = time(alert.created_at);
    row.fixed_at = time(alert.fixed_at);
    row.dismissed_at = time(alert.dismissed_at).max(time(alert.auto_dismissed_at));
    row.withdrawn_at = time(alert.withdrawn_at);
    row.dismissed_by = alert.dismissed_by.and_then(|user| user.login);
    row.dismissed_reason = alert.dismissed_reason;
    row.dismissed_comment = alert.dismissed_comment;
    row.assignees = Some(crate::json::items(alert.assignees).filter_map(|user| user.login).collect());
    row.severity = severity.map(|word| if &*word == "moderate" { "medium".into() } else { word });
    (row.ghsa_id, row.cve_id, row.summary) = (advisory.ghsa_id, advisory.cve_id, advisory.summary);
    (row.ecosystem, row.package_name) = (package.ecosystem, package.name);
    (row.manifest_path, row.scope, row.relationship) =
        (dependency.manifest_path, dependency.scope, dependency.relationship);
    row.fixed_version = vulnerability.first_patched_version.and_then(|version| version.identifier);
    (row.html_url, row.github_alert_id, row.github_node_id) = (alert.html_url, alert.id, alert.node_id);
    row.updated_at = optional_time("updated_at", alert.updated_at.as_ref())?;
    Ok(())
}

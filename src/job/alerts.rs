//! Reading alerts for people: the lake's counts, and one alert with its timeline.

use std::collections::BTreeMap;
use std::str::FromStr;

use anyhow::{Context, Result, bail};
use datafusion::common::ScalarValue;
use datafusion::prelude::{col, lit};
use serde::{Deserialize, Serialize};

use crate::alert::fold::with_line_at;
use crate::query::Session;
use crate::time::Time;

#[derive(Debug)]
pub struct Summary {
    /// The row of `sync_metrics`.
    pub metrics: BTreeMap<String, i64>,
    pub last_delivery_at: Option<Time>,
}

impl Summary {
    pub async fn read(session: &Session) -> Result<Self> {
        let last = "select max(observed_at) as at from stored.observation where kind = 'webhook'";
        let (mut metrics, mut last) =
            tokio::try_join!(session.rows("select * from sync_metrics", &[]), session.values(last, &[]))?;
        Ok(Self { metrics: metrics.pop().unwrap_or_default(), last_delivery_at: last.pop() })
    }
}

/// An alert as people name it: `owner/repo#42`.
#[derive(Clone, Debug)]
pub struct AlertName {
    pub repository: String,
    pub number: i64,
}

impl FromStr for AlertName {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts = text.trim().rsplit_once('#').filter(|(repository, _)| repository.split('/').count() == 2);
        let (repository, number) = parts.context("name an alert as owner/repo#NUMBER")?;
        Ok(Self {
            repository: repository.into(),
            number: number.parse().context("an alert's number follows the #")?,
        })
    }
}

impl std::fmt::Display for AlertName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}#{}", self.repository, self.number)
    }
}

/// The id of the repository that was last seen under `name`, in any letter case. An old name still
/// works until another repository takes it.
pub async fn repository_id(session: &Session, name: &str) -> Result<Option<i64>> {
    let sql = "select repository_id from stored.observation
               where lower(repository_name) = $1 and effect is not null order by observed_at desc limit 1";
    Ok(session.values(sql, &[name.to_lowercase().into()]).await?.pop())
}

#[derive(Debug, Serialize)]
pub struct Alert {
    /// Its row of `dependabot_alert_projection`.
    #[serde(flatten)]
    pub fields: serde_json::Map<String, serde_json::Value>,
    pub timeline: Vec<Step>,
}

/// One observation, and what it did.
#[derive(Debug, Deserialize, Serialize)]
pub struct Step {
    pub observed_at: Time,
    pub lake_commit: i64,
    pub kind: String,
    pub action_name: Option<String>,
    pub github_state: Option<String>,
    pub delivery_id: Option<String>,
    pub payload_sha256: Option<String>,
    pub detail: Option<String>,
    /// `duplicate` or `quarantined`.
    pub disposition: Option<String>,
    pub is_late: Option<bool>,
    pub lifecycle_before: Option<String>,
    pub lifecycle: Option<String>,
}

pub async fn alert(session: &Session, name: &AlertName) -> Result<Alert> {
    let (id, with_repeats) =
        tokio::try_join!(repository_id(session, &name.repository), session.with_stored("alert_repeat"))?;
    let Some(id) = id else {
        bail!("the lake has no alerts of {}; `vulnlake sync dependabot` fetches them", name.repository);
    };
    // Every step is wanted, so this alert is folded from its first observation.
    let repeats = with_repeats.sql("select * from alert_repeat").await?;
    let whole = session.at(with_line_at(session.snapshot(), 0)).with_frame("alert_repeat", repeats);
    let is_this = col("repository_id").eq(lit(id)).and(col("alert_number").eq(lit(name.number)));
    let whole =
        whole.with_frame("alert_event", whole.sql("select * from alert_event").await?.filter(is_this)?);
    let whole = whole.with_stored("alert_step").await?;

    let key = [ScalarValue::from(id), name.number.into()];
    let (fields, timeline) = tokio::try_join!(
        whole.rows("select * from dependabot_alert_projection", &[]),
        whole.rows("select * from alert_timeline where repository_id = $1 and alert_number = $2 order by lake_commit, position", &key),
    )?;
    let fields = fields.into_iter().next().with_context(|| format!("the lake has no alert {name}"))?;
    Ok(Alert { fields, timeline })
}

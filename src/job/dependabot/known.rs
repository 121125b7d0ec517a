//! What the lake knows already, and which observations are news to it.

use std::collections::BTreeMap;

use anyhow::Result;
use bytes::Bytes;
use chrono::TimeDelta;
use serde::Deserialize;
use serde_json::Value;

use crate::alert::AlertKey;
use crate::alert::repository::{REPOSITORY, Sighting};
use crate::alert::sync_tables::{MEMO, Memo};
use crate::alert::tables::{OBSERVATION, Observation};
use crate::alert::{Envelope, Kind};
use crate::digest;
use crate::query::Session;
use crate::time::{self, Time};
use crate::upstream::repository::Repository;

/// GitHub archives an alert two years after it closed. A week less allows for how it counts them.
const ARCHIVED_AFTER: TimeDelta = TimeDelta::days(723);

/// A row of the view `alert_known`.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct KnownAlert {
    repository_id: i64,
    alert_number: i64,
    pub repository_name: Option<String>,
    is_tracked: bool,
    is_withdrawn: bool,
    has_api_410: bool,
    pub missing_since: Option<Time>,
    closed_at: Option<Time>,
    /// Of the last body, if REST gave it.
    fingerprint: Option<String>,
    seen_at: Option<Time>,
    refused_at: Option<Time>,
}

impl KnownAlert {
    pub fn may_be_archived(&self) -> bool {
        self.closed_at.is_some_and(|at| time::now() - at >= ARCHIVED_AFTER)
    }

    /// Whether GitHub should still have it.
    pub fn is_expected(&self) -> bool {
        self.is_tracked && !self.is_withdrawn && !self.may_be_archived()
    }

    /// The fingerprint of the one body that would be no news.
    pub fn settled_fingerprint(&self) -> Option<&str> {
        self.fingerprint.as_deref().filter(|_| self.missing_since.is_none())
    }
}

/// Something that GitHub answered, dated by when it was asked.
#[derive(Debug, Default)]
pub struct Observed {
    pub kind: Kind,
    pub at: Time,
    /// An organisation's list leaves this to the body.
    pub repository: Option<Repository>,
    pub number: Option<i64>,
    pub detail: Option<String>,
    pub body: Option<Bytes>,
}

impl Observed {
    pub fn of(kind: Kind, at: Time, repository: &Repository, number: Option<i64>) -> Self {
        Self { kind, at, repository: Some(repository.clone()), number, ..Self::default() }
    }

    pub fn saying(self, detail: String) -> Self {
        Self { detail: Some(detail), ..self }
    }

    pub fn row(&self) -> Observation<'_> {
        let repository = self.repository.as_ref();
        let name = repository.map(|repository| repository.full_name.as_str()).filter(|name| !name.is_empty());
        let mut row = Envelope {
            kind: self.kind,
            observed_at: self.at,
            repository_id: repository.map(|repository| repository.id),
            repository_name: name.map(Into::into),
            is_private: repository.and_then(|repository| repository.private),
            alert_number: self.number,
            detail: self.detail.as_deref().map(Into::into),
            body: self.body.as_deref(),
            ..Envelope::default()
        }
        .parse();
        if row.effect.is_some() && row.repository_id.zip(row.alert_number).is_none() {
            (row.effect, row.error) = (None, Some("the alert lacks `repository.id` or `number`".into()));
        }
        row
    }
}

/// An observation as far as telling news goes.
#[derive(Clone, Debug)]
pub struct Gist {
    pub key: AlertKey,
    pub fingerprint: Option<[u8; 8]>,
}

impl Gist {
    pub fn of(row: &Observation) -> Self {
        let key = AlertKey {
            repository_id: row.repository_id.unwrap_or_default(),
            alert_number: row.alert_number.unwrap_or_default(),
        };
        Self { key, fingerprint: row.body_digest.map(|_| fingerprint(row)) }
    }
}

/// The same for an alert whichever endpoint gave it: only an organisation's list embeds the
/// repository. EPSS is left out too, as it would make every alert news every day.
fn fingerprint(row: &Observation) -> [u8; 8] {
    let text = match row.raw_json.map(serde_json::from_str) {
        Some(Ok(Value::Object(mut alert))) => {
            alert.remove("repository");
            alert.get_mut("security_advisory").and_then(Value::as_object_mut).map(|own| own.remove("epss"));
            let mut alert = Value::Object(alert);
            alert.sort_all_objects();
            alert.to_string()
        }
        _ => hex::encode(row.body_digest.unwrap_or_default()),
    };
    let privacy = if row.is_private == Some(true) { "private" } else { "public" };
    digest::fingerprint([&text, row.repository_name.as_deref().unwrap_or_default(), privacy]).to_be_bytes()
}

#[derive(Debug, Default)]
pub struct Known {
    pub alerts: BTreeMap<AlertKey, KnownAlert>,
    pub repositories: BTreeMap<i64, Sighting>,
    pub memos: BTreeMap<String, Memo>,
}

impl Known {
    /// With `only`, just the alerts of that repository.
    pub async fn read(session: &Session, only: Option<i64>) -> Result<Self> {
        let filter = only.map(|id| format!("where repository_id = {id}")).unwrap_or_default();
        let alerts = format!("select * from alert_known {filter}");
        let rest = async {
            match only {
                Some(_) => Ok(Default::default()),
                None => tokio::try_join!(
                    session.rows_if_stored::<Sighting>(&REPOSITORY, "select * from repository_state", &[]),
                    session.rows_if_stored::<Memo>(&MEMO, "select * from stored.dependabot_memo", &[]),
                ),
            }
        };
        let (alerts, (repositories, memos)) =
            tokio::try_join!(session.rows_if_stored::<KnownAlert>(&OBSERVATION, &alerts, &[]), rest)?;
        let key =
            |row: &KnownAlert| AlertKey { repository_id: row.repository_id, alert_number: row.alert_number };
        Ok(Self {
            alerts: alerts.into_iter().map(|row| (key(&row), row)).collect(),
            repositories: repositories.into_iter().map(|row| (row.repository_id, row)).collect(),
            memos: memos.into_iter().map(|row| (row.subject.clone(), row)).collect(),
        })
    }

    pub fn alerts_of(&self, repository_id: i64) -> impl Iterator<Item = (&AlertKey, &KnownAlert)> {
        let key = |alert_number| AlertKey { repository_id, alert_number };
        self.alerts.range(key(i64::MIN)..=key(i64::MAX))
    }

    /// Takes in an observation, and says whether it is news.
    pub fn learn(&mut self, observed: &Observed, gist: &Gist) -> bool {
        let at = observed.at;
        let alert = self.alerts.entry(gist.key).or_default();
        match observed.kind {
            Kind::Api200 => {
                let fingerprint = gist.fingerprint.map(hex::encode);
                let is_news = alert.settled_fingerprint() != fingerprint.as_deref();
                (alert.fingerprint, alert.missing_since) = (fingerprint, None);
                alert.seen_at = alert.seen_at.max(is_news.then_some(at));
                is_news
            }
            Kind::Api404 | Kind::ListAbsent => {
                let is_news =
                    alert.is_expected() && alert.missing_since.is_none() && alert.seen_at < Some(at);
                alert.missing_since = alert.missing_since.or(is_news.then_some(at));
                is_news
            }
            Kind::Api410 => {
                alert.is_withdrawn = true;
                !std::mem::replace(&mut alert.has_api_410, true)
            }
            Kind::AccessError if observed.number.is_some() => {
                alert.refused_at.replace(at).is_none_or(|refused_at| Some(refused_at) < alert.seen_at)
            }
            _ => true,
        }
    }

    /// Takes in what was seen of a repository, and says whether it is news.
    pub fn meet(&mut self, new: &Sighting) -> bool {
        let is_repeat = self.repositories.get(&new.repository_id).is_some_and(|old| {
            *new == Sighting { last_walk_at: new.last_walk_at, observed_at: new.observed_at, ..old.clone() }
        });
        if !is_repeat {
            self.repositories.insert(new.repository_id, new.clone());
        }
        !is_repeat
    }
}

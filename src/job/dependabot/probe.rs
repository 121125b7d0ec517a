//! What one alert's own endpoint says. This is the only place where a 410 becomes a withdrawal.

use anyhow::{Result, bail};
use reqwest::StatusCode;

use super::fault::{Unreadable, reason};
use super::known::{KnownAlert, Observed};
use super::ledger::Ledger;
use crate::alert::AlertKey;
use crate::alert::Kind;
use crate::upstream::github::GitHub;
use crate::upstream::repository::{self, Repository};
use crate::upstream::{HttpError, Reply};

#[derive(Debug)]
pub enum Answer {
    Present(Box<Reply>),
    NotFound,
    Withdrawn,
    Forbidden(HttpError),
    /// A 410 that may mean something else, and why.
    Doubtful(String),
}

/// One alert of a repository whose id has just been checked against its name.
pub struct Probe<'a> {
    pub github: &'a GitHub,
    pub repository: &'a Repository,
    pub number: i64,
}

/// The shortest list of a repository's alerts, which tells whether they can be read.
pub async fn glance(github: &GitHub, repository: &Repository) -> Result<Reply, HttpError> {
    github.send(github.get(&repository.path("dependabot/alerts")).query("per_page", 1)).await
}

impl Probe<'_> {
    pub fn path(&self) -> String {
        self.repository.path(&format!("dependabot/alerts/{}", self.number))
    }

    pub fn observed(&self, kind: Kind, reply: &Reply) -> Observed {
        Observed::of(kind, reply.requested_at, self.repository, Some(self.number))
    }

    /// Asks with no ETag: a missing alert returns only with a body.
    pub async fn ask(&self, ledger: &mut Ledger) -> Result<Answer> {
        self.record(ledger, self.github.send(self.github.get(&self.path())).await?).await
    }

    /// Records a reply of the alert's own endpoint. One that says nothing of the alert is an error.
    pub async fn record(&self, ledger: &mut Ledger, reply: Reply) -> Result<Answer> {
        let refused = |detail| self.observed(Kind::AccessError, &reply).saying(detail);
        let (observed, answer) = match reply.status {
            StatusCode::OK => {
                let body = Some(reply.body.clone());
                (Observed { body, ..self.observed(Kind::Api200, &reply) }, Answer::Present(reply.into()))
            }
            StatusCode::NOT_FOUND => (self.observed(Kind::Api404, &reply), Answer::NotFound),
            StatusCode::FORBIDDEN => (refused(reason(&reply.refusal())), Answer::Forbidden(reply.refusal())),
            StatusCode::GONE => match self.doubt(ledger).await? {
                None => (self.observed(Kind::Api410, &reply), Answer::Withdrawn),
                Some(doubt) => {
                    let doubt = format!("410, which is not taken as a withdrawal: {doubt}");
                    (refused(doubt.clone()), Answer::Doubtful(doubt))
                }
            },
            _ => bail!(reply.refusal()),
        };
        match ledger.observe(observed) {
            (_, Some(error)) => bail!(Unreadable(error)),
            _ => Ok(answer),
        }
    }

    /// What else a 410 could mean. GitHub is asked after it, so nothing that changed before escapes.
    async fn doubt(&self, ledger: &Ledger) -> Result<Option<String>> {
        let Repository { id, full_name, .. } = self.repository;
        let key = AlertKey { repository_id: *id, alert_number: self.number };
        if ledger.known.alerts.get(&key).is_some_and(KnownAlert::may_be_archived) {
            return Ok(Some("the alert closed two years ago, and GitHub archives those".into()));
        }
        let list = glance(self.github, self.repository).await?;
        if list.status != StatusCode::OK {
            return Ok(Some(format!("the repository's list answers {}", reason(&list.refusal()))));
        }
        let is_same = repository::named(self.github, full_name).await?.id == *id;
        Ok((!is_same).then(|| format!("{full_name} is now the name of another repository")))
    }
}

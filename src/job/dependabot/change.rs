//! Dismissing or reopening one alert on GitHub. Whatever GitHub answers is recorded.

use anyhow::{Context, Result, bail};
use reqwest::{Method, StatusCode};
use serde_json::{Value, json};

use super::fault::reason;
use super::ledger::Ledger;
use super::probe::{Answer, Probe};
use super::{Target, login};
use crate::alert::Kind;
use crate::job::alerts::{AlertName, repository_id};
use crate::job::config::Config;
use crate::lake::Lake;
use crate::query::Session;
use crate::upstream::http::{Http, Once};
use crate::upstream::{Request, repository};

#[derive(Debug)]
pub enum Change {
    Dismiss { reason: String, comment: Option<String> },
    Reopen,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Outcome {
    Changed,
    AlreadySo,
}

impl Change {
    fn body(&self) -> Value {
        match self {
            Self::Reopen => json!({"state": "open"}),
            Self::Dismiss { reason, comment } => {
                let mut body = json!({"state": "dismissed", "dismissed_reason": reason});
                if let Some(comment) = comment {
                    body["dismissed_comment"] = json!(comment);
                }
                body
            }
        }
    }

    fn shows_in(&self, alert: &Value) -> bool {
        self.body().as_object().into_iter().flatten().all(|(field, wanted)| alert[field] == *wanted)
    }
}

/// An error means that the alert is not known to be as it was wanted.
pub async fn change(lake: &Lake, config: &Config, name: &AlertName, change: &Change) -> Result<Outcome> {
    let target = Target::repository(&name.repository)?;
    let github = login(&Http::new(&config.http)?, config)?.scoped(target.scope());
    let stored = async { repository_id(&Session::new(lake, lake.head().await?)?, target.name()).await };
    let (repository, stored) = tokio::join!(repository::named(&github, target.name()), stored);
    let (repository, stored) = (repository?, stored?);
    if stored.is_some_and(|stored| stored != repository.id) {
        bail!(
            "{target} is now the name of another repository than the lake knows by it, so nothing was changed; \
             run `vulnlake sync dependabot`, and name the alert as the lake then does"
        );
    }
    let mut ledger = Ledger::open(lake, Some(repository.id)).await?;
    // A lake of another host is refused before GitHub is changed.
    ledger.note_host(&repository);
    ledger.commit().await?;

    let probe = Probe { github: &github, repository: &repository, number: name.number };
    let outcome = send(&probe, &mut ledger, change).await.with_context(|| name.to_string());
    let is_changed = matches!(outcome, Ok(Outcome::Changed));
    ledger.commit().await.context(match is_changed {
        true => "GitHub has made the change, but the lake has not stored it; the next sync will",
        false => "cannot store GitHub's answer",
    })?;
    outcome
}

async fn send(probe: &Probe<'_>, ledger: &mut Ledger, change: &Change) -> Result<Outcome> {
    let request = Request::new(Method::PATCH, probe.github.url(&probe.path())).json(&change.body());
    let (failure, if_so) = match probe.github.send_once(request).await? {
        Once::Unclear(error) => (error, Outcome::Changed),
        Once::Answered(reply) => match reply.status {
            StatusCode::CONFLICT | StatusCode::UNPROCESSABLE_ENTITY => {
                ledger.observe(probe.observed(Kind::WriteConflict, &reply).saying(reason(&reply.refusal())));
                if reply.status != StatusCode::CONFLICT {
                    bail!(reply.refusal());
                }
                (reply.refusal(), Outcome::AlreadySo)
            }
            // GitHub also says this to a token that may read the alert but not change it.
            StatusCode::NOT_FOUND => {
                (reply.refusal_with("the token may lack write access"), Outcome::AlreadySo)
            }
            _ => return present(probe.record(ledger, *reply).await?).map(|_| Outcome::Changed),
        },
    };
    let answer = probe.ask(ledger).await.with_context(|| format!("{failure}; and then"))?;
    let alert = present(answer)?;
    if change.shows_in(&alert) {
        return Ok(if_so);
    }
    let state = itertools::join(
        ["state", "dismissed_reason"].iter().filter_map(|field| alert[*field].as_str()),
        " as ",
    );
    bail!("{failure}; the alert is {state}")
}

fn present(answer: Answer) -> Result<Value> {
    match answer {
        Answer::Present(reply) => Ok(reply.json()?),
        Answer::Withdrawn => {
            bail!("GitHub has withdrawn the alert, so it cannot be changed; the lake has recorded that")
        }
        Answer::NotFound => bail!("GitHub has no such alert, or hides it from the token"),
        Answer::Forbidden(error) => bail!(error),
        Answer::Doubtful(doubt) => bail!("GitHub answered {doubt}"),
    }
}

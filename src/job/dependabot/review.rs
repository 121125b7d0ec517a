//! The second half of a sync: whether each repository can be read, and what became of the alerts
//! that no list showed. It follows every walk, so a move between two targets is no absence.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, anyhow, bail};
use chrono::TimeDelta;

use super::fault::{Unreadable, denial, is_fatal, reason};
use super::known::{KnownAlert, Observed};
use super::probe::{Answer, Probe, glance};
use super::round::Walk;
use super::{Job, Target};
use crate::alert::AlertKey;
use crate::alert::Kind;
use crate::time::{self, Time};
use crate::upstream::github::GitHub;
use crate::upstream::repository::{self, Repository};

const ARCHIVED: &str = "the repository is archived";
const NOT_FOUND: &str = "the repository is deleted, or hidden from the token";
/// An organisation's list does not tell a clean repository from an unreadable one, and asking costs a request.
const RECHECK_AFTER: TimeDelta = TimeDelta::days(1);
/// A missing alert waits this share of the time that it has been missing, up to a limit.
const PROBE_WAIT_DIVISOR: i32 = 4;
const LONGEST_PROBE_WAIT: TimeDelta = TimeDelta::days(30);

fn probe_subject(key: AlertKey) -> String {
    format!("probe/{}/{}", key.repository_id, key.alert_number)
}

/// One repository under review.
struct Case<'a> {
    github: GitHub,
    target: &'a Target,
    began_at: Time,
    /// As this run's lists gave it, or else as it was last known. The name may then be empty.
    repository: Repository,
    is_listed: bool,
}

impl Job<'_> {
    pub(super) fn repositories_with_alerts(&self) -> BTreeSet<i64> {
        self.present.iter().map(|key| key.repository_id).collect()
    }

    /// A repository as the lake last knew it.
    fn remembered(&self, id: i64) -> Repository {
        let known = &self.ledger.known;
        match known.repositories.get(&id) {
            Some(old) => Repository {
                id,
                full_name: old.repository_name.clone(),
                private: old.is_private,
                archived: Some(old.is_archived),
                html_url: None,
            },
            None => {
                let named = known.alerts_of(id).filter_map(|(_, alert)| alert.repository_name.clone()).last();
                Repository { id, full_name: named.unwrap_or_default(), ..Repository::default() }
            }
        }
    }

    /// The repositories that were under `target` when the lake last heard of them.
    pub(super) fn repositories_under(&self, target: &Target) -> BTreeMap<i64, Repository> {
        let known = &self.ledger.known;
        let met = known.repositories.values();
        let met = met.filter(|old| old.target == target.name() || target.covers(&old.repository_name));
        let unmet = known.alerts.iter().filter(|(key, alert)| {
            alert.repository_name.as_ref().is_some_and(|name| target.covers(name))
                && !known.repositories.contains_key(&key.repository_id)
        });
        let ids: BTreeSet<_> =
            met.map(|old| old.repository_id).chain(unmet.map(|(key, _)| key.repository_id)).collect();
        ids.into_iter().map(|id| (id, self.remembered(id))).collect()
    }

    /// Reviews the repositories of a finished walk, and those that it lost and no walk `reached`.
    pub(super) async fn review(&mut self, walk: &mut Walk<'_>, reached: &mut BTreeSet<i64>) -> Result<()> {
        let lost = self.repositories_under(walk.target).into_keys().filter(|id| reached.insert(*id));
        let all: Vec<_> = lost.map(|id| (id, None)).chain(std::mem::take(&mut walk.repositories)).collect();
        for (id, listed) in all {
            let case = Case {
                github: self.github.scoped(walk.target.scope()),
                target: walk.target,
                began_at: walk.began_at,
                is_listed: listed.is_some(),
                repository: listed.unwrap_or_else(|| self.remembered(id)),
            };
            let name = case.repository.full_name.clone();
            match self.review_repository(case).await.context(name) {
                Err(error) if is_fatal(&error) => return Err(error),
                outcome => walk.errors.extend(outcome.err()),
            }
            self.commit_if_due().await?;
        }
        Ok(())
    }

    /// The absent alerts of a repository that it is time to ask for.
    fn due(&self, id: i64) -> Vec<AlertKey> {
        let is_due = |key: AlertKey, alert: &KnownAlert| {
            let Some(since) = alert.missing_since.filter(|_| !self.is_full) else { return true };
            let wait = ((time::now() - since) / PROBE_WAIT_DIVISOR).min(LONGEST_PROBE_WAIT);
            self.ledger.recall::<()>(&probe_subject(key)).is_none_or(|((), at)| time::now() - at >= wait)
        };
        let absent = self.ledger.known.alerts_of(id).filter(|(key, _)| !self.present.contains(key));
        absent
            .filter(|(key, alert)| alert.is_expected() && is_due(**key, alert))
            .map(|(key, _)| *key)
            .collect()
    }

    fn has_alerts(&self, repository_id: i64) -> bool {
        let first = self.present.range(AlertKey { repository_id, alert_number: i64::MIN }..).next();
        first.is_some_and(|key| key.repository_id == repository_id)
    }

    async fn review_repository(&mut self, case: Case<'_>) -> Result<()> {
        let (id, target) = (case.repository.id, case.target.name());
        let is_read = self.has_alerts(id) || self.readable.contains(&id);
        let has_due = !self.due(id).is_empty();
        if case.is_listed && (if is_read { !has_due } else { case.repository.is_archived() }) {
            self.ledger.sight(&case.repository, target, (!is_read).then(|| ARCHIVED.into()));
            return Ok(());
        }
        // The last check stands for a while, unless something speaks against it.
        let subject = format!("repository/{id}");
        let last = self.ledger.known.repositories.get(&id).map(|old| old.unreadable_reason.clone());
        if let Some(((was_listed, reason), at)) = self.ledger.recall::<(bool, Option<String>)>(&subject)
            && time::now() - at < RECHECK_AFTER
            && !self.is_full
            && (was_listed, Some(&reason)) == (case.is_listed, last.as_ref())
            && (if reason.is_some() { !is_read } else { !has_due && case.is_listed })
        {
            self.ledger.sight(&case.repository, target, reason);
            return Ok(());
        }
        let is_listed = case.is_listed;
        self.examine(case, is_read, has_due).await?;
        let reason = self.ledger.known.repositories.get(&id).and_then(|new| new.unreadable_reason.clone());
        if is_read { Ok(()) } else { self.ledger.note(subject, &(is_listed, reason)) }
    }

    async fn examine(&mut self, mut case: Case<'_>, is_read: bool, has_due: bool) -> Result<()> {
        let target = case.target.name();
        // A name may have passed to another repository since it was listed.
        if has_due || !case.is_listed {
            let name = Some(case.repository.full_name.as_str()).filter(|name| !name.is_empty());
            let Some(found) = repository::locate(&case.github, case.repository.id, name).await? else {
                // Only an organisation's list would have shown its alerts.
                if case.target.is_organization() {
                    self.due(case.repository.id).into_iter().for_each(|key| self.mark_absent(&case, key));
                }
                self.ledger.sight(&case.repository, target, (!is_read).then(|| NOT_FOUND.into()));
                return Ok(());
            };
            case.repository = found;
        }
        let (Case { github, repository, .. }, name) = (&case, &case.repository.full_name);
        let has_left = !is_read && !case.is_listed && !case.target.covers(name);
        let reading = match (is_read, repository.is_archived(), has_left) {
            (true, ..) => Ok(Vec::new()),
            (false, true, _) => {
                self.ledger.sight(repository, target, Some(ARCHIVED.into()));
                return Ok(());
            }
            (false, false, true) => self.list(github, case.target, Some(repository)).await,
            (false, false, false) => {
                let reply = glance(github, repository).await.and_then(|reply| reply.accepted());
                reply.map(|_| Vec::new()).map_err(Into::into)
            }
        };
        if let Some(denial) = reading.as_ref().err().and_then(denial) {
            self.ledger.refuse(repository, target, reason(denial));
            return Ok(());
        }
        let unreadable = reading?;
        if has_left {
            // Under its own name, no walk of the old target takes it up again.
            let why = format!("it has left {target}, and its new name is not followed");
            self.remarks.push(format!("{name} has left {target}; add it to the config to keep following it"));
            self.ledger.sight(repository, &name.to_lowercase(), Some(why));
        } else {
            self.ledger.sight(repository, target, None);
        }
        self.probe_absent(&case).await?;
        unreadable.into_iter().next().map_or(Ok(()), |error| bail!(Unreadable(error)))
    }

    /// An alert that fails does not keep the others from being asked for.
    async fn probe_absent(&mut self, case: &Case<'_>) -> Result<()> {
        let mut first_error = None;
        for key in self.due(case.repository.id) {
            let probe =
                Probe { github: &case.github, repository: &case.repository, number: key.alert_number };
            let error = match probe.ask(&mut self.ledger).await {
                Ok(Answer::Present(_) | Answer::Withdrawn) => None,
                Ok(Answer::NotFound) => {
                    self.ledger.note(probe_subject(key), &())?;
                    None
                }
                Ok(Answer::Forbidden(error)) => Some(error.into()),
                Ok(Answer::Doubtful(doubt)) => {
                    self.mark_absent(case, key);
                    Some(anyhow!(doubt))
                }
                Err(error) if is_fatal(&error) => return Err(error),
                Err(error) => {
                    if !error.is::<Unreadable>() {
                        self.mark_absent(case, key);
                    }
                    Some(error)
                }
            };
            first_error =
                first_error.or(error.map(|error| error.context(format!("alert {}", key.alert_number))));
            self.commit_if_due().await?;
        }
        first_error.map_or(Ok(()), Err)
    }

    /// For an alert whose own endpoint has said nothing better.
    fn mark_absent(&mut self, case: &Case<'_>, key: AlertKey) {
        self.ledger.observe(Observed::of(
            Kind::ListAbsent,
            case.began_at,
            &case.repository,
            Some(key.alert_number),
        ));
    }
}

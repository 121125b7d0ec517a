//! Records the tickets that a team already has, so that no run opens them again. It asks no tracker.

use std::collections::HashMap;

use anyhow::{Result, bail};
use serde::Deserialize;

use super::ledger::{Ledger, store_policy};
use crate::alert::AlertKey;
use crate::job::alerts::repository_id;
use crate::lake::Lake;
use crate::query::Session;
use crate::ticket::config::TicketsConfig;
use crate::ticket::links::Link;
use crate::ticket::tables::{State, Status, Ticket};

#[derive(Debug, Default)]
pub struct Linked {
    pub new: usize,
    pub unchanged: usize,
    /// The tickets that were tracked before and no longer are.
    pub replaced: Vec<String>,
    pub set_aside: Vec<String>,
}

#[derive(Deserialize)]
struct Alert {
    repository_id: i64,
    alert_number: i64,
    repository_name: Option<String>,
    episode: i64,
}

pub async fn link(lake: &Lake, config: &TicketsConfig, links: &[Link]) -> Result<Linked> {
    let session = Session::new(lake, lake.snapshot().await?)?;
    let sql = "select repository_id, alert_number, lower(repository_name) as repository_name, episode
               from alert_state order by last_observed_at";
    let (mut ids, mut episodes) = (HashMap::new(), HashMap::new());
    for Alert { repository_id, alert_number, repository_name, episode } in session.rows(sql, &[]).await? {
        ids.extend(repository_name.map(|name| (name, Some(repository_id))));
        episodes.insert(AlertKey { repository_id, alert_number }, episode);
    }
    let mut ledger = Ledger::new(lake, &session);
    ledger.catch_up(session.snapshot()).await?;
    let mut owners: HashMap<_, _> =
        ledger.rows().filter_map(|row| Some((row.ticket_id.clone()?, row.alert()))).collect();

    let (mut report, mut rows, mut seen) = (Linked::default(), Vec::new(), HashMap::new());
    for Link { line, repository, alert_number, system, ticket } in links {
        if !ids.contains_key(repository) {
            // It may be an earlier name.
            ids.insert(repository.clone(), repository_id(&session, repository).await?);
        }
        let (name, ticket_id) = (format!("{repository}#{alert_number}"), &ticket.ticket_id);
        let alert =
            ids[repository].map(|repository_id| AlertKey { repository_id, alert_number: *alert_number });
        let Some((alert, episode)) = alert.and_then(|alert| Some((alert, *episodes.get(&alert)?))) else {
            report
                .set_aside
                .push(format!("line {line}: the lake has no alert {name}; sync, then link again"));
            continue;
        };
        let key = (*system, alert);
        let old = ledger.get(key);
        let problem = match seen.get(&key) {
            Some(earlier) if *earlier == ticket_id => continue,
            Some(earlier) => Some(format!("{name} is linked to {earlier} further up")),
            None if owners.get(ticket_id).is_some_and(|owner| *owner != alert) => {
                Some(format!("{ticket_id} belongs to another alert, and would close with either one"))
            }
            None if old.is_some_and(|old| old.status.is_in_doubt()) => {
                Some(format!("an attempt for {name} is unconfirmed; run `vulnlake tickets`, then link again"))
            }
            None => None,
        };
        if let Some(problem) = problem {
            report.set_aside.push(format!("line {line}: {problem}"));
            continue;
        }
        seen.insert(key, ticket_id);
        owners.insert(ticket_id.clone(), alert);
        let old_id = old.and_then(|old| old.ticket_id.as_ref());
        if old_id == Some(ticket_id) && old.is_some_and(|old| old.ticket_state != Some(State::Deleted)) {
            report.unchanged += 1;
            continue;
        }
        report.replaced.extend(old_id.filter(|old| *old != ticket_id).cloned());
        let version = old.map_or(Ticket::UNSTORED, |old| old.version);
        let mut row = Ticket { version, episode, status: Status::Linked, ..Ticket::new(*system, alert, "") };
        row.set_address(ticket.clone());
        rows.push(row);
    }
    store_policy(lake, &session, config).await?;
    report.new = ledger.save(&rows, &[]).await?.len();
    if report.new < rows.len() {
        bail!("a `vulnlake tickets` run changed some of these alerts meanwhile; link the file again");
    }
    Ok(report)
}

//! One tracker during a run: what was done there, and whether it is worth going on.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result};

use super::plan::Want;
use super::report::{Action, Report, Step};
use crate::job::config::Config;
use crate::ticket::config::Target;
use crate::ticket::github::Issues;
use crate::ticket::jira::Jira;
use crate::ticket::tables::{Status, System, Ticket};
use crate::ticket::tracker::{Address, Failure, Remote, Tracker};
use crate::upstream::github::GitHub;
use crate::upstream::http::Http;

/// After so many failures in a row, the fault is not with single tickets.
const FAILURES_IN_A_ROW: usize = 10;

pub struct Desk {
    pub target: Target,
    pub tracker: Box<dyn Tracker>,
    pub report: Report,
    pub is_halted: bool,
    /// Where this run creates nothing more.
    pub closed_places: HashSet<String>,
    outages: usize,
    failed_creations: HashMap<String, usize>,
}

impl Desk {
    pub async fn open(http: &Http, config: &Config, target: Target) -> Result<Self> {
        let tracker: Box<dyn Tracker> = match (target.system, &config.tickets.github, &config.tickets.jira) {
            (System::GitHub, Some(own), _) => {
                Box::new(Issues::new(GitHub::from_env(http, &config.github)?, own, config.http.pacing)?)
            }
            (.., own) => Box::new(Jira::log_in(http, own.as_ref().context("it is not configured")?).await?),
        };
        let (report, closed_places, failed_creations) = Default::default();
        Ok(Self { target, tracker, report, is_halted: false, closed_places, outages: 0, failed_creations })
    }

    pub fn did(&mut self, action: Action, want: &Want, ticket: &Address) {
        self.outages = 0;
        self.failed_creations.remove(&ticket.place);
        self.report.steps.push(Step { action, alert: want.name(), ticket: ticket.ticket_id.clone() });
    }

    pub fn fail(&mut self, what: &str, failure: &Failure) {
        self.report.problems.push(format!("{what}: {failure}"));
        self.outages += usize::from(matches!(failure, Failure::Unavailable(_) | Failure::Unclear(_)));
        if matches!(failure, Failure::Halted(_)) || self.outages >= FAILURES_IN_A_ROW {
            self.is_halted = true;
        }
    }

    pub fn fail_to_create(&mut self, alert: &str, place: &str, failure: &Failure) {
        let what = if matches!(failure, Failure::Unclear(_)) { "is unconfirmed" } else { "was not created" };
        self.fail(&format!("the ticket of {alert} {what}"), failure);
        let count = self.failed_creations.entry(place.into()).or_default();
        *count += 1;
        if *count >= FAILURES_IN_A_ROW {
            self.closed_places.insert(place.into());
        }
    }

    /// The row of an alert whose ticket has turned up.
    pub fn adopt(&self, mut row: Ticket, remote: &Remote) -> Ticket {
        row.read_back(Some(remote), &self.target.resolutions);
        Ticket { status: Status::Done, error: None, ..row }
    }
}

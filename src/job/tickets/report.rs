//! What a run tells of its work.

use std::collections::BTreeMap;

use super::plan::{Standing, Want};
use crate::ticket::tables::{State, System};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Create,
    Close(State),
    Reopen,
    Label,
    /// Only in a plan: read the ticket, or look for it, and then do what is left.
    Check,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub action: Action,
    pub alert: String,
    /// The ticket; in a plan, where a new one would go and its title.
    pub ticket: String,
}

/// What a run did, or would do, in one tracker.
#[derive(Debug, Default)]
pub struct Report {
    pub steps: Vec<Step>,
    pub adopted: usize,
    /// Rows that another run holds, or whose outcome cannot be known yet.
    pub waiting: usize,
    pub over_limit: usize,
    /// Why alerts were not filed, and how many.
    pub objections: BTreeMap<String, usize>,
    /// The tickets that differ from what is wanted, and are left alone.
    pub diverged: Vec<String>,
    pub problems: Vec<String>,
}

pub fn add_diverged(reports: &mut BTreeMap<System, Report>, wants: &[Want]) {
    for want in wants.iter().filter(|want| want.status == Standing::Diverged) {
        let state = match (&want.tracker_resolution, want.ticket_state) {
            (_, Some(State::Deleted)) => "deleted or hidden".into(),
            (Some(resolution), _) => format!("closed as {resolution}"),
            (None, Some(State::Open)) => "open".into(),
            (None, _) => "closed".into(),
        };
        let (ticket, wanted) = (want.ticket_id.as_deref().unwrap_or_default(), want.desired_resolution);
        let text = format!("{ticket} is {state}, but {} wants it {wanted}", want.name());
        reports.entry(want.target_system).or_default().diverged.push(text);
    }
}

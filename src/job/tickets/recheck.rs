//! Notices what people did to tickets, through one listing for each project or repository.
//!
//! A listing of changes cannot show a deletion. So a place is listed whole once a day, and at every
//! run while that takes a single page too.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde::Deserialize;

use super::desk::Desk;
use super::ledger::Ledger;
use crate::lake::Snapshot;
use crate::query::Session;
use crate::ticket::tables::{State, Status, System, Ticket};
use crate::ticket::tracker::{PAGE, Remote};
use crate::time::{self, Time};

const WHOLE_EVERY: Duration = Duration::from_hours(24);
/// A run that finds nothing commits nothing, until its listings reach back this far.
const QUIET_SPAN: Duration = Duration::from_hours(1);
/// How far our clock and a tracker's may differ.
const CLOCK_SLACK: Duration = Duration::from_mins(5);

#[derive(Debug, Deserialize)]
pub struct Place {
    target_system: System,
    place: String,
    ticket_count: usize,
}

/// Where the lake has tickets.
pub async fn places(session: &Session) -> Result<Vec<Place>> {
    let sql = "select target_system, place, count(*) as ticket_count from stored.ticket
               where ticket_id is not null group by target_system, place";
    session.single_threaded().rows(sql, &[]).await
}

pub struct Recheck<'a> {
    pub ledger: &'a mut Ledger,
    pub snapshot: &'a Arc<Snapshot>,
    pub search_lag: Duration,
    pub is_full: bool,
}

impl Recheck<'_> {
    pub async fn run(&mut self, desk: &mut Desk, known: &[Place]) -> Result<()> {
        let mut places: BTreeMap<_, _> = desk.target.places().map(|place| (place.clone(), 0)).collect();
        let known = known.iter().filter(|place| place.target_system == desk.target.system);
        places.extend(known.map(|place| (place.place.clone(), place.ticket_count)));
        for (place, ticket_count) in places {
            if !desk.is_halted {
                self.place(desk, &place, ticket_count).await?;
            }
        }
        Ok(())
    }

    async fn place(&mut self, desk: &mut Desk, place: &str, ticket_count: usize) -> Result<()> {
        let (system, started) = (desk.target.system, time::now());
        let [last, last_whole] =
            ["listed", "listed_whole"].map(|what| format!("tickets_{what}/{system}/{place}"));
        let time_of = |name: &str| self.snapshot.properties.get(name).and_then(|text| time::parse(text));
        let is_within = |at: Option<Time>, span| at.is_some_and(|at| started < at + span);
        let is_due = !is_within(time_of(&last_whole), WHOLE_EVERY);
        let is_whole = self.is_full || is_due || ticket_count <= PAGE;
        let since = time_of(&last).filter(|_| !is_whole).map(|at| at - self.search_lag - CLOCK_SLACK);
        let listed = match desk.tracker.list(place, since).await {
            Ok(listed) => listed,
            Err(failure) => {
                // The place may hold tickets that the lake has not heard of.
                desk.closed_places.insert(place.into());
                desk.fail(&format!("cannot list the tickets in {place}"), &failure);
                return Ok(());
            }
        };
        let is_news = since.is_some() && !listed.is_empty();
        if is_whole || is_news {
            self.ledger.catch_up(self.snapshot).await?;
        }
        let mut changed = self.adopted(desk, &listed);
        desk.report.adopted += changed.len();

        let by_id: HashMap<_, _> =
            listed.iter().map(|own| ((&own.address.place, &own.address.remote_id), own)).collect();
        let names = desk.target.resolutions.clone();
        let after = |row: &Ticket, remote: Option<&Remote>| {
            let mut next = row.clone();
            next.read_back(remote, &names);
            (next != *row).then_some(next)
        };
        let is_suspect = |row: &&Ticket| {
            let is_deleted = row.ticket_state == Some(State::Deleted);
            match row.remote_id.as_ref().and_then(|id| by_id.get(&(&row.place, id))) {
                Some(remote) => after(row, Some(remote)).is_some(),
                None if is_deleted => self.is_full && row.place == place,
                None => is_whole && row.place == place && row.status != Status::Linked,
            }
        };
        // A row in doubt belongs to its lease, and is read when that is settled.
        let rows = self.ledger.rows().filter(|row| row.target_system == system && !row.status.is_in_doubt());
        let suspects: Vec<&Ticket> = rows.filter(is_suspect).collect();
        let mut is_complete = true;
        // A listing lags, so it only says where to look.
        for (row, address) in suspects.into_iter().filter_map(|row| Some((row, row.address()?))) {
            match desk.tracker.read(&address).await {
                Ok(remote) => changed.extend(after(row, remote.as_ref())),
                Err(failure) => {
                    is_complete = false;
                    desk.fail(&format!("cannot read {}", address.ticket_id), &failure);
                    if desk.is_halted {
                        break;
                    }
                }
            }
        }
        let is_worth_noting = is_due || is_news || (!is_whole && !is_within(time_of(&last), QUIET_SPAN));
        let marks = [Some(last), is_whole.then_some(last_whole)].into_iter().flatten();
        let marks = marks.filter(|_| is_complete && is_worth_noting).map(|name| (name, time::show(started)));
        self.ledger.save(&changed, &marks.collect::<Vec<_>>()).await?;
        Ok(())
    }

    /// Rows for the listed tickets whose marker names an alert that has no ticket.
    fn adopted(&self, desk: &Desk, listed: &[Remote]) -> Vec<Ticket> {
        let (system, mut taken) = (desk.target.system, HashSet::new());
        let adopt = |remote: &Remote| {
            let alert = remote.marker.filter(|alert| taken.insert(*alert))?;
            match self.ledger.get((system, alert)) {
                Some(row) if row.ticket_id.is_some() => None,
                Some(row) => Some(desk.adopt(row.clone(), remote)),
                None => Some(desk.adopt(Ticket::new(system, alert, &remote.address.place), remote)),
            }
        };
        listed.iter().filter_map(adopt).collect()
    }
}

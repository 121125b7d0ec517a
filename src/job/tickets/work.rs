//! Works one row of the outbox.
//!
//! 1. Nothing is sent before its intent is committed. The intent is a lease: of racing runs, one gets it.
//! 2. The holder sends only in the first half of the lease, so its requests have ended when that does.
//! 3. While an outcome is in doubt, others only look. They send again once the lease has ended, and
//!    for a new ticket the search lag too, and looking has shown that nothing arrived.

use std::time::Duration;

use anyhow::Result;

use super::desk::Desk;
use super::ledger::Ledger;
use super::plan::Want;
use super::report::Action;
use crate::ticket::change::{Change, Comment};
use crate::ticket::config::TicketsConfig;
use crate::ticket::tables::{State, Status, Ticket};
use crate::ticket::text::{Subject, Text};
use crate::ticket::tracker::{Address, Failure, Outcome};
use crate::time::{self, Time};

/// How long before its intent a ticket is looked for, in case clocks differ.
const LOOK_BACK: Duration = Duration::from_hours(1);

pub struct Worker<'a> {
    pub ledger: &'a mut Ledger,
    pub config: &'a TicketsConfig,
    pub creations_left: usize,
    /// Rows that needed no change. They take no lease, and share a commit.
    pub confirmed: Vec<Ticket>,
}

impl Worker<'_> {
    /// `row` is as it was when `want` was computed, so a newer one makes this run give way.
    pub async fn work(&mut self, desk: &mut Desk, want: &Want, mut row: Option<Ticket>) -> Result<()> {
        if let Some(doubtful) = row.take_if(|row| row.ticket_id.is_none() && row.status.is_in_doubt()) {
            row = self.look_for(desk, want, doubtful).await?;
            if row.is_none() {
                return Ok(());
            }
        }
        match (row.as_ref().and_then(Ticket::address), row, &want.subject) {
            (Some(address), Some(row), _) => self.change(desk, want, row, &address).await,
            (_, row, Some(subject)) => self.create(desk, want, row, subject).await,
            _ => Ok(()),
        }
    }

    /// The row of a doubtful creation, if the doubt can be ended now.
    async fn look_for(&mut self, desk: &mut Desk, want: &Want, row: Ticket) -> Result<Option<Ticket>> {
        // Decided before the search, since only one that starts this late proves an absence.
        let is_conclusive = row.lease_until.is_none_or(|until| time::now() > until + self.config.search_lag);
        let since = row.leased_at.unwrap_or(row.recorded_at) - LOOK_BACK;
        match desk.tracker.find(&row.place, row.alert(), since).await {
            Ok(Some(remote)) => {
                let adopted = self.ledger.save_one(desk.adopt(row, &remote)).await?;
                desk.report.adopted += usize::from(adopted.is_some());
                return Ok(adopted);
            }
            Ok(None) if is_conclusive => {
                let error = Some("the request to create it never arrived".into());
                return self.ledger.save_one(Ticket { status: Status::Failed, error, ..row }).await;
            }
            Ok(None) => desk.report.waiting += 1,
            Err(failure) => desk.fail(&want.name(), &failure),
        }
        Ok(None)
    }

    /// The stored intent and the last moment to send, unless another run was quicker.
    async fn lease(&mut self, want: &Want, row: Ticket) -> Result<Option<(Ticket, Time)>> {
        let now = time::now();
        let intent = Ticket {
            episode: want.episode,
            desired_resolution: want.desired_resolution,
            status: Status::Leased,
            leased_at: Some(now),
            lease_until: Some(now + self.config.lease),
            error: None,
            ..row
        };
        Ok(self.ledger.save_one(intent).await?.map(|intent| (intent, now + self.config.lease / 2)))
    }

    async fn create(
        &mut self,
        desk: &mut Desk,
        want: &Want,
        row: Option<Ticket>,
        subject: &Subject,
    ) -> Result<()> {
        let place = desk.target.place_of(subject.team.as_deref()).to_owned();
        if desk.closed_places.contains(&place) {
            return Ok(());
        }
        if self.creations_left == 0 {
            desk.report.over_limit += 1;
            return Ok(());
        }
        match desk.tracker.objection(&place, subject).await {
            Ok(None) => {}
            Ok(Some(objection)) => {
                *desk.report.objections.entry(objection).or_default() += 1;
                return Ok(());
            }
            Err(failure) => {
                desk.fail_to_create(&want.name(), &place, &failure);
                return Ok(());
            }
        }
        desk.tracker.take_turn().await;
        let row = row.unwrap_or_else(|| Ticket::new(want.target_system, want.alert(), &place));
        let Some((mut row, until)) = self.lease(want, Ticket { place: place.clone(), ..row }).await? else {
            return Ok(());
        };
        match desk.tracker.create(&place, subject, until).await {
            Ok(address) => {
                self.creations_left -= 1;
                desk.did(Action::Create, want, &address);
                row.set_address(address.clone());
                match desk.tracker.read(&address).await {
                    Ok(remote) => row.read_back(remote.as_ref(), &desk.target.resolutions),
                    Err(failure) => desk.fail(&format!("cannot read {} back", address.ticket_id), &failure),
                }
                row.status = Status::Done;
            }
            Err(failure) => {
                self.creations_left -= usize::from(matches!(failure, Failure::Unclear(_)));
                desk.fail_to_create(&want.name(), &place, &failure);
                row = failed(row, &failure);
            }
        }
        // Another run may have adopted the ticket meanwhile, or given it up if this one was stalled.
        while self.ledger.save_one(row.clone()).await?.is_none() {
            let (Some(latest), Some(own)) = (self.ledger.get(row.key()), &row.ticket_id) else { break };
            if let Some(other) = &latest.ticket_id {
                if other != own {
                    let advice = "the tracker was slower than `lease` and `search_lag` in [tickets] allow";
                    desk.report.problems.push(format!("{own} repeats {other}, so close it: {advice}"));
                }
                break;
            }
            row.version = latest.version;
        }
        Ok(())
    }

    async fn change(
        &mut self,
        desk: &mut Desk,
        want: &Want,
        mut row: Ticket,
        address: &Address,
    ) -> Result<()> {
        if row.status.is_in_doubt() && row.lease_until.is_some_and(|until| time::now() <= until) {
            desk.report.waiting += 1;
            return Ok(());
        }
        desk.tracker.take_turn().await;
        let name = format!("{} of {}", address.ticket_id, want.name());
        let remote = match desk.tracker.read(address).await {
            Ok(remote) => remote,
            Err(failure) => {
                desk.fail(&name, &failure);
                return Ok(());
            }
        };
        let names = desk.target.resolutions.clone();
        row.read_back(remote.as_ref(), &names);
        let Some(remote) = remote.filter(|_| row.ticket_state != Some(State::Deleted)) else {
            // What was wanted stays unmet, so the work goes on if the ticket was only hidden.
            let status = if row.status.is_in_doubt() { Status::Failed } else { row.status };
            self.confirmed.push(Ticket { status, ..row });
            return Ok(());
        };
        let (episode, desired_resolution) = (want.episode, want.desired_resolution);
        let change = Change::plan(&row, &remote, episode, desired_resolution, &names);
        if desired_resolution != State::Open {
            row.closing_reason = change.reason;
            row.closing_episode = change.reason.map(|_| episode).or(row.closing_episode);
        }
        if change.is_empty() {
            row.closing_reason = change.reason;
            self.confirmed.push(Ticket {
                episode,
                desired_resolution,
                status: Status::Done,
                error: None,
                ..row
            });
            return Ok(());
        }
        let Some((mut row, until)) = self.lease(want, row).await? else { return Ok(()) };
        let sent = send(desk, want, &remote.address, &change, until).await;
        let read = match &sent {
            Err(halted @ Failure::Halted(_)) => Err(halted.clone()),
            _ => desk.tracker.read(&remote.address).await,
        };
        let checked = read.and_then(|remote| {
            row.read_back(remote.as_ref(), &names);
            let is_right = |is_closed| is_closed == (desired_resolution != State::Open);
            if (change.close || change.reopen) && remote.is_some_and(|remote| !is_right(remote.is_closed)) {
                return Err(Failure::Refused("the tracker took the change, but does not show it".into()));
            }
            Ok(())
        });
        let row = match sent.and(checked) {
            Ok(()) => {
                let action = match (change.close || change.comment != Comment::None, change.reopen) {
                    (true, _) => Action::Close(change.reason.unwrap_or(desired_resolution)),
                    (false, true) => Action::Reopen,
                    (false, false) => Action::Label,
                };
                desk.did(action, want, &remote.address);
                Ticket { status: Status::Done, closing_reason: change.reason, ..row }
            }
            Err(failure) => {
                // If a person now closes what could not be closed, that closing is theirs.
                if matches!(failure, Failure::Refused(_)) && row.ticket_state == Some(State::Open) {
                    row.closing_reason = None;
                }
                desk.fail(&name, &failure);
                failed(row, &failure)
            }
        };
        self.ledger.save_one(row).await.map(drop)
    }
}

fn failed(row: Ticket, failure: &Failure) -> Ticket {
    let status = if matches!(failure, Failure::Unclear(_)) { Status::Unconfirmed } else { Status::Failed };
    Ticket { status, error: Some(failure.to_string()), ..row }
}

/// The comment comes last, so that it never says more than has happened. After an unclear reply the
/// steps go on if a look shows that the request arrived.
async fn send(desk: &Desk, want: &Want, ticket: &Address, change: &Change, until: Time) -> Outcome {
    let tracker = &desk.tracker;
    let resolution = change.reason.and_then(|reason| desk.target.resolutions.of(reason));
    for resolution in
        [change.reopen.then_some(None), change.close.then_some(resolution)].into_iter().flatten()
    {
        match tracker.set_state(ticket, resolution, until).await {
            Err(Failure::Unclear(_)) if matches!(tracker.read(ticket).await, Ok(Some(now)) if now.is_closed == resolution.is_some()) =>
                {}
            outcome => outcome?,
        }
    }
    // The comment tells the reason where a label cannot.
    let mut labelled = Ok(());
    if !(change.add_labels.is_empty() && change.remove_labels.is_empty()) {
        labelled = tracker.relabel(ticket, &change.add_labels, &change.remove_labels, until).await;
    }
    let text = change.reason.map(|reason| Text::closing(want.alert(), want.episode, reason));
    if let Some(text) = text.filter(|_| change.comment != Comment::None)
        && matches!(labelled, Ok(()) | Err(Failure::Refused(_)))
        && (change.comment == Comment::Send || !tracker.has_comment(ticket, &text.marker).await?)
    {
        match tracker.comment(ticket, &text, until).await {
            Err(Failure::Unclear(_))
                if matches!(tracker.has_comment(ticket, &text.marker).await, Ok(true)) => {}
            outcome => outcome?,
        }
    }
    labelled
}

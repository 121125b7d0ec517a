//! What a ticket is, and the least that makes it what its alert wants. What a person did to it stands.

use super::config::Resolutions;
use super::tables::{State, Status, Ticket};
use super::tracker::{LABEL, Remote};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Comment {
    #[default]
    None,
    Send,
    /// An unfinished attempt may have sent it.
    SendUnlessPresent,
}

/// The steps, in the order in which they are taken.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Change {
    /// Also the way to another resolution, which trackers take only with a change of state.
    pub reopen: bool,
    pub close: bool,
    /// The reason of the closing, where that is vulnlake's.
    pub reason: Option<State>,
    pub add_labels: Vec<&'static str>,
    pub remove_labels: Vec<&'static str>,
    pub comment: Comment,
}

impl Change {
    pub fn plan(row: &Ticket, remote: &Remote, episode: i64, wanted: State, names: &Resolutions) -> Self {
        let is_retry = row.status.is_unfinished();
        let mut change = Self::default();
        let mut labels = vec![LABEL];
        let owns_labels;
        if wanted == State::Open {
            let was_reopened =
                row.episode < episode || row.desired_resolution != State::Open || (is_retry && episode > 0);
            change.reopen = remote.is_closed && was_reopened;
            owns_labels = was_reopened;
        } else {
            let is_same_episode = row.closing_episode == Some(episode);
            let own_closing =
                row.closing_reason.filter(|_| is_retry || remote.resolution == row.tracker_resolution);
            change.reason = match own_closing {
                _ if !remote.is_closed => Some(wanted),
                Some(earlier) if wanted == State::Withdrawn && is_same_episode => Some(earlier),
                own => own.map(|_| wanted),
            };
            let needs_other_resolution = (change.reason).is_some_and(|reason| {
                !fits(remote, reason, names) && (is_retry || own_closing != Some(reason))
            });
            change.reopen = remote.is_closed && needs_other_resolution;
            change.close = !remote.is_closed || change.reopen;
            change.comment = match change.reason {
                Some(_) if !is_same_episode => Comment::Send,
                Some(_) if is_retry => Comment::SendUnlessPresent,
                _ => Comment::None,
            };
            labels.extend(change.reason.map(State::word));
            if change.reason != Some(wanted) && (wanted == State::Withdrawn || fits(remote, wanted, names)) {
                labels.push(wanted.word());
            }
            owns_labels = change.reason.is_some();
        }
        let stale = State::REASONS.map(State::word).into_iter().filter(|label| !labels.contains(label));
        change.remove_labels = stale.filter(|label| owns_labels && remote.has_label(label)).collect();
        change.add_labels = labels.into_iter().filter(|label| !remote.has_label(label)).collect();
        change
    }

    pub fn is_empty(&self) -> bool {
        *self == Self { reason: self.reason, ..Self::default() }
    }
}

/// Whether a ticket's resolution allows this reason. Some workflows set none; the label then tells.
fn fits(remote: &Remote, reason: State, names: &Resolutions) -> bool {
    let name = names.of(reason).unwrap_or_default();
    remote.resolution.as_ref().is_none_or(|own| own.to_lowercase() == name.to_lowercase())
}

impl Ticket {
    /// Takes in what the tracker shows under this ticket's address.
    pub fn read_back(&mut self, remote: Option<&Remote>, names: &Resolutions) {
        // After a move to another site, the same id is a stranger's ticket.
        let is_same = |remote: &&Remote| {
            self.ticket_id.as_ref().is_none_or(|id| *id == remote.address.ticket_id)
                || self.status == Status::Linked
                || remote.marker.map_or(remote.has_label(LABEL), |alert| alert == self.alert())
        };
        let Some(remote) = remote.filter(is_same) else {
            self.ticket_state = Some(State::Deleted);
            return;
        };
        let is_changed_by_person = self.status == Status::Done
            && (!remote.is_closed || remote.resolution != self.tracker_resolution);
        if is_changed_by_person && self.closing_reason != Some(State::Withdrawn) {
            self.closing_reason = None;
        }
        self.set_address(remote.address.clone());
        self.tracker_resolution.clone_from(&remote.resolution);
        self.ticket_state = Some(self.state_of(remote, names));
    }

    fn state_of(&self, remote: &Remote, names: &Resolutions) -> State {
        let is_labelled = |reason: &State| remote.has_label(reason.word());
        let fits = |reason: &State| fits(remote, *reason, names);
        if !remote.is_closed {
            State::Open
        } else if is_labelled(&State::Withdrawn) {
            // A withdrawal after an earlier closing keeps that resolution.
            let is_kept = self.closing_reason != Some(State::Withdrawn);
            if is_kept || fits(&State::Withdrawn) { State::Withdrawn } else { State::Closed }
        } else {
            let reasons = [State::Fixed, State::Dismissed];
            let has_none = !reasons.iter().any(is_labelled) && remote.resolution.is_some();
            reasons
                .into_iter()
                .filter(fits)
                .find(|reason| has_none || is_labelled(reason))
                .unwrap_or(State::Closed)
        }
    }
}

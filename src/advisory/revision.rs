//! Which revision of a record is current.
//!
//! The stored revisions of a record, folded in log order with [`Sighting::supersedes`], give the
//! current one. [`settle`] decides what to store so that this stays true.

use super::Source;
use crate::time::Time;

/// One copy of a record, as far as the choice of revision needs it.
#[derive(Clone, Copy, Debug)]
pub struct Sighting {
    /// Tells bodies apart. For `sync`, bodies that are equal as JSON share it.
    pub body: u128,
    pub modified_at: Time,
    pub fetched_at: Time,
    /// When the source produced the copy. Only `sync` knows.
    pub produced_at: Option<Time>,
    /// Whether the lake has never held these bytes.
    pub is_new: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The first revision of its record.
    New,
    Changed,
    /// An earlier body is current again, and is stored again.
    Reverted,
    /// Not stored.
    Unchanged,
    /// Stored, and not current.
    Older,
}

impl Outcome {
    pub fn becomes_current(self) -> bool {
        matches!(self, Self::New | Self::Changed | Self::Reverted)
    }
}

impl Sighting {
    fn is_staler_than(&self, current: &Self) -> bool {
        self.produced_at.is_some_and(|produced_at| produced_at < current.fetched_at)
    }

    /// Whether this copy, later in log order than `current`, takes its place.
    pub fn supersedes(&self, current: &Self, source: Source) -> bool {
        if self.is_staler_than(current) {
            self.modified_at > current.modified_at
        } else {
            // OSV's stamps can go back, so there the fresher copy wins whatever its stamp.
            self.modified_at >= current.modified_at || (source == Source::Osv && self.produced_at.is_some())
        }
    }
}

/// Fills `outcomes` with what becomes of each of one commit's `copies` of a record, given in order.
///
/// A body that is already stored counts as a return only if it ends up current. That is why a
/// repeated import adds nothing, even when it holds several bodies under one stamp.
pub fn settle(source: Source, current: Option<Sighting>, copies: &[Sighting], outcomes: &mut Vec<Outcome>) {
    // The winner among stored copies, and the winner among all.
    let (mut stored, mut seen) = (current, current);
    let mut returning = None;
    outcomes.clear();
    for (index, copy) in copies.iter().enumerate() {
        let is_stored = copy.is_new && stored.is_none_or(|stored| stored.body != copy.body);
        let outcome = match stored {
            _ if !is_stored => Outcome::Unchanged,
            None => Outcome::New,
            Some(stored) if copy.supersedes(&stored, source) => Outcome::Changed,
            Some(_) => Outcome::Older,
        };
        outcomes.push(outcome);
        if outcome.becomes_current() {
            stored = Some(*copy);
        }
        // A stale copy of an earlier body never undoes a fresher one, even with a newer stamp.
        if seen
            .is_none_or(|seen| copy.supersedes(&seen, source) && (is_stored || !copy.is_staler_than(&seen)))
        {
            seen = Some(*copy);
            returning = (!is_stored).then_some(index);
        }
    }
    if let Some(index) = returning
        && stored.is_none_or(|stored| {
            stored.body != copies[index].body && copies[index].supersedes(&stored, source)
        })
    {
        outcomes[index] = Outcome::Reverted;
    }
}

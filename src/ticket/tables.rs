//! The stored tables of tickets. Each attempt is a new version of its ticket's row, so the current
//! rows say where things stand and the past ones are the record of attempts.

use serde::Deserialize;

use crate::alert::AlertKey;
use crate::lake::Role::Evidence;
use crate::lake::row::{Builder, Cell};
use crate::lake::{Table, VERSION};
use crate::row;
use crate::time::{self, Time};

const AREA: &str = "alert";

pub static ALL: &[&Table] = &[&TICKET, &TICKET_RETRACTION, &POLICY, &POLICY_RETRACTION];

pub static TICKET_RETRACTION: Table = Table::of_retractions(AREA, "ticket_retraction");
pub static TICKET: Table = Table::new::<Ticket>(
    AREA,
    Evidence,
    "ticket",
    "The last attempt on each alert's ticket in each tracker.",
)
.retracted_by(&TICKET_RETRACTION)
.unique_on(&[VERSION]);

pub static POLICY_RETRACTION: Table = Table::of_retractions(AREA, "ticket_policy_retraction");
pub static POLICY: Table = Table::new::<Policy>(
    AREA,
    Evidence,
    "ticket_policy",
    "Which alerts get tickets, by the last config used.",
)
.retracted_by(&POLICY_RETRACTION);

/// Declares an enum that is stored and shown as a word.
macro_rules! words {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
        pub enum $name {
            $($(#[$doc])* #[serde(rename = $word)] $variant,)+
        }

        impl $name {
            pub fn word(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.word())
            }
        }

        impl Cell for $name {
            fn data_type() -> arrow::datatypes::DataType {
                <&str>::data_type()
            }

            fn append(&self, column: &mut Builder) {
                self.word().append(column);
            }
        }
    };
}

words! {
    System {
        GitHub = "github",
        Jira = "jira",
    }
}

words! {
    /// What a ticket is or should be. The word of a reason for closing is also its label.
    State {
        Open = "open",
        Fixed = "fixed",
        Dismissed = "dismissed",
        Withdrawn = "upstream_withdrawn",
        /// With a resolution that stands for none of the reasons, or that its label contradicts.
        Closed = "closed",
        /// Or hidden from this token: trackers do not tell the two apart.
        Deleted = "deleted",
    }
}

words! {
    Status {
        /// Imported, and not yet read from the tracker.
        Linked = "linked",
        /// A run is about to send, or was killed.
        Leased = "leased",
        /// The tracker may or may not have acted.
        Unconfirmed = "unconfirmed",
        Failed = "failed",
        Done = "done",
    }
}

words! {
    /// How CISA's catalog of known exploited vulnerabilities bears on who gets a ticket.
    Kev {
        Ignore = "ignore",
        /// Whatever its severity.
        Always = "always",
        Only = "only",
    }
}

impl State {
    pub const REASONS: [Self; 3] = [Self::Fixed, Self::Dismissed, Self::Withdrawn];
}

impl Status {
    /// Whether a request may still be on its way.
    pub fn is_in_doubt(self) -> bool {
        matches!(self, Self::Leased | Self::Unconfirmed)
    }

    /// Whether the attempt may have been carried out in part.
    pub fn is_unfinished(self) -> bool {
        self.is_in_doubt() || self == Self::Failed
    }
}

row! {
    #[derive(Clone, Debug, PartialEq, Deserialize)]
    pub struct Ticket {
        /// This attempt.
        version: i64 => Serial,
        /// When it was recorded.
        recorded_at: Time,
        /// GitHub's id of the alert's repository.
        repository_id: i64 => Serial,
        /// The alert's number in its repository.
        alert_number: i64 => Serial,
        /// The tracker: `jira` or `github`.
        target_system: System => Category,
        /// How often the alert had been reopened.
        episode: i64 => Serial,
        /// What the ticket should be: `open`, `fixed`, `dismissed` or `upstream_withdrawn`.
        desired_resolution: State => Category,
        /// `leased` before a call; `done`, `failed` or `unconfirmed` after it; `linked` for an imported link.
        status: Status => Category,
        /// When the last lease was taken.
        leased_at: Option<Time>,
        /// When the last lease ends. Its holder sends only in the first half.
        lease_until: Option<Time>,
        /// Why the attempt failed or is unconfirmed.
        error: Option<String>,
        /// The Jira project or GitHub repository that holds the ticket.
        place: String => Category,
        /// The ticket as people name it, such as `SEC-12` or `acme/security#12`.
        ticket_id: Option<String> => Prefixed,
        /// The ticket as the tracker's API names it.
        remote_id: Option<String> => Prefixed,
        /// The ticket as last read back: `open`, `fixed`, `dismissed`, `upstream_withdrawn`, `closed` (for another reason) or `deleted`.
        ticket_state: Option<State> => Category,
        /// The tracker's own resolution, as last read back.
        tracker_resolution: Option<String> => Category,
        /// The reason for which vulnlake closed the ticket. NULL if it is open or a person closed it.
        closing_reason: Option<State> => Category,
        /// The last episode for which a closing comment may have been sent.
        closing_episode: Option<i64> => Serial,
    }
}

impl Ticket {
    /// The `version` of a row that is not stored yet.
    pub const UNSTORED: i64 = -1;

    /// The row of an alert that wants an open ticket and has none.
    pub fn new(target_system: System, alert: AlertKey, place: &str) -> Self {
        Self {
            version: Self::UNSTORED,
            recorded_at: time::now(),
            repository_id: alert.repository_id,
            alert_number: alert.alert_number,
            target_system,
            episode: 0,
            desired_resolution: State::Open,
            status: Status::Done,
            leased_at: None,
            lease_until: None,
            error: None,
            place: place.into(),
            ticket_id: None,
            remote_id: None,
            ticket_state: None,
            tracker_resolution: None,
            closing_reason: None,
            closing_episode: None,
        }
    }

    pub fn alert(&self) -> AlertKey {
        AlertKey { repository_id: self.repository_id, alert_number: self.alert_number }
    }

    pub fn key(&self) -> (System, AlertKey) {
        (self.target_system, self.alert())
    }
}

row! {
    #[derive(Clone, Debug)]
    pub struct Policy {
        /// Shared by the rows that were stored together.
        version: i64,
        /// The tracker: `jira` or `github`.
        target_system: System,
        /// Whether the config has this tracker.
        is_enabled: bool,
        /// The severities that get tickets. NULL for all.
        severities: Option<Vec<&'static str>>,
        /// `ignore`, `always` or `only`.
        kev: Kev,
        /// A regular expression for the repositories that get tickets, in lower case. NULL for all.
        repository_pattern: Option<String>,
        /// Alerts opened before this get no ticket.
        opened_since: Option<Time>,
    }
}

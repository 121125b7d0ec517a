//! The stored table of repositories. The walks that cover them are rows of `sync_attempt`.

use serde::Deserialize;

use crate::lake::Role::Evidence;
use crate::lake::Table;
use crate::row;
use crate::time::Time;

pub static REPOSITORY: Table = Table::new::<Sighting>(
    "alert",
    Evidence,
    "repository_observation",
    "What `sync dependabot` learnt of each repository, a row each time that changed.",
);

row! {
    #[derive(Clone, Debug, Deserialize, PartialEq)]
    pub struct Sighting {
        /// GitHub's id of the repository, which outlasts renames and transfers.
        repository_id: i64 => Serial,
        /// The repository as `owner/name`, as last observed.
        repository_name: String,
        /// Whether the repository is archived.
        is_archived: bool,
        /// Whether the repository is private. NULL if GitHub has not said.
        is_private: Option<bool>,
        /// Why its alerts cannot be read. NULL if they can.
        unreadable_reason: Option<String> => Category,
        /// The organisation or `owner/name` whose walks cover it: their `part` in `sync_window`.
        target: String => Category,
        /// When the last finished walk that read its alerts began, as of this observation.
        last_walk_at: Option<Time>,
        /// When it was observed.
        observed_at: Time => Serial,
    }
}

//! The rows of `exposure_item` as `compact` last stored them.
//!
//! That step joins alerts, findings, advisories and owners, and takes longer than the rest of any
//! query on it. Its stored rows stand in for it only while they are exactly what it would give: no
//! table under it has changed, its SQL is the same, and no suppression has run out.

use serde::{Deserialize, Serialize};

use super::lineage::Lineage;
use crate::lake::Role::Derived;
use crate::lake::{Snapshot, Table};
use crate::row;
use crate::time::{self, Time};

pub const VIEW: &str = "exposure_item";
/// The lake property that holds the [`Terms`]. An empty one discards what is stored.
pub const PROPERTY: &str = "exposure_kept";

pub static ITEM_RETRACTION: Table = Table::of_retractions("alert", "kept_item_retraction");
pub static ITEM: Table =
    Table::new::<Item>("alert", Derived, "kept_item", "The rows of exposure_item, as last stored.")
        .retracted_by(&ITEM_RETRACTION)
        .ordered_by(&["is_open", "status"]);

/// When the stored rows hold.
#[derive(Debug, Deserialize, Serialize)]
pub struct Terms {
    /// Changes with the step's SQL, and with each commit to a table under it.
    inputs_print: String,
    /// The commit that they were computed from.
    commit: u64,
    /// When the next suppression runs out.
    until: Option<Time>,
}

impl Terms {
    pub fn new(snapshot: &Snapshot, until: Option<Time>) -> Self {
        Self { inputs_print: Lineage::of(VIEW).print(snapshot, ""), commit: snapshot.number, until }
    }

    /// Those of the lake, unless they have run out.
    pub fn running(snapshot: &Snapshot) -> Option<Self> {
        let terms: Self = serde_json::from_str(snapshot.properties.get(PROPERTY)?).ok()?;
        terms.until.is_none_or(|until| time::now() < until).then_some(terms)
    }
}

/// Whether the stored rows are what the step would give now.
pub fn is_current(snapshot: &Snapshot) -> bool {
    let holds = |terms: Terms| {
        let is_whole = [&ITEM, &ITEM_RETRACTION].iter().all(|table| snapshot.lost_at(table) <= terms.commit);
        is_whole && terms.inputs_print == Terms::new(snapshot, None).inputs_print
    };
    // A property has no history. And a transaction must learn which tables it read, so it runs the step.
    !snapshot.is_past && !snapshot.is_tracked() && Terms::running(snapshot).is_some_and(holds)
}

/// What `view` comes to if its stored rows are current.
pub fn shortcut(view: &str, snapshot: &Snapshot) -> Option<String> {
    (view == VIEW && is_current(snapshot)).then(|| ITEM.select_content())
}

row! {
    pub struct Item<'a> {
        /// This state of this row.
        version: i64 => Serial,
        /// Whether it is open now.
        is_open: bool => Key,
        /// `open` or `missing`; else how it closed.
        status: &'a str => SharedKey,
        /// GitHub's id of the repository.
        repository_id: Option<i64> => Serial,
        /// The repository as `owner/name`.
        repository_name: Option<&'a str> => Category,
        /// The project of the finding.
        project: Option<&'a str> => Category,
        /// The team that owns it.
        team: &'a str => Category,
        /// `alert`, `finding` or `both`.
        seen_by: &'a str => Category,
        /// The alert's number in its repository.
        alert_number: Option<i64>,
        /// The finding.
        finding_id: Option<&'a str>,
        /// The advisory.
        canonical_id: Option<&'a str> => Category,
        /// The advisory's title.
        summary: Option<&'a str> => Category,
        /// The OSV name of the ecosystem.
        ecosystem: Option<&'a str> => Category,
        /// The package's normalised name.
        package_name: Option<&'a str> => Category,
        /// The package's version.
        package_version: Option<&'a str> => Category,
        /// The version that fixes it.
        fixed_version: Option<&'a str> => Category,
        /// The manifest that the alert is about.
        manifest_path: Option<&'a str> => Category,
        /// The alert's page on GitHub.
        html_url: Option<&'a str> => Prefixed,
        /// The alert's severity, else the advisory's.
        severity: Option<&'a str> => Category,
        /// The severity by which it gets its days to fix.
        sla_severity: &'a str => Category,
        /// Whether KEV lists it.
        is_kev: bool,
        /// When its clock started.
        opened_at: Option<Time>,
        /// When it closed.
        closed_at: Option<Time>,
    }
}

//! How much of the observation log has been folded into stored tables.
//!
//! The alert views read the stored rows, and fold again only the alerts that have newer
//! observations. `$folded_through` in their SQL says where that line is. With nothing stored, or the
//! line at 0, the same SQL folds the whole log.

use super::tables::{
    FOLD_RETRACTION, FOLDED_ENDING, FOLDED_NAME, FOLDED_REPEAT, FOLDED_STATE, FOLDED_TRANSITION, OBSERVATION,
};
use crate::lake::{Snapshot, Table};

/// The lake property that holds the last commit folded. Setting it to 0 discards what is stored.
pub const PROPERTY: &str = "alerts_folded_through";

/// A view whose rows are stored up to the line, and computed after it.
#[derive(Debug)]
pub struct Folded {
    /// The stored rows and the fresh ones together.
    pub view: &'static str,
    /// The fresh ones.
    pub fold: &'static str,
    pub table: &'static Table,
}

pub static REPEAT: Folded = Folded { view: "alert_repeat", fold: "alert_repeat_fold", table: &FOLDED_REPEAT };
pub static NAME: Folded = Folded { view: "alert_name", fold: "alert_name_fold", table: &FOLDED_NAME };
/// All of an alert's rows in these are replaced when it has a new observation.
pub static BY_ALERT: [Folded; 3] = [
    Folded { view: "alert_state", fold: "alert_state_fold", table: &FOLDED_STATE },
    Folded { view: "alert_transition", fold: "alert_transition_fold", table: &FOLDED_TRANSITION },
    Folded { view: "alert_ending", fold: "alert_ending_fold", table: &FOLDED_ENDING },
];

pub fn all() -> impl Iterator<Item = &'static Folded> {
    [&REPEAT, &NAME].into_iter().chain(&BY_ALERT)
}

/// The last commit whose observations the stored tables reflect.
pub fn folded_through(snapshot: &Snapshot) -> u64 {
    let through = snapshot.properties.get(PROPERTY).and_then(|number| number.parse().ok()).unwrap_or(0);
    // A property has no history, so a reader of the past may use it only if it was already true then.
    let tables = all().map(|folded| folded.table).chain([&FOLD_RETRACTION]);
    let true_since = tables.map(|table| snapshot.changed_at(table.name)).fold(through, u64::max);
    if true_since <= snapshot.number { through } else { 0 }
}

/// Whether any observation came after the line.
pub fn has_unfolded(snapshot: &Snapshot) -> bool {
    snapshot.changed_at(OBSERVATION.name) > folded_through(snapshot)
}

/// What `view` comes to when only one of its halves can have rows. The other is then not even planned.
pub fn shortcut(view: &str, snapshot: &Snapshot) -> Option<String> {
    let Folded { fold, table, .. } = all().find(|folded| folded.view == view)?;
    if !has_unfolded(snapshot) {
        Some(table.select_content())
    } else {
        (folded_through(snapshot) == 0).then(|| format!("select * from {fold}"))
    }
}

/// `snapshot`, with the alert views folding every observation after commit `through` themselves.
/// At 0 they ignore the stored tables.
pub fn with_line_at(snapshot: &Snapshot, through: u64) -> std::sync::Arc<Snapshot> {
    snapshot.with_property(PROPERTY, &through.to_string())
}

//! How much of the observation log has been folded into stored tables.
//!
//! The alert views read the stored rows, and fold again only the alerts that have newer
//! observations. Two parameters in their SQL say where that line is. With nothing stored, or the
//! line at 0, the same SQL folds the whole log.

use datafusion::common::ScalarValue;

use super::tables::{FOLD_RETRACTION, FOLDED_REPEAT, FOLDED_STATE, FOLDED_TRANSITION, OBSERVATION};
use crate::lake::Snapshot;

/// The lake property that holds the last commit folded. Setting it to 0 discards what is stored.
pub const PROPERTY: &str = "alerts_folded_through";

/// The last commit whose observations the stored tables reflect.
pub fn folded_through(snapshot: &Snapshot) -> u64 {
    let through = snapshot.properties.get(PROPERTY).and_then(|number| number.parse().ok()).unwrap_or(0);
    // A property has no history, so a reader of the past may use it only if it was already true then.
    let tables = [&FOLDED_REPEAT, &FOLDED_STATE, &FOLDED_TRANSITION, &FOLD_RETRACTION];
    let true_since = tables.iter().map(|table| snapshot.changed_at(table.name)).fold(through, u64::max);
    if true_since <= snapshot.number { through } else { 0 }
}

/// The values of `$folded_through` and `$has_unfolded`.
pub fn parameters(snapshot: &Snapshot) -> Vec<(&'static str, ScalarValue)> {
    let through = folded_through(snapshot);
    let has_unfolded = snapshot.changed_at(OBSERVATION.name) > through;
    vec![("folded_through", through.cast_signed().into()), ("has_unfolded", has_unfolded.into())]
}

/// `snapshot`, with the alert views folding every observation after commit `through` themselves.
/// At 0 they ignore the stored tables.
pub fn with_line_at(snapshot: &Snapshot, through: u64) -> std::sync::Arc<Snapshot> {
    let mut moved = snapshot.clone();
    moved.properties.insert(PROPERTY.into(), through.to_string());
    moved.into()
}

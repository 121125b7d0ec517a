//! The JSON form of `advisory_affected.ranges`: an array of [`Range`].

use serde::{Deserialize, Serialize};

use crate::json::Text;

/// One range of versions: OSV's events, or one of GitHub's constraints.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Range<'a> {
    /// `SEMVER`, `ECOSYSTEM` or `GIT` from OSV; `GITHUB` for a `constraint`.
    #[serde(borrow, rename = "type", default)]
    pub kind: Text<'a>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repo: Option<Text<'a>>,
    #[serde(borrow, default, skip_serializing_if = "Vec::is_empty")]
    pub events: Vec<Event<'a>>,
    /// GitHub's grammar, such as `>= 1.0, < 1.4.2`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub constraint: Option<Text<'a>>,
    /// GitHub's first patched version. It is advice, not a bound.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_patched: Option<Text<'a>>,
    /// GitHub's `last_known_affected_version_range`, such as `<= 1.2`. It bounds a range whose
    /// events have no `fixed` or `last_affected`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_known_affected: Option<Text<'a>>,
}

/// One OSV event. The schema allows one field an event; real records sometimes set two.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Event<'a> {
    #[serde(borrow, default, skip_serializing_if = "Option::is_none")]
    pub introduced: Option<Text<'a>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fixed: Option<Text<'a>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_affected: Option<Text<'a>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<Text<'a>>,
}

//! The JSON form of `advisory_affected.ranges`: an array of [`Range`].

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

/// One range of versions: OSV's events, or one of GitHub's constraints.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Range<'a> {
    /// `SEMVER`, `ECOSYSTEM` or `GIT` from OSV; `GITHUB` for a `constraint`.
    #[serde(borrow, rename = "type", default)]
    pub kind: Cow<'a, str>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repo: Option<Cow<'a, str>>,
    #[serde(borrow, default, skip_serializing_if = "Vec::is_empty")]
    pub events: Vec<Event<'a>>,
    /// GitHub's grammar, such as `>= 1.0, < 1.4.2`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub constraint: Option<Cow<'a, str>>,
    /// GitHub's first patched version. It is advice, not a bound.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_patched: Option<Cow<'a, str>>,
    /// GitHub's `last_known_affected_version_range`, such as `<= 1.2`. It bounds a range whose
    /// events have no `fixed` or `last_affected`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_known_affected: Option<Cow<'a, str>>,
}

/// One OSV event. The schema allows one field an event; real records sometimes set two.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Event<'a> {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub introduced: Option<Cow<'a, str>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fixed: Option<Cow<'a, str>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_affected: Option<Cow<'a, str>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<Cow<'a, str>>,
}

//! GitHub's global security advisories, through its REST API.

use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use super::github::GitHub;
use super::{HttpError, Payload, Reply, Request};
use crate::time::{self, Time};

/// The `[ghsa]` section of the config. The host and the login are in `[github]`.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GhsaConfig {
    pub types: Vec<AdvisoryType>,
    /// How far before the watermark a run starts.
    #[serde(deserialize_with = "time::duration")]
    pub overlap: Duration,
    /// The most new time that one window covers.
    #[serde(deserialize_with = "time::duration")]
    pub window: Duration,
    /// How often the newest advisories are read again with no date filter.
    #[serde(deserialize_with = "time::duration")]
    pub recheck_interval: Duration,
    /// How far before the watermark that recheck goes.
    #[serde(deserialize_with = "time::duration")]
    pub recheck_span: Duration,
}

impl Default for GhsaConfig {
    fn default() -> Self {
        Self {
            types: vec![AdvisoryType::Reviewed, AdvisoryType::Malware],
            overlap: Duration::from_hours(24),
            window: Duration::from_hours(7 * 24),
            recheck_interval: Duration::from_hours(24),
            recheck_span: Duration::from_hours(14 * 24),
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, Hash)]
#[serde(rename_all = "lowercase")]
pub enum AdvisoryType {
    Reviewed,
    Malware,
    Unreviewed,
}

impl AdvisoryType {
    pub fn name(self) -> &'static str {
        match self {
            Self::Reviewed => "reviewed",
            Self::Malware => "malware",
            Self::Unreviewed => "unreviewed",
        }
    }
}

/// Which advisories of one type to list. Paging is by cursor, so an edit during the walk hides no other.
#[derive(Clone, Copy, Debug)]
pub enum Listing {
    /// Oldest first, so that a walk can be resumed.
    Everything,
    /// Newest first, so that any news changes the first page's ETag.
    ModifiedBetween(Time, Time),
    NewestFirst,
}

/// One page, of which only the keys are read here.
#[derive(Debug)]
pub struct Page {
    pub count: usize,
    pub ids: Vec<String>,
    /// The stamp of the last advisory that has one.
    pub last_updated_at: Option<Time>,
    pub payload: Payload,
}

/// An advisory with a bad id or stamp is the parser's to set aside, and must not fail its page.
#[derive(Deserialize)]
struct Key {
    #[serde(default)]
    ghsa_id: Value,
    #[serde(default)]
    updated_at: Value,
}

pub fn first_page(github: &GitHub, kind: AdvisoryType, listing: Listing) -> Request {
    let request = github.list("advisories").query("type", kind.name()).query("sort", "updated");
    match listing {
        Listing::Everything => request.query("direction", "asc"),
        Listing::NewestFirst => request.query("direction", "desc"),
        Listing::ModifiedBetween(start, end) => request
            .query("direction", "desc")
            .query("modified", format!("{}..{}", time::show(start), time::show(end))),
    }
}

impl Page {
    pub fn read(reply: Reply) -> Result<Self, HttpError> {
        let keys: Vec<Key> = reply.json()?;
        Ok(Self {
            count: keys.len(),
            ids: keys.iter().filter_map(|key| key.ghsa_id.as_str()).map(str::to_owned).collect(),
            last_updated_at: keys.iter().rev().find_map(|key| time::parse(key.updated_at.as_str()?)),
            payload: Payload::live(reply),
        })
    }
}

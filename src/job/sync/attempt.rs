//! One try at fetching some of a source, and how it can end.

use std::sync::OnceLock;

use super::plan::Span;
use crate::time::Time;
use crate::upstream::HttpError;

/// The one part of a source that has no ecosystems or types.
pub const WHOLE: &str = "all";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Load,
    Window,
    Changes,
    Recheck,
    Audit,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Load => "load",
            Self::Window => "window",
            Self::Changes => "changes",
            Self::Recheck => "recheck",
            Self::Audit => "audit",
        }
    }
}

#[derive(Debug)]
pub struct Attempt {
    pub id: String,
    pub source: &'static str,
    pub part: String,
    pub kind: Kind,
    pub window_start: Option<Time>,
    pub window_end: Time,
    /// Where a record that does not parse stops the watermark.
    pub held_at: Option<Time>,
    /// Earlier attempts whose bad records no longer count if this one succeeds.
    pub replaces: Vec<String>,
    pub started_at: Time,
    /// Set at a commit if something fetched could not be imported. The attempt then fails, however it ends.
    pub import_error: OnceLock<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    /// Every change in this span has been delivered.
    Covered(Span),
    /// Done, with no claim about any span.
    Checked,
    /// NVD sent no records, or none of the window's last day, which it sometimes does wrongly.
    Empty,
    /// The source has announced something that it does not serve yet. The next run asks again.
    Lagging(String),
    Failed(String),
}

impl Ending {
    /// Everything up to `time` has been delivered.
    pub fn through(time: Time) -> Self {
        Self::Covered(Span { from: None, to: time })
    }
}

impl From<&anyhow::Error> for Ending {
    fn from(error: &anyhow::Error) -> Self {
        Self::Failed(format!("{error:#}"))
    }
}

/// Whether the next request to the same service would fail too: a bad key, a spent quota, a full disk.
pub fn is_permanent(error: &anyhow::Error) -> bool {
    matches!(
        error.downcast_ref(),
        Some(HttpError::Refused { .. } | HttpError::RateLimited { .. } | HttpError::Local { .. })
    )
}

//! How the findings of one package version in one project follow its matches.
//!
//! A finding is known by its advisory and by its records, so it survives a change to either. It is
//! never deleted: it ends as `fixed` or `withdrawn`, or is taken into an older one when advisories merge.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use foldhash::HashMap;

use super::tables::{ComponentRow, Finding, Transition};
use super::vex::Rules;
use crate::time::Time;

pub const OPEN: &str = "open";
pub const SUPPRESSED: &str = "suppressed";
pub const FIXED: &str = "fixed";
pub const WITHDRAWN: &str = "withdrawn";

/// What the lake's records say of one release of a package.
#[derive(Clone, Debug, Default)]
pub struct Matches {
    /// Sorted by `canonical_id`.
    pub hits: Vec<Hit>,
    /// The ids of records whose ranges cannot be evaluated for it.
    pub undecided: Vec<String>,
    /// Whether any live record speaks of the package.
    pub is_known: bool,
}

/// The records of one advisory that match.
#[derive(Clone, Debug, Default)]
pub struct Hit {
    pub canonical_id: String,
    /// The `version` of the advisory's stored row.
    pub advisory: i64,
    pub fixed_version: Option<String>,
    pub sources: Vec<String>,
    pub source_ids: Vec<String>,
}

/// Why a project no longer has a component.
#[derive(Clone, Copy, Debug)]
pub enum Departure {
    PackageChanged,
    ProjectRemoved,
}

pub enum Presence<'a> {
    Shipped(ComponentRow<'a>, &'a Matches),
    Gone(Departure),
}

/// What holds for every finding of one update.
pub struct Circumstances<'a> {
    pub now: Time,
    pub rules: Rules<'a>,
    /// Every id of each matched advisory, in upper case, by its `version`. Empty if there is no rule.
    pub ids: &'a HashMap<i64, Vec<String>>,
    /// Where the records of each advisory that has just vanished went.
    pub successors: &'a HashMap<String, String>,
}

/// For each record, the first of some hits or findings that has it. A kernel has thousands of both.
struct Holders<'a>(HashMap<&'a str, usize>);

impl<'a> Holders<'a> {
    fn of<Id: AsRef<str> + 'a>(source_ids: impl Iterator<Item = &'a Vec<Id>>) -> Self {
        let mut holders = HashMap::default();
        for (index, ids) in source_ids.enumerate() {
            ids.iter().for_each(|id| _ = holders.entry(id.as_ref()).or_insert(index));
        }
        Self(holders)
    }

    /// The index of the first that has any of these records.
    fn first(&self, source_ids: &[impl AsRef<str>]) -> Option<usize> {
        source_ids.iter().filter_map(|id| self.0.get(id.as_ref())).min().copied()
    }
}

/// The rows that an update writes.
#[derive(Debug)]
pub struct Changes<'a> {
    next_version: i64,
    pub findings: Vec<Finding<'a>>,
    pub ended_versions: Vec<i64>,
    pub transitions: Vec<Transition<'a>>,
}

impl<'a> Changes<'a> {
    pub fn new(first_version: i64) -> Self {
        Self {
            next_version: first_version,
            findings: Vec::new(),
            ended_versions: Vec::new(),
            transitions: Vec::new(),
        }
    }

    /// Brings `stored`, the findings of one package version in one project, in line with `presence`.
    pub fn follow(&mut self, stored: &[Finding<'a>], presence: &Presence<'a>, at: &Circumstances<'a>) {
        let hits: &'a [Hit] = if let Presence::Shipped(_, matches) = presence { &matches.hits } else { &[] };
        let hit_of =
            |id: &str| hits.binary_search_by(|hit| hit.canonical_id.as_str().cmp(id)).ok().map(|i| &hits[i]);
        let by_hit = LazyCell::new(|| Holders::of(hits.iter().map(|hit| &hit.source_ids)));
        let by_finding = LazyCell::new(|| Holders::of(stored.iter().map(|finding| &finding.source_ids)));
        let mut by_advisory: BTreeMap<&str, Vec<&Finding>> =
            hits.iter().map(|hit| (hit.canonical_id.as_str(), Vec::new())).collect();
        for finding in stored {
            let hit =
                hit_of(finding.canonical_id).or_else(|| Some(&hits[by_hit.first(&finding.source_ids)?]));
            let moved_to = hit.map(|hit| &hit.canonical_id).or(at.successors.get(finding.canonical_id));
            by_advisory
                .entry(moved_to.map_or(finding.canonical_id, String::as_str))
                .or_default()
                .push(finding);
        }
        for (canonical_id, mut earlier) in by_advisory {
            earlier.sort_by_key(|finding| {
                (finding.closed_at.is_some(), finding.first_seen_at, finding.finding_id)
            });
            let before = earlier.first().map(|finding| finding.as_of(at.now));
            let (mut after, reason) = match (presence, hit_of(canonical_id), &before) {
                (Presence::Shipped(component, _), Some(hit), _) => {
                    let parent = || Some(&stored[by_finding.first(&hit.source_ids)?]);
                    Finding::matched(component, hit, before.as_ref().or_else(parent), at)
                        .because(before.as_ref())
                }
                (_, _, Some(before)) => {
                    Finding { canonical_id, ..before.clone() }.unmatched(presence, at.now)
                }
                (_, _, None) => continue,
            };
            if let Presence::Shipped(component, _) = presence {
                // An import finds findings by their key, so an ended one must follow a new source package.
                after.package_key = component.package_key.unwrap_or_default();
            }
            for merged in earlier.iter().skip(1) {
                after.first_seen_at = after.first_seen_at.min(merged.first_seen_at);
                self.end(merged, at.now);
                self.transitions.push(merged.transition(
                    Some(merged.as_of(at.now).status),
                    "merged",
                    "merged",
                    at.now,
                ));
            }
            if before.as_ref() == Some(&after) {
                continue;
            }
            after.version = self.next_version;
            self.next_version += 1;
            match earlier.first() {
                Some(survivor) => self.end(survivor, at.now),
                None => after.finding_id = after.version,
            }
            let from_status = before.map(|before| before.status);
            if from_status != Some(after.status) {
                self.transitions.push(after.transition(from_status, after.status, reason, at.now));
            }
            self.findings.push(after);
        }
    }

    /// An expiry needs no commit, since the views show it. It is written once the row is replaced.
    fn end(&mut self, finding: &Finding<'a>, now: Time) {
        self.ended_versions.push(finding.version);
        let expired_at = finding.suppressed_until.filter(|until| *until <= now);
        self.transitions
            .extend(expired_at.map(|time| finding.transition(Some(SUPPRESSED), OPEN, "expired", time)));
    }
}

impl<'a> Finding<'a> {
    /// `earlier` is the finding that this one continues, or is split from.
    fn matched(
        component: &ComponentRow<'a>,
        hit: &'a Hit,
        earlier: Option<&Self>,
        at: &Circumstances<'a>,
    ) -> Self {
        let suppression =
            at.ids.get(&hit.advisory).and_then(|ids| at.rules.suppression(component, ids, at.now));
        Self {
            version: earlier.map_or(0, |earlier| earlier.version),
            finding_id: earlier.map_or(0, |earlier| earlier.finding_id),
            project: component.project,
            package_key: component.package_key.unwrap_or_default(),
            purl: component.purl.unwrap_or_default(),
            ecosystem: component.ecosystem.unwrap_or_default(),
            package_name: component.package_name,
            package_version: component.package_version.unwrap_or_default(),
            lookup_name: component.lookup_name.unwrap_or_default(),
            lookup_version: component.lookup_version.unwrap_or_default(),
            canonical_id: &hit.canonical_id,
            status: if suppression.is_some() { SUPPRESSED } else { OPEN },
            fixed_version: hit.fixed_version.as_deref(),
            sources: hit.sources.iter().map(String::as_str).collect(),
            source_ids: hit.source_ids.iter().map(String::as_str).collect(),
            first_seen_at: earlier.map_or(at.now, |earlier| earlier.first_seen_at),
            opened_at: earlier
                .filter(|earlier| earlier.closed_at.is_none())
                .map_or(at.now, |open| open.opened_at),
            closed_at: None,
            closed_reason: None,
            suppressed_by: suppression.and_then(|suppression| suppression.by),
            suppressed_reason: suppression.map(|suppression| suppression.reason),
            suppressed_until: suppression.and_then(|suppression| suppression.until),
        }
    }

    /// A matched finding, with the reason for its status.
    fn because(self, before: Option<&Self>) -> (Self, &'static str) {
        let reason = match before.map(|before| before.status) {
            None if self.finding_id != 0 => "split",
            Some(OPEN) => "suppressed",
            Some(SUPPRESSED) => "lifted",
            _ => "matched",
        };
        (self, reason)
    }

    /// Ends a finding that nothing matches, unless it has ended or one of its records cannot be evaluated.
    fn unmatched(self, presence: &Presence, now: Time) -> (Self, &'static str) {
        let (status, reason, is_undecided) = match presence {
            Presence::Gone(Departure::PackageChanged) => (FIXED, "package_changed", false),
            Presence::Gone(Departure::ProjectRemoved) => (FIXED, "project_removed", false),
            Presence::Shipped(_, matches) => (
                WITHDRAWN,
                "no_longer_affected",
                matches.undecided.iter().any(|id| self.source_ids.contains(&&**id)),
            ),
        };
        if self.closed_at.is_some() || is_undecided {
            return (self, reason);
        }
        (Self { status, closed_at: Some(now), closed_reason: Some(reason), ..self.unsuppressed() }, reason)
    }

    fn as_of(&self, now: Time) -> Self {
        let has_expired = self.suppressed_until.is_some_and(|until| until <= now);
        if has_expired { self.clone().unsuppressed() } else { self.clone() }
    }

    fn unsuppressed(self) -> Self {
        Self { status: OPEN, suppressed_by: None, suppressed_reason: None, suppressed_until: None, ..self }
    }

    fn transition(&self, from: Option<&'a str>, to: &'a str, reason: &'a str, time: Time) -> Transition<'a> {
        Transition {
            finding_id: self.finding_id,
            project: self.project,
            purl: self.purl,
            ecosystem: self.ecosystem,
            package_name: self.package_name,
            package_version: self.package_version,
            canonical_id: self.canonical_id,
            from_status: from,
            to_status: to,
            reason,
            changed_at: time,
            opened_at: self.opened_at,
        }
    }
}

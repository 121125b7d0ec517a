//! Whether a version is affected, by OSV's evaluation and GitHub's range grammar, and what fixes it.
//! A range that cannot be evaluated is never taken for one that does not match.

use std::borrow::Cow;
use std::cmp::Ordering;

use itertools::Itertools;

use super::version::{Scheme, Version};
use crate::advisory::range::Range;

/// The variants stand so that the greatest of several verdicts is their union.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Verdict {
    Unaffected,
    /// The version, or a bound that it must be compared with, cannot be ordered.
    Undecided,
    Affected,
}

impl From<Option<bool>> for Verdict {
    fn from(is_affected: Option<bool>) -> Self {
        match is_affected {
            Some(true) => Self::Affected,
            Some(false) => Self::Unaffected,
            None => Self::Undecided,
        }
    }
}

/// A version or bound, parsed once for many comparisons.
#[derive(Clone, Debug)]
pub struct Point<'a> {
    text: &'a str,
    version: Option<Version>,
}

impl<'a> Point<'a> {
    pub fn new(scheme: Option<Scheme>, text: &'a str) -> Self {
        let text = text.trim();
        Self { text, version: scheme.and_then(|scheme| scheme.release(text)) }
    }

    fn compare(&self, other: &Point) -> Option<Ordering> {
        match (&self.version, &other.version) {
            (Some(left), Some(right)) => left.partial_cmp(right),
            _ => (self.text == other.text).then_some(Ordering::Equal),
        }
    }

    fn is_below(&self, other: &Point) -> bool {
        self.compare(other) == Some(Ordering::Less)
    }
}

/// What one record says of one package: all of its entries for it, together.
#[derive(Debug)]
pub struct Affected<'a> {
    scheme: Option<Scheme>,
    ranges: Vec<Bounds<'a>>,
    listed: Vec<&'a str>,
    fixes: Vec<Point<'a>>,
    has_commit_range: bool,
}

impl<'a> Affected<'a> {
    pub fn new(scheme: Option<Scheme>, ranges: &'a [Range], listed: Vec<&'a str>) -> Self {
        let mut affected =
            Self { scheme, ranges: Vec::new(), listed, fixes: Vec::new(), has_commit_range: false };
        for range in ranges {
            if range.kind.eq_ignore_ascii_case("GIT") {
                affected.has_commit_range = true;
                continue;
            }
            let fixes = range.events.iter().map(|event| &event.fixed).chain([&range.first_patched]).flatten();
            affected.fixes.extend(fixes.map(|fix| Point::new(scheme, fix)));
            affected.ranges.push(Bounds::new(scheme, range));
        }
        affected
    }

    pub fn verdict(&self, version: &Point) -> Verdict {
        let by_ranges = self.ranges.iter().map(|range| range.holds(version).into()).max();
        if by_ranges == Some(Verdict::Affected) || self.lists(version) {
            return Verdict::Affected;
        }
        let has_only_commits = self.has_commit_range && self.listed.is_empty();
        by_ranges.unwrap_or(if has_only_commits { Verdict::Undecided } else { Verdict::Unaffected })
    }

    /// `1.0` is listed as `v1.0.0`. Lists run to thousands, so only likely spellings are parsed.
    fn lists(&self, version: &Point) -> bool {
        fn digits(text: &str) -> impl Iterator<Item = u8> {
            text.bytes().take_while(|byte| *byte != b'+').filter(|byte| matches!(byte, b'1'..=b'9'))
        }
        self.listed.iter().any(|listed| {
            digits(listed).eq(digits(version.text))
                && Point::new(self.scheme, listed).compare(version) == Some(Ordering::Equal)
        })
    }
}

/// The lowest fix above `version` that no range of these records covers.
pub fn nearest_fix<'a, 'r>(records: &[&'r Affected<'a>], version: &Point) -> Option<&'a str> {
    let ranges = || records.iter().flat_map(|record| &record.ranges);
    let is_semantic = ranges().any(|range| range.semantic.is_some());
    let is_above = |fix: &&Point| {
        version.is_below(fix)
            || is_semantic && Scheme::SemVer.compare(version.text, fix.text) == Some(Ordering::Less)
    };
    // A fix that the ecosystem's rules cannot place comes after the others, by SemVer.
    let place = |fix: &'r Point<'a>| match &fix.version {
        Some(version) => (false, Some(Cow::Borrowed(version))),
        None => (true, Scheme::SemVer.parse(fix.text).map(Cow::Owned)),
    };
    let fixes = records.iter().flat_map(|record| &record.fixes).filter(is_above);
    let rising = fixes
        .map(|fix| (place(fix), fix))
        .sorted_by(|(left, _), (right, _)| left.partial_cmp(right).unwrap_or(Ordering::Equal));
    let mut rising = rising.map(|(_, fix)| fix);
    rising.find(|fix| !ranges().any(|range| range.holds(fix) == Some(true))).map(|fix| fix.text)
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
enum Edge {
    Introduced,
    Fixed,
    LastAffected,
}

/// One bound of a GitHub constraint, with the orderings that satisfy it.
type Condition<'a> = (fn(Ordering) -> bool, Point<'a>);

/// One range with its bounds parsed. A version must pass its events, limits and conditions alike.
#[derive(Debug)]
struct Bounds<'a> {
    /// Whether the range is open below: `introduced: 0` precedes every version, even `0.0.0-a`.
    is_from_start: bool,
    events: Vec<(Edge, Point<'a>)>,
    limits: Vec<Point<'a>>,
    conditions: Vec<Condition<'a>>,
    /// The same range under SemVer, where it asks for that in an ecosystem with other rules.
    semantic: Option<Box<Bounds<'a>>>,
}

impl<'a> Bounds<'a> {
    fn new(scheme: Option<Scheme>, range: &'a Range) -> Self {
        let point = |text| Point::new(scheme, text);
        let is_semantic = matches!(scheme, Some(Scheme::SemVer | Scheme::Go));
        let mut bounds = Self {
            is_from_start: false,
            events: Vec::new(),
            limits: Vec::new(),
            conditions: Vec::new(),
            semantic: (&*range.kind == "SEMVER" && !is_semantic)
                .then(|| Box::new(Self::new(Some(Scheme::SemVer), range))),
        };
        for event in &range.events {
            match event.introduced.as_deref() {
                Some("0") => bounds.is_from_start = true,
                introduced => bounds.events.extend(introduced.map(|text| (Edge::Introduced, point(text)))),
            }
            bounds.events.extend(event.fixed.as_deref().map(|text| (Edge::Fixed, point(text))));
            bounds
                .events
                .extend(event.last_affected.as_deref().map(|text| (Edge::LastAffected, point(text))));
            bounds.limits.extend(event.limit.as_deref().map(point));
        }
        if bounds.limits.iter().any(|limit| limit.text.contains('*')) {
            bounds.limits.clear();
        }
        let is_open_above = bounds.events.iter().all(|(edge, _)| *edge == Edge::Introduced);
        let last_known = range.last_known_affected.as_deref().filter(|_| is_open_above);
        bounds.is_from_start |= range.constraint.is_some();
        for condition in
            range.constraint.as_deref().into_iter().chain(last_known).flat_map(|all| all.split(','))
        {
            let condition = condition.trim();
            let bound = condition.trim_start_matches(['<', '>', '=']);
            let is_satisfied = match (&condition[..condition.len() - bound.len()], bound.trim()) {
                (">=", "0") => continue,
                (">=", _) => Ordering::is_ge,
                (">", _) => Ordering::is_gt,
                ("<=", _) => Ordering::is_le,
                ("<", _) => Ordering::is_lt,
                _ => Ordering::is_eq,
            };
            bounds.conditions.push((is_satisfied, point(bound)));
        }
        bounds
    }

    fn holds(&self, version: &Point) -> Option<bool> {
        if let Some(semantic) = &self.semantic
            && (version.version.is_none() || semver::Version::parse(version.text).is_ok())
        {
            return semantic.holds(&Point::new(Some(Scheme::SemVer), version.text));
        }
        let below_limits = self.limits.iter().map(|limit| version.compare(limit).map(Ordering::is_lt).into());
        let conditions = self.conditions.iter().map(|(test, bound)| version.compare(bound).map(test).into());
        let events = Verdict::from(self.events_hold(version));
        match conditions.chain(below_limits.max()).fold(events, Verdict::min) {
            Verdict::Undecided => None,
            verdict => Some(verdict == Verdict::Affected),
        }
    }

    /// OSV sorts the events and replays them. The highest one that `version` has passed decides, so no
    /// sort is needed.
    fn events_hold(&self, version: &Point) -> Option<bool> {
        let (mut opened, mut closed): (Option<usize>, Option<usize>) = (None, None);
        let bound = |index: usize| &self.events[index].1;
        for (index, (edge, point)) in self.events.iter().enumerate() {
            let order = version.compare(point)?;
            let is_passed = if *edge == Edge::LastAffected { order.is_gt() } else { order.is_ge() };
            let highest = if *edge == Edge::Introduced { &mut opened } else { &mut closed };
            if is_passed && highest.is_none_or(|highest| !point.is_below(bound(highest))) {
                *highest = Some(index);
            }
        }
        Some(match (opened, closed) {
            (None, closed) => self.is_from_start && closed.is_none(),
            (Some(_), None) => true,
            (Some(opened), Some(closed)) => match bound(opened).compare(bound(closed))? {
                // One span ends where another starts, unless this is a span that ends at its own start.
                Ordering::Equal => {
                    let ends_later = |(edge, end): &(Edge, Point)| {
                        *edge != Edge::Introduced && bound(opened).is_below(end)
                    };
                    opened > closed || self.events.get(opened + 1).is_some_and(ends_later)
                }
                order => order.is_gt(),
            },
        })
    }
}

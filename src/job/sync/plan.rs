//! Which windows a run asks for: the time that no finished attempt covers, and nothing else.

use std::time::Duration;

use crate::time::Time;

/// Modification time whose changes have all been fetched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    /// `None` is the beginning of time.
    pub from: Option<Time>,
    pub to: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Window {
    /// What is asked for starts here, an overlap before `new_from`.
    pub start: Time,
    /// The overlap covers nothing. Otherwise a later window's could carry the watermark over a failed one.
    pub new_from: Time,
    pub end: Time,
}

/// The windows for each gap between `covered` spans and for the time since the last, oldest first.
pub fn windows(covered: &[Span], now: Time, overlap: Duration, length: Duration) -> Vec<Window> {
    let length = length.max(Duration::from_mins(1));
    let mut spans = covered.to_vec();
    spans.sort();
    let Some(mut reached) = spans.first().map(|span| span.to) else { return Vec::new() };
    let mut gaps = Vec::new();
    for span in spans {
        if let Some(from) = span.from.filter(|from| reached < *from && *from < now) {
            gaps.push((reached, from));
        }
        if span.from.is_none_or(|from| from < now) {
            reached = reached.max(span.to);
        }
    }
    // If a clock once ran ahead, the recent past is still asked for.
    gaps.push((reached.min(now), now));

    let mut windows = Vec::new();
    for (from, to) in gaps {
        let mut window = Window { start: from - overlap, new_from: from, end: to.min(from + length) };
        windows.push(window);
        while window.end < to {
            window = Window { start: window.end, new_from: window.end, end: to.min(window.end + length) };
            windows.push(window);
        }
    }
    windows
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Plans with an overlap of 2 hours and windows of 10. All times are hours.
    fn plan(covered: &[(Option<u64>, u64)], now: u64) -> Vec<[i64; 3]> {
        let at = |hour| Time::UNIX_EPOCH + Duration::from_hours(hour);
        let spans: Vec<_> =
            covered.iter().map(|(from, to)| Span { from: from.map(at), to: at(*to) }).collect();
        let planned = windows(&spans, at(now), Duration::from_hours(2), Duration::from_hours(10));
        planned.iter().map(|w| [w.start, w.new_from, w.end].map(|time| time.timestamp() / 3600)).collect()
    }

    #[test]
    fn a_run_starts_an_overlap_before_the_watermark_and_goes_in_short_windows() {
        assert_eq!(plan(&[(None, 100)], 125), [[98, 100, 110], [110, 110, 120], [120, 120, 125]]);
    }

    #[test]
    fn only_the_gaps_are_asked_for_again() {
        let covered = [(Some(110), 120), (None, 100), (Some(115), 130), (Some(20), 30)];
        assert_eq!(plan(&covered, 131), [[98, 100, 110], [128, 130, 131]]);
    }

    #[test]
    fn nothing_is_planned_before_a_first_load() {
        assert!(plan(&[], 100).is_empty());
    }

    #[test]
    fn a_watermark_in_the_future_does_not_stop_the_sync() {
        assert_eq!(plan(&[(None, 900)], 100), [[98, 100, 100]]);
        assert_eq!(plan(&[(None, 95), (Some(800), 900)], 100), [[93, 95, 100]]);
    }
}

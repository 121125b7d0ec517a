//! Stacked columns over time. The SVG holds only the marks and stretches to any width; the labels
//! are HTML, so they keep their size on a phone.

use askama::Template;
use chrono::Days;
use itertools::Itertools;

use super::period::Span;
use super::words::{Count, Day};

/// With more columns than this, the gaps between them would be only noise.
const MOST_SPACED: usize = 45;

#[derive(Debug, Template)]
#[template(path = "report/chart.html")]
pub struct Chart {
    name: &'static str,
    /// From the bottom up. A series that is all zero is left out.
    layers: Vec<Layer>,
    /// What each column says when it is pointed at.
    tips: Vec<String>,
    /// From the top down.
    ticks: [Count; 3],
    ends: [Day; 2],
}

#[derive(Debug)]
struct Layer {
    /// Also its class.
    name: &'static str,
    /// In a box that is as wide as there are columns, and 100 high.
    path: String,
}

/// The least round and even number that is at least `most`.
fn axis_top(most: u64) -> u64 {
    let unit = 10_u64.pow(most.max(1).ilog10());
    let tops = [10, 12, 16, 20, 30, 40, 50, 60, 80, 100].into_iter().map(|tenths| unit * tenths / 10);
    tops.filter(|top| top % 2 == 0).find(|top| *top >= most).unwrap_or(most)
}

impl Chart {
    /// A column sums `step` days, counted back from the span's last.
    pub fn new<const N: usize>(
        name: &'static str,
        (span, step): (Span, u64),
        series: [&'static str; N],
        days: impl IntoIterator<Item = (Day, [Count; N])>,
    ) -> Self {
        let mut columns = vec![[0; N]; span.days().div_ceil(step) as usize];
        for (day, counts) in days.into_iter().filter(|(day, _)| (span.first..=span.last).contains(&day.0)) {
            let back = (span.last - day.0).num_days().unsigned_abs() / step;
            columns[back as usize].iter_mut().zip(counts).for_each(|(sum, count)| *sum += count.0);
        }
        let tip = |(counts, back): (&[u64; N], u64)| {
            let last = span.last - Days::new(back * step);
            let days =
                [span.first.max(last - Days::new(step - 1)), last].into_iter().dedup().map(Day).join(" to ");
            let parts = series.iter().zip(counts).filter(|(_, count)| **count > 0);
            let parts = parts.map(|(name, count)| format!("{} {name}", Count(*count))).join(", ");
            format!("{days}: {}", if parts.is_empty() { "none" } else { &parts })
        };
        let mut tips = columns.iter().zip(0..).map(tip).collect_vec();
        tips.reverse();
        columns.reverse();

        let top = axis_top(columns.iter().map(|counts| counts.iter().sum()).max().unwrap_or(0));
        let width = if columns.len() > MOST_SPACED { 1.0 } else { 0.76 };
        let height = |counts: &[u64]| 100.0 - counts.iter().sum::<u64>() as f64 * 100.0 / top as f64;
        let layers = series.into_iter().enumerate().map(|(index, name)| {
            let marks = columns.iter().zip(0..).filter(|(counts, _)| counts[index] > 0).map(|(counts, x)| {
                let (left, foot, head) =
                    (f64::from(x) + (1.0 - width) / 2.0, height(&counts[..index]), height(&counts[..=index]));
                format!("M{left:.2} {foot:.1}V{head:.1}h{width}V{foot:.1}z")
            });
            Layer { name, path: marks.collect() }
        });
        let layers = layers.filter(|layer| !layer.path.is_empty()).collect();
        Self {
            name,
            layers,
            tips,
            ticks: [top, top / 2, 0].map(Count),
            ends: [span.first, span.last].map(Day),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_axis_is_round_and_holds_the_data() {
        assert_eq!(
            [0, 1, 3, 7, 9, 13, 44, 100, 1_000_001].map(axis_top),
            [2, 2, 4, 8, 10, 16, 50, 100, 1_200_000]
        );
    }

    #[test]
    fn weeks_end_on_the_last_day_and_series_stack() {
        let day = |day| chrono::NaiveDate::from_ymd_opt(2026, 3, day).unwrap();
        let days = [(1, [9, 9]), (4, [1, 0]), (5, [1, 0]), (11, [0, 3])];
        let days = days.map(|(number, counts)| (Day(day(number)), counts.map(Count)));
        let chart = Chart::new("", (Span { first: day(2), last: day(11) }, 7), ["a", "b"], days);
        assert_eq!(chart.tips, ["2 Mar 2026 to 4 Mar 2026: 1 a", "5 Mar 2026 to 11 Mar 2026: 1 a, 3 b"]);
        assert_eq!(chart.layers[1].path, "M1.12 75.0V0.0h0.76V75.0z");
    }
}

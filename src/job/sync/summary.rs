//! How one source's sync went, in words.

use indicatif::HumanBytes;
use itertools::Itertools;

use super::books::Tally;
use super::source::Source;
use super::status::SourceStatus;
use crate::text::grouped;
use crate::time;

#[derive(Debug, Default)]
pub struct Summary {
    pub source: &'static str,
    /// The parts of its one line.
    pub facts: Vec<String>,
    /// Any of these makes the run a failure.
    pub problems: Vec<String>,
    pub remarks: Vec<String>,
}

impl Summary {
    pub(super) fn of_failure(source: Source, error: &anyhow::Error) -> Self {
        Self { source: source.name(), problems: vec![format!("{error:#}")], ..Self::default() }
    }

    pub(super) fn add_traffic(&mut self, requests: u64, bytes: u64) {
        self.facts.push(format!("{} request(s), {}", grouped(requests), HumanBytes(bytes)));
    }

    pub(super) fn add(&mut self, tally: Tally, status: Option<&SourceStatus>) {
        let watermark = status.and_then(|status| status.last_successful_window_end);
        if let Some(held) = status.map(|status| status.held_record_count).filter(|held| *held > 0) {
            self.remarks.push(format!("the watermark waits for {held} record(s) in parse_error"));
        }
        let counts =
            tally.counts.each().filter(|(name, count)| *count > 0 || matches!(*name, "new" | "changed"));
        self.facts.insert(0, counts.map(|(name, count)| format!("{} {name}", grouped(count))).join(", "));
        self.facts
            .push(watermark.map_or("no watermark yet".into(), |at| format!("current to {}", time::show(at))));
        self.problems = tally.problems.into_iter().chain(self.problems.drain(..)).unique().collect();
        self.remarks.extend(tally.waits.into_iter().map(|wait| format!("{wait}; the next sync asks again")));
        if !tally.unfamiliar_fields.is_empty() {
            let fields = tally.unfamiliar_fields.iter().take(10).join(", ");
            self.remarks.push(format!("new or retyped fields (see schema_drift): {fields}"));
        }
    }
}

//! What an import did.

use std::ops::AddAssign;

use itertools::Itertools;

use crate::advisory::Source;
use crate::advisory::revision::Outcome;
use crate::digest::Digest;
use crate::text::grouped;
use crate::time::Time;

#[derive(Clone, Debug, Default)]
pub struct Report {
    /// `None` if there was nothing to commit.
    pub commit: Option<u64>,
    /// For each input, in order. A KEV catalog or an EPSS file counts as one record.
    pub counts: Vec<Counts>,
    /// In input order, including those that an earlier import had set aside already.
    pub set_aside: Vec<SetAside>,
    /// Files in folders and archives that are of no kind that is read, each as `NAME: REASON`.
    pub skipped: Vec<String>,
    /// What the user might not expect.
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub new: u64,
    pub changed: u64,
    pub reverted: u64,
    pub unchanged: u64,
    pub older: u64,
    pub set_aside: u64,
}

/// A record that could not be parsed.
#[derive(Clone, Debug)]
pub struct SetAside {
    /// The index of its input.
    pub input: usize,
    /// The file and line.
    pub place: String,
    pub source: Option<Source>,
    pub source_id: Option<String>,
    pub modified_at: Option<Time>,
    pub digest: Digest,
    pub error: String,
}

impl Report {
    pub(super) fn new(inputs: usize, skipped: Vec<String>) -> Self {
        Self { counts: vec![Counts::default(); inputs], skipped, ..Self::default() }
    }

    pub(super) fn add(&mut self, input: usize, outcome: Outcome) {
        let counts = &mut self.counts[input];
        *match outcome {
            Outcome::New => &mut counts.new,
            Outcome::Changed => &mut counts.changed,
            Outcome::Reverted => &mut counts.reverted,
            Outcome::Unchanged => &mut counts.unchanged,
            Outcome::Older => &mut counts.older,
        } += 1;
    }

    pub(super) fn add_set_aside(&mut self, record: SetAside) {
        self.counts[record.input].set_aside += 1;
        self.set_aside.push(record);
    }

    pub fn total(&self) -> Counts {
        let mut total = Counts::default();
        self.counts.iter().for_each(|counts| total += *counts);
        total
    }
}

impl Counts {
    pub fn each(self) -> impl Iterator<Item = (&'static str, u64)> {
        let Self { new, changed, reverted, unchanged, older, set_aside } = self;
        let names = ["new", "changed", "reverted", "unchanged", "older", "set aside"];
        names.into_iter().zip([new, changed, reverted, unchanged, older, set_aside])
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.new += other.new;
        self.changed += other.changed;
        self.reverted += other.reverted;
        self.unchanged += other.unchanged;
        self.older += other.older;
        self.set_aside += other.set_aside;
    }
}

impl std::fmt::Display for Counts {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.each().map(|(name, count)| format!("{} {name}", grouped(count))).join(", "))
    }
}

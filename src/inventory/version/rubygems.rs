//! `Gem::Version`: any letter makes a pre-release, and zeros before it or at the end do not count.

use std::cmp::Ordering;

use super::{Number, Run, compare_padded, runs, starts_with_digit, trim_end};

#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Segment {
    Word(Box<str>),
    Number(Number),
}

const ZERO: Segment = Segment::Number(0);

pub fn parse(text: &str) -> Option<Vec<Segment>> {
    if !starts_with_digit(text) || !text.chars().all(|c| c.is_ascii_alphanumeric() || c == '.' || c == '-') {
        return None;
    }
    let mut segments = Vec::new();
    let mut is_prerelease = false;
    for run in runs(&text.replace('-', ".pre."), &['.']) {
        match run {
            Run::Number(number) => segments.push(Segment::Number(number)),
            Run::Word(word) => {
                if !is_prerelease {
                    trim_end(&mut segments, &ZERO);
                }
                is_prerelease = true;
                segments.push(Segment::Word(word.into()));
            }
        }
    }
    Some(segments)
}

pub fn compare(left: &[Segment], right: &[Segment]) -> Ordering {
    compare_padded(left, right, |segment| segment.cmp(&ZERO))
}

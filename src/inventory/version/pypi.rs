//! PEP 440, and a place for the versions that were published before it, such as `0.7.11p3`.

use std::cmp::Ordering;

use super::{Number, Run, leading_numbers, runs, trim_end, without_v};

const EARLY_LABELS: [&str; 9] = ["a", "alpha", "b", "beta", "c", "dev", "m", "pre", "rc"];

#[derive(Clone, Debug)]
pub enum Version {
    Standard(pep440_rs::Version),
    /// The numbers that it starts with, and the rest.
    Legacy(Vec<Number>, Vec<Part>),
}

#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Part {
    Word(Box<str>),
    Number(Number),
}

pub fn parse(text: &str) -> Version {
    if let Ok(version) = text.parse() {
        return Version::Standard(version);
    }
    let (mut numbers, label) = leading_numbers(without_v(text));
    trim_end(&mut numbers, &0);
    let part = |run| match run {
        Run::Number(number) => Part::Number(number),
        Run::Word(word) => Part::Word(word.to_ascii_lowercase().into()),
    };
    Version::Legacy(numbers, runs(label, &['.', '-', '_']).map(part).collect())
}

/// Whether a legacy label puts its version before the release of the same numbers.
fn is_early(label: &[Part]) -> bool {
    matches!(label.first(), Some(Part::Word(word)) if EARLY_LABELS.contains(&&**word))
}

pub fn compare(left: &Version, right: &Version) -> Ordering {
    match (left, right) {
        (Version::Standard(left), Version::Standard(right)) => left.cmp(right),
        (Version::Legacy(left, left_label), Version::Legacy(right, right_label)) => {
            (left, !is_early(left_label), left_label).cmp(&(right, !is_early(right_label), right_label))
        }
        // pip once put every legacy version below every standard one. Then nothing would lie below a
        // fix in `0.7.11p3`, so the numbers decide, and on a tie the label does.
        (Version::Legacy(numbers, label), Version::Standard(standard)) => {
            let mut release: Vec<Number> = standard.release().iter().map(|&number| number.into()).collect();
            trim_end(&mut release, &0);
            let tie = if is_early(label) { Ordering::Less } else { Ordering::Greater };
            (0, numbers).cmp(&(standard.epoch(), &release)).then(tie)
        }
        (Version::Standard(_), Version::Legacy(..)) => compare(right, left).reverse(),
    }
}

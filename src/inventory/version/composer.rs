//! Composer's order: a version is padded to four numbers, then compared by PHP's `version_compare`.

use std::cmp::Ordering;

use super::{Number, Run, compare_padded, leading_numbers, runs};

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Part {
    Unknown,
    Dev,
    Alpha,
    Beta,
    Candidate,
    Number(Number),
    Patch,
}

pub fn parse(text: &str) -> Vec<Part> {
    let text = text.split_once('+').map_or(text, |(version, _)| version).to_ascii_lowercase();
    let (mut numbers, label) = leading_numbers(&text);
    if (1..4).contains(&numbers.len()) {
        numbers.resize(4, 0);
    }
    let label = runs(label, &['.', '-', '_']).filter_map(|run| match run {
        Run::Number(number) => Some(Part::Number(number)),
        Run::Word("stable") => None,
        Run::Word("dev") => Some(Part::Dev),
        Run::Word("rc") => Some(Part::Candidate),
        Run::Word(word) if word.starts_with('a') => Some(Part::Alpha),
        Run::Word(word) if word.starts_with('b') => Some(Part::Beta),
        Run::Word(word) if word.starts_with('p') => Some(Part::Patch),
        Run::Word(_) => Some(Part::Unknown),
    });
    numbers.into_iter().map(Part::Number).chain(label).collect()
}

pub fn compare(left: &[Part], right: &[Part]) -> Ordering {
    compare_padded(
        left,
        right,
        |part| if *part < Part::Number(0) { Ordering::Less } else { Ordering::Greater },
    )
}

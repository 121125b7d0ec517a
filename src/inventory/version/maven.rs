//! Maven's version order specification, in which `1.0.RC1` and `1.0-RC1` are one version.

use std::cmp::Ordering;

use super::{Number, Run, compare_padded, runs};

/// The variants stand in Maven's order.
#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Token {
    Alpha,
    Beta,
    Milestone,
    Candidate,
    Snapshot,
    Release,
    ServicePack,
    Word(Box<str>),
    NumberAfterHyphen(Number),
    NumberAfterDot(Number),
}

impl Token {
    /// How a version with this token stands to one that ends before it.
    fn against_nothing(&self) -> Ordering {
        match self {
            Self::NumberAfterHyphen(number) | Self::NumberAfterDot(number) => number.cmp(&0),
            qualifier => qualifier.cmp(&Self::Release),
        }
    }
}

pub fn parse(text: &str) -> Vec<Token> {
    let text = text.to_ascii_lowercase();
    let mut tokens = Vec::new();
    for (group_index, group) in text.split('-').enumerate() {
        for (piece_index, piece) in group.split('.').enumerate() {
            let mut follows_hyphen = group_index > 0 && piece_index == 0;
            let mut runs = runs(if piece.is_empty() { "0" } else { piece }, &[]).peekable();
            while let Some(run) = runs.next() {
                let token = match run {
                    Run::Number(number) if follows_hyphen => Token::NumberAfterHyphen(number),
                    Run::Number(number) => Token::NumberAfterDot(number),
                    Run::Word(word) => qualifier(word, runs.peek().is_some()),
                };
                if !matches!(token, Token::NumberAfterDot(_)) {
                    trim_blanks(&mut tokens);
                }
                tokens.push(token);
                // Where digits meet letters, Maven reads a hyphen.
                follows_hyphen = true;
            }
        }
    }
    trim_blanks(&mut tokens);
    tokens
}

/// The first token always stays, so that `0-1` does not turn into `1`.
fn trim_blanks(tokens: &mut Vec<Token>) {
    while tokens.len() > 1 && tokens.pop_if(|last| last.against_nothing().is_eq()).is_some() {}
}

fn qualifier(word: &str, is_before_digit: bool) -> Token {
    match (word, is_before_digit) {
        ("alpha", _) | ("a", true) => Token::Alpha,
        ("beta", _) | ("b", true) => Token::Beta,
        ("milestone", _) | ("m", true) => Token::Milestone,
        ("rc" | "cr", _) => Token::Candidate,
        ("snapshot", _) => Token::Snapshot,
        ("ga" | "final" | "release", _) => Token::Release,
        ("sp", _) => Token::ServicePack,
        _ => Token::Word(word.into()),
    }
}

pub fn compare(left: &[Token], right: &[Token]) -> Ordering {
    compare_padded(left, right, Token::against_nothing)
}

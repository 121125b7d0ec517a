//! apk's order: `1.2.3a_rc1_p2~hash-r4`, read as tokens that compare one by one.

use super::{Number, leading_number, starts_with_digit};

const BEFORE_RELEASE: [&str; 4] = ["alpha", "beta", "pre", "rc"];
const AFTER_RELEASE: [&str; 5] = ["cvs", "svn", "git", "hg", "p"];

/// The variants stand in the order that decides when two versions go on in different ways.
#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Token {
    /// apk reads no further than this.
    Invalid,
    BeforeRelease(Option<usize>),
    End,
    Revision(Number),
    Commit(Box<str>),
    SuffixNumber(Number),
    AfterRelease(usize),
    Letter(char),
    /// A part with a leading zero compares as text, like the digits after a decimal point.
    Fraction(Box<str>),
    Number(Number),
}

pub fn parse(text: &str) -> Vec<Token> {
    let (first, mut rest) = leading_number(text);
    let mut tokens = vec![Token::Number(first)];
    while let Some((token, after)) = tokens.last().and_then(|previous| next_token(previous, rest)) {
        tokens.push(token);
        rest = after;
    }
    tokens.push(if rest.is_empty() { Token::End } else { Token::Invalid });
    tokens
}

fn next_token<'a>(previous: &Token, text: &'a str) -> Option<(Token, &'a str)> {
    let mut characters = text.chars();
    let (first, rest) = (characters.next()?, characters.as_str());
    let number = |token: fn(Number) -> Token, text: &'a str| {
        let (number, rest) = leading_number(text);
        (token(number), rest)
    };
    let take = |is_taken: fn(&u8) -> bool| rest.split_at(rest.bytes().take_while(is_taken).count());
    Some(match (previous, first) {
        (Token::Revision(_), _) => return None,
        (Token::Letter(_), '0'..='9') => number(Token::Number, text),
        (_, '0'..='9') => number(Token::SuffixNumber, text),
        (_, 'a'..='z') => (Token::Letter(first), rest),
        (_, '.') if rest.starts_with('0') || !starts_with_digit(rest) => {
            let (digits, rest) = take(u8::is_ascii_digit);
            (Token::Fraction(digits.into()), rest)
        }
        (_, '.') => number(Token::Number, rest),
        (_, '_') => {
            let (word, rest) = take(u8::is_ascii_lowercase);
            let rank = |suffixes: &[&str]| suffixes.iter().position(|suffix| *suffix == word);
            (
                rank(&AFTER_RELEASE).map_or(Token::BeforeRelease(rank(&BEFORE_RELEASE)), Token::AfterRelease),
                rest,
            )
        }
        (_, '~') => {
            let (hash, rest) = take(u8::is_ascii_hexdigit);
            (Token::Commit(hash.into()), rest)
        }
        (_, '-') => number(Token::Revision, rest.strip_prefix('r')?),
        _ => return None,
    })
}

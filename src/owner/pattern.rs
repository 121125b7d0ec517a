//! What a row of an owners sheet covers: one name, or a pattern in which `*` stands for any text.
//! Letter case never matters.

use anyhow::{Result, ensure};
use itertools::Itertools;

/// GitHub's longest `owner/name` has 140.
const MAX_CHARACTERS: usize = 500;

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub struct Pattern(String);

impl Pattern {
    /// A repository's address stands for its `owner/name`.
    pub fn parse(cell: &str) -> Result<Self> {
        let text = cell.to_lowercase();
        let name = name_in_address(&text).unwrap_or(text);
        ensure!(
            name.chars().count() <= MAX_CHARACTERS,
            "the repository has over {MAX_CHARACTERS} characters"
        );
        ensure!(!name.is_empty(), "{cell:?} names no repository");
        ensure!(!name.contains(['?', '[']), "{cell:?}: the only wildcard is *");
        ensure!(
            !name.contains([',', ';', '\n']),
            "{cell:?} is a list; give each repository a row of its own"
        );
        ensure!(!name.contains(char::is_control), "{cell:?} holds a control character");
        Ok(Self(name.chars().dedup_by(|a, b| (*a, *b) == ('*', '*')).collect()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn has_wildcard(&self) -> bool {
        self.0.contains('*')
    }

    /// A name beats every pattern. Among patterns, it is the number of characters other than `*`.
    pub fn specificity(&self) -> i64 {
        let literal = self.0.chars().filter(|c| *c != '*').count();
        (if self.has_wildcard() { literal } else { MAX_CHARACTERS + 1 }) as i64
    }

    /// The text before the first `*`, between it and the last, and after that.
    pub fn parts(&self) -> Option<Parts<'_>> {
        let (start, rest) = self.0.split_once('*')?;
        let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
        Some(Parts { start, middle, end })
    }
}

/// The `owner/name` in the address of any page of a repository, or in `git@HOST:owner/name.git`.
fn name_in_address(text: &str) -> Option<String> {
    let (_, path) = match text.strip_prefix("git@") {
        Some(address) => address.split_once(':')?,
        None => text.split_once("://")?.1.split_once('/')?,
    };
    let path = path.split(['?', '#']).next()?.split_terminator('/').take(2).join("/");
    Some(path.trim_end_matches(".git").into())
}

#[derive(Clone, Copy, Debug)]
pub struct Parts<'a> {
    start: &'a str,
    middle: &'a str,
    end: &'a str,
}

impl Parts<'_> {
    /// A name that both patterns match, if there is one. Only their ends can rule that out.
    pub fn shared_name(self, other: Self) -> Option<String> {
        let both = [(self, other), (other, self)];
        let start = both.iter().find(|(long, short)| long.start.starts_with(short.start))?.0.start;
        let end = both.iter().find(|(long, short)| long.end.ends_with(short.end))?.0.end;
        Some(format!("{start}{}{}{end}", self.middle, other.middle).replace('*', ""))
    }
}

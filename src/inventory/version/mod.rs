//! Versions, ordered as their own package manager orders them.

mod alpine;
mod composer;
mod maven;
mod pypi;
mod rubygems;
mod semantic;

use std::cmp::Ordering;

use itertools::{EitherOrBoth, Itertools};
use rpm_version::EvrSortKey;

use crate::advisory::package::base_ecosystem;

/// No registry accepts a longer version, and some orderings cost more than the length of their input.
const LONGEST_VERSION: usize = 256;

/// A set of rules for ordering versions. Several ecosystems can share one.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Scheme {
    Alpine,
    Composer,
    Debian,
    /// Numbers alone, where the longer of two otherwise equal versions is the later.
    Dotted,
    Go,
    Maven,
    NuGet,
    Pub,
    PyPI,
    Rpm,
    RubyGems,
    SemVer,
}

/// OSV's ecosystems, and `SemVer` for the rules by their own name.
const SCHEMES: [(Scheme, &[&str]); 12] = [
    (
        Scheme::SemVer,
        &["npm", "crates.io", "Hex", "SwiftURL", "GitHub Actions", "Bitnami", "Julia", "SemVer"],
    ),
    (Scheme::Go, &["Go"]),
    (Scheme::PyPI, &["PyPI"]),
    (Scheme::Maven, &["Maven"]),
    (Scheme::RubyGems, &["RubyGems"]),
    (Scheme::NuGet, &["NuGet"]),
    (Scheme::Composer, &["Packagist"]),
    (Scheme::Pub, &["Pub"]),
    (Scheme::Dotted, &["CRAN", "Bioconductor", "Hackage"]),
    (Scheme::Debian, &["Debian", "Ubuntu"]),
    (Scheme::Alpine, &["Alpine", "Wolfi", "Chainguard", "MinimOS", "Alpaquita"]),
    (
        Scheme::Rpm,
        &[
            "Red Hat",
            "AlmaLinux",
            "Rocky Linux",
            "SUSE",
            "openSUSE",
            "Mageia",
            "openEuler",
            "Azure Linux",
            "RPM",
        ],
    ),
];

impl Scheme {
    /// The rules of an OSV ecosystem, named with or without its release.
    pub fn of(ecosystem: &str) -> Option<Self> {
        let base = base_ecosystem(ecosystem);
        let is_named = |names: &[&str]| names.iter().any(|name| name.eq_ignore_ascii_case(base));
        SCHEMES.iter().find(|(_, names)| is_named(names)).map(|(scheme, _)| *scheme)
    }

    /// Reads whatever the package manager would put in some order, however odd.
    pub fn parse(self, text: &str) -> Option<Version> {
        let text = text.trim();
        if text.is_empty() || text.len() > LONGEST_VERSION {
            return None;
        }
        Some(Version(match self {
            Self::Alpine => Parsed::Alpine(alpine::parse(text)),
            Self::Composer => Parsed::Composer(composer::parse(without_v(text))),
            Self::Debian => Parsed::Debian(debian(text)?),
            Self::Dotted => {
                Parsed::Dotted(text.split(['.', '-']).map(|part| part.parse().ok()).collect::<Option<_>>()?)
            }
            Self::Go => Parsed::Semantic(semantic::parse(without_go(text))?),
            Self::Maven => Parsed::Maven(maven::parse(text)),
            Self::NuGet => Parsed::Semantic(semantic::parse(without_v(&text.to_ascii_lowercase()))?),
            Self::Pub => Parsed::Semantic(semantic::parse_with_build(without_v(text))?),
            Self::PyPI => Parsed::PyPI(pypi::parse(text)),
            Self::Rpm => Parsed::Rpm(rpm_key(text)),
            Self::RubyGems => Parsed::RubyGems(rubygems::parse(without_v(text))?),
            Self::SemVer => Parsed::Semantic(semantic::parse(without_v(text))?),
        }))
    }

    /// Reads a version whose place among releases means something. A package manager sorts
    /// `dev-main` or `unknown` below every release, which would put it inside every range from 0.
    pub fn release(self, text: &str) -> Option<Version> {
        let text = text.trim();
        let is_numbered = match self {
            Self::Go | Self::Maven | Self::Rpm => text.contains(|c: char| c.is_ascii_digit()),
            _ => starts_with_digit(without_v(text)),
        };
        let is_commit = text.len() == 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        (is_numbered && !is_commit).then(|| self.parse(text))?
    }

    pub fn compare(self, left: &str, right: &str) -> Option<Ordering> {
        self.parse(left)?.partial_cmp(&self.parse(right)?)
    }

    /// Of equal versions, the spelling that sorts last, so that the order of the input never decides.
    pub fn highest<'a>(self, versions: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
        let parsed = versions.into_iter().filter_map(|text| Some((self.parse(text)?, text)));
        parsed.reduce(|highest, next| if next > highest { next } else { highest }).map(|(_, text)| text)
    }
}

/// A parsed version. Those of one scheme are in a total order, and those of two in none.
#[derive(Clone, Debug)]
pub struct Version(Parsed);

#[derive(Clone, Debug)]
enum Parsed {
    Alpine(Vec<alpine::Token>),
    Composer(Vec<composer::Part>),
    Debian(debversion::Version),
    Dotted(Vec<Number>),
    Maven(Vec<maven::Token>),
    PyPI(pypi::Version),
    Rpm(EvrSortKey),
    RubyGems(Vec<rubygems::Segment>),
    Semantic(semantic::Version),
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(match (&self.0, &other.0) {
            (Parsed::Alpine(left), Parsed::Alpine(right)) => left.cmp(right),
            (Parsed::Composer(left), Parsed::Composer(right)) => composer::compare(left, right),
            (Parsed::Debian(left), Parsed::Debian(right)) => left.cmp(right),
            (Parsed::Dotted(left), Parsed::Dotted(right)) => left.cmp(right),
            (Parsed::Maven(left), Parsed::Maven(right)) => maven::compare(left, right),
            (Parsed::PyPI(left), Parsed::PyPI(right)) => pypi::compare(left, right),
            (Parsed::Rpm(left), Parsed::Rpm(right)) => left.cmp(right),
            (Parsed::RubyGems(left), Parsed::RubyGems(right)) => rubygems::compare(left, right),
            (Parsed::Semantic(left), Parsed::Semantic(right)) => left.cmp(right),
            _ => return None,
        })
    }
}

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

/// `1.2.3` for `v1.2.3`: the letter is spelling, not part of the version.
pub fn without_v(version: &str) -> &str {
    version.strip_prefix(['v', 'V']).filter(|rest| starts_with_digit(rest)).unwrap_or(version)
}

/// Go's toolchain calls itself `go1.21.3`, with its experiments after a blank.
fn without_go(version: &str) -> &str {
    let version = version.split_once(" X:").map_or(version, |(version, _)| version);
    without_v(version.strip_prefix("go").unwrap_or(version))
}

/// dpkg reads a missing last number as 0, so `1.0+dfsg` is `1.0+dfsg0`. The library does not.
fn debian(text: &str) -> Option<debversion::Version> {
    let mut version = debversion::Version::parse_lenient(text).ok()?;
    let parts = [&mut version.upstream_version].into_iter().chain(&mut version.debian_revision);
    parts.filter(|part| !part.ends_with(|c: char| c.is_ascii_digit())).for_each(|part| part.push('0'));
    Some(version)
}

/// The library takes whatever precedes a colon for the epoch, but module builds have colons elsewhere.
fn rpm_key(text: &str) -> EvrSortKey {
    let (epoch, rest) =
        text.split_once(':').filter(|(epoch, _)| epoch.parse::<u64>().is_ok()).unwrap_or(("0", text));
    let (version, release) = rest.split_once('-').unwrap_or((rest, ""));
    EvrSortKey::from_values(epoch, version, release)
}

/// Holds 38 digits, which is more than two timestamps.
type Number = u128;

fn starts_with_digit(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit())
}

/// The number that `text` starts with (0 if none), and what follows it.
fn leading_number(text: &str) -> (Number, &str) {
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    let append =
        |number: Number, digit: u8| number.saturating_mul(10).saturating_add(Number::from(digit - b'0'));
    (digits.bytes().fold(0, append), rest)
}

/// The dotted numbers that `text` starts with, and what follows them.
fn leading_numbers(text: &str) -> (Vec<Number>, &str) {
    let mut numbers = Vec::new();
    let (mut next, mut rest) = (Some(text), text);
    while let Some(digits) = next.filter(|next| starts_with_digit(next)) {
        let (number, after) = leading_number(digits);
        numbers.push(number);
        (next, rest) = (after.strip_prefix('.'), after);
    }
    (numbers, rest)
}

fn trim_end<T: PartialEq>(items: &mut Vec<T>, blank: &T) {
    while items.pop_if(|last| last == blank).is_some() {}
}

/// Digits, or the text between digits and separators.
enum Run<'a> {
    Number(Number),
    Word(&'a str),
}

/// Cuts `text` at each separator, and wherever digits meet other characters.
fn runs<'a>(text: &'a str, separators: &'a [char]) -> impl Iterator<Item = Run<'a>> {
    text.split(separators).flat_map(|mut rest| {
        std::iter::from_fn(move || {
            if starts_with_digit(rest) {
                let number;
                (number, rest) = leading_number(rest);
                return Some(Run::Number(number));
            }
            let word;
            (word, rest) = rest.split_at(rest.find(|c: char| c.is_ascii_digit()).unwrap_or(rest.len()));
            (!word.is_empty()).then_some(Run::Word(word))
        })
    })
}

/// Compares item by item. `against_nothing` places an item that the other side lacks.
fn compare_padded<T: Ord>(left: &[T], right: &[T], against_nothing: impl Fn(&T) -> Ordering) -> Ordering {
    let compare = |pair: EitherOrBoth<&T>| match pair {
        EitherOrBoth::Both(left, right) => left.cmp(right),
        EitherOrBoth::Left(left) => against_nothing(left),
        EitherOrBoth::Right(right) => against_nothing(right).reverse(),
    };
    left.iter().zip_longest(right).map(compare).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
}

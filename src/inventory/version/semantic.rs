//! SemVer's precedence, for versions as advisories really spell them: `1.2`, `1.0.25.1`, `2.0.0.beta.9`.

use itertools::Itertools;
use semver::{BuildMetadata, Prerelease};

use super::{Number, leading_numbers, trim_end};

/// The fields stand in order of precedence.
#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub struct Version {
    numbers: Vec<Number>,
    prerelease: Prerelease,
    build: BuildMetadata,
}

pub fn parse(text: &str) -> Option<Version> {
    let text = text.split_once('+').map_or(text, |(version, _)| version);
    let (mut numbers, rest) = leading_numbers(text);
    // A commit hash can start with digits too, so a lone number must be followed by a separator.
    let label = match rest.strip_prefix(['-', '.']) {
        Some(label) if !numbers.is_empty() => label,
        None if numbers.len() > 1 || rest.is_empty() && !numbers.is_empty() => rest,
        _ => return None,
    };
    let prerelease = Prerelease::new(label).or_else(|_| Prerelease::new(&strict_label(label))).ok()?;
    trim_end(&mut numbers, &0);
    Some(Version { numbers, prerelease, build: BuildMetadata::EMPTY })
}

/// Dart orders by the build too.
pub fn parse_with_build(text: &str) -> Option<Version> {
    let build = text.split_once('+').map_or("", |(_, build)| build);
    Some(Version { build: BuildMetadata::new(build).ok()?, ..parse(text)? })
}

/// `beta.1` for `beta.01`, which SemVer forbids and NuGet and old npm packages have.
fn strict_label(label: &str) -> String {
    let strict =
        |part: &str| part.parse::<Number>().map_or_else(|_| part.replace('_', "-"), |n| n.to_string());
    label.split('.').map(strict).join(".")
}

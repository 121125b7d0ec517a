//! Package names as their registries compare them. Both sides of a match go through here.

use std::borrow::Cow;

use itertools::Itertools;

/// GitHub's name for each ecosystem, and OSV's.
const GITHUB_ECOSYSTEMS: [(&str, &str); 12] = [
    ("actions", "GitHub Actions"),
    ("composer", "Packagist"),
    ("erlang", "Hex"),
    ("go", "Go"),
    ("maven", "Maven"),
    ("npm", "npm"),
    ("nuget", "NuGet"),
    ("pip", "PyPI"),
    ("pub", "Pub"),
    ("rubygems", "RubyGems"),
    ("rust", "crates.io"),
    ("swift", "SwiftURL"),
];

/// The OSV name of one of GitHub's ecosystems. An unfamiliar one is kept.
pub fn osv_ecosystem(github_name: &str) -> &str {
    GITHUB_ECOSYSTEMS
        .iter()
        .find(|(github, _)| github.eq_ignore_ascii_case(github_name))
        .map_or(github_name, |(_, osv)| osv)
}

/// An OSV ecosystem without its release: `Debian` for `Debian:12`.
pub fn base_ecosystem(ecosystem: &str) -> &str {
    ecosystem.split_once(':').map_or(ecosystem, |(base, _)| base)
}

/// The spelling that every name of one package shares.
pub fn normal_name<'a>(ecosystem: &str, name: &'a str) -> Cow<'a, str> {
    match base_ecosystem(ecosystem) {
        "PyPI" => name.split(['-', '_', '.']).filter(|part| !part.is_empty()).join("-").to_lowercase().into(),
        "NuGet" | "Packagist" | "Hex" | "GitHub Actions" | "SwiftURL" => name.to_lowercase().into(),
        "crates.io" => name.to_lowercase().replace('_', "-").into(),
        _ => name.into(),
    }
}

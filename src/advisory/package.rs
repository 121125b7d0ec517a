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

/// Whether GitHub's advisories cover this OSV ecosystem.
pub fn is_on_github(ecosystem: &str) -> bool {
    GITHUB_ECOSYSTEMS.iter().any(|(_, osv)| *osv == ecosystem)
}

/// An OSV ecosystem without its release: `Debian` for `Debian:12`.
pub fn base_ecosystem(ecosystem: &str) -> &str {
    ecosystem.split_once(':').map_or(ecosystem, |(base, _)| base)
}

/// The spelling that an OSV ecosystem shares with the packages it covers: `Ubuntu:22.04` for
/// `Ubuntu:Pro:22.04:LTS`. Builds of their own, such as Ubuntu's FIPS packages, keep their full name.
pub fn normal_ecosystem(ecosystem: &str) -> Cow<'_, str> {
    let Some((base, release)) = ecosystem.split_once(':') else { return ecosystem.into() };
    match (base, release.split(':').collect_vec().as_slice()) {
        // Here the suffix is a registry's address, not a release.
        ("Maven" | "Packagist", _) => base.into(),
        ("Ubuntu", [release] | [release, "LTS"] | ["Pro", release] | ["Pro", release, "LTS"]) => {
            format!("Ubuntu:{release}").into()
        }
        ("Debian", _) => ecosystem.trim_end_matches(".0").into(),
        ("Red Hat", ["enterprise_linux", release, ..]) => {
            format!("Red Hat:{}", release.split_once('.').map_or(*release, |(major, _)| major)).into()
        }
        _ => ecosystem.into(),
    }
}

/// The spelling that every name of one package shares. npm and Go tell upper case from lower, but
/// purls do not.
pub fn normal_name<'a>(ecosystem: &str, name: &'a str) -> Cow<'a, str> {
    match base_ecosystem(ecosystem) {
        "PyPI" => name.split(['-', '_', '.']).filter(|part| !part.is_empty()).join("-").to_lowercase().into(),
        "npm" | "Go" | "NuGet" | "Packagist" | "Hex" | "GitHub Actions" | "Bitnami" => lower_case(name),
        "SwiftURL" => lower_case(name.trim_start_matches("https://").trim_end_matches(".git")),
        "crates.io" => name.to_lowercase().replace('_', "-").into(),
        _ => name.into(),
    }
}

fn lower_case(name: &str) -> Cow<'_, str> {
    if name.contains(char::is_uppercase) { name.to_lowercase().into() } else { name.into() }
}

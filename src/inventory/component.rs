//! What an SBOM lists, turned into what advisories name, or into the reason why it cannot be checked.

use std::fmt;

use packageurl::PackageUrl;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::distro::{self, Source};
use super::purl::{parse_purl, qualifier};
use super::version::{Scheme, without_v};
use crate::advisory::package::normal_name;

/// purl types, and the OSV ecosystems that they stand for.
const ECOSYSTEMS: [(&str, &str); 17] = [
    ("bioconductor", "Bioconductor"),
    ("bitnami", "Bitnami"),
    ("cargo", "crates.io"),
    ("composer", "Packagist"),
    ("cran", "CRAN"),
    ("gem", "RubyGems"),
    ("github", "GitHub Actions"),
    ("githubactions", "GitHub Actions"),
    ("golang", "Go"),
    ("hackage", "Hackage"),
    ("hex", "Hex"),
    ("maven", "Maven"),
    ("npm", "npm"),
    ("nuget", "NuGet"),
    ("pub", "Pub"),
    ("pypi", "PyPI"),
    ("swift", "SwiftURL"),
];

/// How the platform of a gem such as `1.13.0-x86_64-linux` starts.
const GEM_PLATFORMS: [&str; 14] = [
    "x86",
    "x64",
    "i386",
    "i686",
    "arm",
    "aarch",
    "ppc",
    "powerpc",
    "s390",
    "java",
    "jruby",
    "universal",
    "mswin",
    "mingw",
];

const ESCAPED_IN_VERSION: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_').remove(b'~');

/// One entry of an SBOM, as its reader found it.
#[derive(Clone, Debug, Default)]
pub struct Listed {
    pub purl: Option<String>,
    pub name: Option<String>,
    pub version: Option<String>,
    /// The id by which VEX statements point at it.
    pub reference: Option<String>,
    pub source: Option<Source>,
}

/// Why a component was not checked, or not against every advisory for its package.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub enum Gap {
    NoPurl,
    InvalidPurl,
    UnknownEcosystem,
    NoRelease,
    NoExactVersion,
    UnorderedVersion,
    EcosystemNotHeld,
    UnorderedRange,
}

impl Gap {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::NoPurl => "no purl",
            Self::InvalidPurl => "invalid purl",
            Self::UnknownEcosystem => "no advisory ecosystem for this kind of purl",
            Self::NoRelease => "no distro release",
            Self::NoExactVersion => "no exact version",
            Self::UnorderedVersion => "version cannot be ordered",
            Self::EcosystemNotHeld => "ecosystem or release not in the lake",
            Self::UnorderedRange => "an advisory's range cannot be ordered",
        }
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}

/// The name and version under which advisories speak of a component. For a distro package these are
/// its source package's.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub struct KnownAs {
    pub name: String,
    pub version: String,
}

#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Component {
    /// As the SBOM spells it, with the version added if that stood beside it.
    pub purl: Option<String>,
    /// OSV's name, with the release for a distro: `npm`, `Debian:12`.
    pub ecosystem: Option<String>,
    /// In its normal spelling.
    pub name: String,
    pub version: Option<String>,
    /// Present with a gap too when the version is exact but cannot be ordered: a record can still list
    /// it, or cover every version.
    pub known_as: Option<KnownAs>,
    pub gap: Option<Gap>,
}

impl Component {
    pub fn from_purl(purl: &str) -> Self {
        Self::new(&Listed { purl: Some(purl.into()), ..Listed::default() }, None)
    }

    /// `system` is the SBOM's operating system, such as `debian-12`, for purls that name none.
    pub fn new(listed: &Listed, system: Option<&str>) -> Self {
        let mut component = Self {
            purl: listed.purl.clone(),
            name: listed.name.clone().or_else(|| listed.purl.clone()).unwrap_or_default(),
            version: listed.version.clone(),
            ..Self::default()
        };
        component.gap = component.identify(listed, system).err();
        component
    }

    /// Equal for two spellings of one package version.
    pub fn identity(&self) -> (Option<&str>, &str, Option<&str>) {
        (self.ecosystem.as_deref(), &self.name, self.version.as_deref().map(without_v))
    }

    pub(super) fn names_its_source(&self) -> bool {
        self.known_as.as_ref().is_some_and(|known| known.name != self.name)
    }

    /// The purl, or else the name and version.
    pub fn label(&self) -> String {
        match (&self.purl, &self.version) {
            (Some(purl), _) if self.gap != Some(Gap::InvalidPurl) => purl.clone(),
            (_, Some(version)) => format!("{} {version}", self.name),
            (_, None) => self.name.clone(),
        }
    }

    /// Fills in as much as can be known, and stops at the first thing that cannot.
    fn identify(&mut self, listed: &Listed, system: Option<&str>) -> Result<(), Gap> {
        let written = listed.purl.as_deref().ok_or(Gap::NoPurl)?;
        let lacks_group = |purl: &PackageUrl| {
            purl.ty() == "maven" && purl.namespace().is_none() && !purl.name().contains(':')
        };
        let purl = parse_purl(written).filter(|purl| !lacks_group(purl)).ok_or(Gap::InvalidPurl)?;
        self.version = purl.version().or(listed.version.as_deref()).map(|version| {
            distro::with_epoch(version.trim_start_matches(['=', ' ']).trim_end(), qualifier(&purl, "epoch"))
        });
        let ecosystem = match ECOSYSTEMS.iter().find(|(kind, _)| *kind == purl.ty()) {
            Some((_, ecosystem)) => {
                self.name = normal_name(ecosystem, &registry_name(&purl, listed.name.as_deref())).into();
                self.ecosystem.insert((*ecosystem).into())
            }
            None => {
                self.name = purl.name().into();
                let distro = distro::of(&purl, system).ok_or(Gap::UnknownEcosystem)?;
                self.ecosystem = Some(distro.ecosystem.into());
                let released =
                    distro.released(&purl, system, self.version.as_deref()).ok_or(Gap::NoRelease)?;
                self.ecosystem.insert(released)
            }
        };
        let version =
            self.version.as_deref().filter(|v| is_exact(ecosystem, v)).ok_or(Gap::NoExactVersion)?;
        if purl.version().is_none() {
            let (package, rest) = written.split_at(written.find(['?', '#']).unwrap_or(written.len()));
            let package = package.trim_end_matches('@');
            self.purl = Some(format!("{package}@{}{rest}", utf8_percent_encode(version, ESCAPED_IN_VERSION)));
        }
        let known_as = self.known_as.insert(match distro::of(&purl, system) {
            Some(distro) => distro.known_as(&purl, version, listed.source.as_ref()),
            None => KnownAs { name: self.name.clone(), version: without_build(ecosystem, version).into() },
        });
        Scheme::of(ecosystem)
            .and_then(|scheme| scheme.release(&known_as.version))
            .ok_or(Gap::UnorderedVersion)?;
        Ok(())
    }
}

fn registry_name(purl: &PackageUrl, listed_name: Option<&str>) -> String {
    let name = match (purl.ty(), purl.namespace()) {
        (_, None) | ("hex", _) => purl.name().into(),
        ("maven", Some(group)) => format!("{group}:{}", purl.name()),
        ("npm", Some(scope)) => format!("@{}/{}", scope.trim_start_matches('@'), purl.name()),
        (_, Some(namespace)) => format!("{namespace}/{}", purl.name()),
    };
    // A subpath is a package inside a Go module, except that Syft puts the end of a long module path there.
    if let ("golang", Some(subpath)) = (purl.ty(), purl.subpath()) {
        let module = format!("{name}/{subpath}");
        let is_major_version = subpath.rsplit('/').next().is_some_and(|last| {
            last.strip_prefix('v').is_some_and(|major| major.parse::<u32>().is_ok_and(|major| major > 1))
        });
        let is_module = listed_name.map_or(is_major_version, |listed| listed.eq_ignore_ascii_case(&module));
        if is_module && qualifier(purl, "type") != Some("package") {
            return module;
        }
    }
    name
}

/// False for what a manifest asks for, as opposed to what was installed: `^8.0.1`, `1.x`, `[1,2)`.
fn is_exact(ecosystem: &str, version: &str) -> bool {
    let scheme = Scheme::of(ecosystem);
    let has_wildcard = !matches!(scheme, Some(Scheme::Debian | Scheme::Rpm))
        && version
            .split(['-', '+'])
            .next()
            .is_some_and(|core| core.split('.').any(|part| matches!(part, "x" | "X")));
    // An action's `v4` is a tag that moves with each release.
    let is_moving_tag = ecosystem == "GitHub Actions"
        && version.split('.').count() < 3
        && without_v(version).split('.').all(|part| part.parse::<u16>().is_ok());
    !(version.is_empty()
        || version.starts_with(['^', '~', '[', '!'])
        || version.ends_with('+')
        || version.contains(['<', '>', '*', '|', ',', '$'])
        || version.contains(" - ")
        || has_wildcard
        || is_moving_tag)
}

/// Advisories speak of a release, whatever it was built for.
fn without_build<'a>(ecosystem: &str, version: &'a str) -> &'a str {
    let parts = match ecosystem {
        "PyPI" => version.split_once('+'),
        "Bitnami" => version.rsplit_once('-').filter(|(_, revision)| revision.parse::<u32>().is_ok()),
        "RubyGems" => version
            .split_once('-')
            .filter(|(_, rest)| GEM_PLATFORMS.iter().any(|start| rest.starts_with(start))),
        _ => None,
    };
    parts.map_or(version, |(release, _)| release)
}

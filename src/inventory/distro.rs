//! Packages of Linux distributions: which release they belong to, and which source they were built from.

use packageurl::PackageUrl;
use rpm_version::Nevra;

use super::component::KnownAs;
use super::purl::qualifier;

/// The source package that an SBOM names beside a binary one.
#[derive(Clone, Debug)]
pub struct Source {
    pub name: String,
    pub version: Option<String>,
}

/// How OSV spells a distribution's releases.
#[derive(Clone, Copy)]
enum Releases {
    Rolling,
    Major,
    /// The first two numbers, after this prefix.
    Minor(&'static str),
}

pub struct Distro {
    pub ecosystem: &'static str,
    purl_type: &'static str,
    /// Its names in purls and in `os-release`.
    names: &'static [&'static str],
    releases: Releases,
}

const fn distro(
    ecosystem: &'static str,
    purl_type: &'static str,
    names: &'static [&'static str],
    releases: Releases,
) -> Distro {
    Distro { ecosystem, purl_type, names, releases }
}

static DISTROS: [Distro; 12] = [
    distro("Debian", "deb", &["debian"], Releases::Major),
    distro("Ubuntu", "deb", &["ubuntu"], Releases::Minor("")),
    distro("Alpine", "apk", &["alpine"], Releases::Minor("v")),
    distro("Wolfi", "apk", &["wolfi"], Releases::Rolling),
    distro("Chainguard", "apk", &["chainguard"], Releases::Rolling),
    distro("MinimOS", "apk", &["minimos"], Releases::Rolling),
    distro("AlmaLinux", "rpm", &["almalinux", "alma"], Releases::Major),
    distro("Rocky Linux", "rpm", &["rocky-linux", "rocky"], Releases::Major),
    distro("Red Hat", "rpm", &["redhat", "rhel"], Releases::Major),
    distro("Mageia", "rpm", &["mageia"], Releases::Major),
    distro("Azure Linux", "rpm", &["azurelinux", "azure-linux"], Releases::Major),
    distro("openSUSE", "rpm", &["opensuse"], Releases::Minor("Leap ")),
];

/// These list each binary package. The others list source packages.
const NAMING_BINARIES: [&str; 2] = ["AlmaLinux", "Red Hat"];

const CODE_NAMES: [(&str, &str); 22] = [
    ("wheezy", "7"),
    ("jessie", "8"),
    ("stretch", "9"),
    ("buster", "10"),
    ("bullseye", "11"),
    ("bookworm", "12"),
    ("trixie", "13"),
    ("forky", "14"),
    ("duke", "15"),
    ("trusty", "14.04"),
    ("xenial", "16.04"),
    ("bionic", "18.04"),
    ("focal", "20.04"),
    ("jammy", "22.04"),
    ("kinetic", "22.10"),
    ("lunar", "23.04"),
    ("mantic", "23.10"),
    ("noble", "24.04"),
    ("oracular", "24.10"),
    ("plucky", "25.04"),
    ("questing", "25.10"),
    ("resolute", "26.04"),
];

/// The distribution that a purl's `distro` qualifier names, else its namespace, else the SBOM's system.
pub fn of(purl: &PackageUrl, system: Option<&str>) -> Option<&'static Distro> {
    let named =
        |text: &str| DISTROS.iter().find(|distro| distro.purl_type == purl.ty() && distro.is_named_by(text));
    qualifier(purl, "distro").and_then(named).or_else(|| purl.namespace().or(system).and_then(named))
}

impl Distro {
    fn is_named_by(&self, text: &str) -> bool {
        let text = text.to_ascii_lowercase();
        self.names.iter().any(|name| text.starts_with(name))
    }

    /// The ecosystem with its release. Releases are fixed in different versions, so none is guessed.
    pub fn released(&self, purl: &PackageUrl, system: Option<&str>, version: Option<&str>) -> Option<String> {
        if matches!(self.releases, Releases::Rolling) {
            return Some(self.ecosystem.into());
        }
        let stated = ["distro", "os_version", "os_distro", "distro_name"].map(|key| qualifier(purl, key));
        let mut stated =
            stated.into_iter().chain([system.filter(|system| self.is_named_by(system))]).flatten();
        let release =
            stated.find_map(|text| self.release(text)).or_else(|| self.release_in_version(version?))?;
        Some(format!("{}:{release}", self.ecosystem))
    }

    /// Reads `debian-12.4`, `3.19.1` or `bookworm`.
    fn release(&self, text: &str) -> Option<String> {
        let text = text.to_ascii_lowercase();
        if text.contains("tumbleweed") {
            return Some("Tumbleweed".into());
        }
        let numbered = match text.find(|c: char| c.is_ascii_digit()) {
            Some(start) => &text[start..],
            None => CODE_NAMES.iter().find(|(name, _)| text.contains(name))?.1,
        };
        let mut numbers = numbered.split(|c: char| !c.is_ascii_digit());
        let major = numbers.next()?;
        match self.releases {
            Releases::Minor(prefix) => Some(format!("{prefix}{major}.{}", numbers.next()?)),
            _ => Some(major.into()),
        }
    }

    /// `2.5.0-1+deb12u1` and `3.0.7-27.el9` say which release they were built for.
    fn release_in_version(&self, version: &str) -> Option<String> {
        let marks: &[&str] = match self.ecosystem {
            "Debian" => &["+deb", "~deb"],
            "AlmaLinux" | "Rocky Linux" | "Red Hat" => &[".el", "+el", "_el"],
            _ => &[],
        };
        let mut marked = marks.iter().filter_map(|mark| Some(version.rsplit_once(mark)?.1));
        self.release(marked.find(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))?)
    }

    pub fn known_as(&self, purl: &PackageUrl, version: &str, listed: Option<&Source>) -> KnownAs {
        let source = source_in(purl, version).or_else(|| listed.cloned());
        let source = source.filter(|_| !NAMING_BINARIES.contains(&self.ecosystem));
        let (name, source_version) = source.map_or((purl.name().into(), None), |s| (s.name, s.version));
        // Debian marks a rebuild of unchanged source with `+b1`.
        let rebuilt =
            version.rsplit_once("+b").filter(|(_, n)| purl.ty() == "deb" && n.parse::<u32>().is_ok());
        KnownAs {
            name,
            version: source_version.unwrap_or_else(|| rebuilt.map_or(version, |(v, _)| v).into()),
        }
    }
}

/// Reads `upstream=perl`, `upstream=glibc@2.36-9` and `upstream=bash-5.1.8-9.el9.src.rpm`, and the
/// same under the keys that other generators use.
fn source_in(purl: &PackageUrl, binary_version: &str) -> Option<Source> {
    let text = ["upstream", "source", "sourcerpm", "origin"].iter().find_map(|key| qualifier(purl, key))?;
    if let Some(file) = text.strip_suffix(".rpm") {
        let source = Nevra::parse(file);
        // The file's name leaves the epoch out.
        let epoch = binary_version.split_once(':').map(|(epoch, _)| epoch);
        let version = with_epoch(&format!("{}-{}", source.version(), source.release()), epoch);
        return Some(Source { name: source.name().into(), version: Some(version) });
    }
    let (name, version) = match text.split_once(['@', ' ']) {
        Some((name, version)) => (name, Some(version.trim_matches(['(', ')']))),
        None => (text, qualifier(purl, "sourceversion")),
    };
    Some(Source { name: name.into(), version: version.map(Into::into) })
}

pub fn with_epoch(version: &str, epoch: Option<&str>) -> String {
    match epoch {
        Some(epoch) if epoch != "0" && !version.contains(':') => format!("{epoch}:{version}"),
        _ => version.into(),
    }
}

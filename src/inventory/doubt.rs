//! When a project's SBOM says too little to show that a package version is gone.

use foldhash::HashSet;

use super::tables::ComponentRow;
use crate::advisory::package::base_ecosystem;

/// A project, an ecosystem without its release, and a name.
type Package<'a> = (&'a str, Option<&'a str>, &'a str);

/// What the components of some projects leave open.
pub struct Doubts<'a> {
    /// The projects that have a component which can be checked. A generator that fails often lists none.
    telling: HashSet<&'a str>,
    checked: HashSet<Package<'a>>,
    /// Those without an exact version, or without their distro's release.
    vague: HashSet<Package<'a>>,
    /// By project, the names of those without a usable purl.
    bare: HashSet<(&'a str, String)>,
}

fn package<'a>(component: &ComponentRow<'a>) -> Package<'a> {
    (component.project, component.ecosystem.map(base_ecosystem), component.package_name)
}

/// Without a purl, an SBOM may leave out a Maven group or an npm scope, and spell the rest its own way.
fn bare_name<'a>(component: &ComponentRow<'a>) -> (&'a str, String) {
    let last = component.package_name.rsplit(['/', ':']).next().unwrap_or_default();
    (component.project, last.to_lowercase().replace(['_', '.'], "-"))
}

impl<'a> Doubts<'a> {
    pub fn of(components: &[ComponentRow<'a>]) -> Self {
        let (checked, unchecked): (Vec<&ComponentRow>, Vec<_>) =
            components.iter().partition(|one| one.release().is_some());
        let (vague, bare): (Vec<&ComponentRow>, Vec<_>) =
            unchecked.into_iter().partition(|one| one.ecosystem.is_some());
        let has_bare: HashSet<&str> = bare.iter().map(|one| one.project).collect();
        Self {
            telling: checked.iter().map(|one| one.project).collect(),
            checked: checked.into_iter().filter(|one| has_bare.contains(one.project)).map(package).collect(),
            vague: vague.into_iter().map(package).collect(),
            bare: bare.into_iter().map(bare_name).collect(),
        }
    }

    /// Whether the project of `earlier`, which is still tracked, may yet ship it.
    pub fn may_ship(&self, earlier: &ComponentRow<'a>) -> bool {
        !self.telling.contains(earlier.project)
            || self.vague.contains(&package(earlier))
            || self.bare.contains(&bare_name(earlier)) && !self.checked.contains(&package(earlier))
    }
}

//! Which packages of one SBOM a statement speaks of.

use std::cell::OnceCell;
use std::collections::HashMap;

use itertools::Itertools;

use super::Target;
use crate::advisory::package::base_ecosystem;
use crate::inventory::component::{Component, Gap, Listed};
use crate::inventory::purl::parse_purl;
use crate::inventory::sbom::Sbom;
use crate::inventory::tables::ALL_PROJECTS;
use crate::inventory::version::without_v;

/// Packages, by as much as a purl says of them. What is None matches anything.
#[derive(Clone, Debug, Default, Eq, Hash, PartialEq)]
pub struct Selector {
    /// With a release or without.
    pub ecosystem: Option<String>,
    pub name: Option<String>,
    /// Without a leading `v`.
    pub version: Option<String>,
}

impl Selector {
    /// None for what is not a purl.
    pub fn from_purl(purl: &str) -> Option<Self> {
        let component = Component::from_purl(purl);
        (component.gap != Some(Gap::InvalidPurl)).then(|| Self {
            // A purl of no known ecosystem must not match a namesake in a known one.
            ecosystem: component.ecosystem.or_else(|| Some(parse_purl(purl)?.ty().into())),
            name: Some(component.name),
            version: component.version.as_deref().map(|version| without_v(version).into()),
        })
    }

    pub fn matches(&self, ecosystem: Option<&str>, name: &str, version: Option<&str>) -> bool {
        matches([&self.ecosystem, &self.name, &self.version].map(Option::as_deref), ecosystem, name, version)
    }
}

/// `wanted` holds the three fields of a [`Selector`].
pub fn matches(
    wanted: [Option<&str>; 3],
    ecosystem: Option<&str>,
    name: &str,
    version: Option<&str>,
) -> bool {
    let [wanted_ecosystem, wanted_name, wanted_version] = wanted;
    wanted_name.is_none_or(|wanted| wanted == name)
        && [None, ecosystem, ecosystem.map(base_ecosystem)].contains(&wanted_ecosystem)
        && [None, version.map(without_v)].contains(&wanted_version)
}

/// A project and its SBOM. For what is said of all projects, [`ALL_PROJECTS`] and an empty SBOM.
pub struct Scope<'a> {
    sbom: &'a Sbom,
    pub(super) project: &'a str,
    by_name: OnceCell<HashMap<&'a str, Vec<&'a Component>>>,
}

impl<'a> Scope<'a> {
    pub fn new(project: &'a str, sbom: &'a Sbom) -> Self {
        Self { sbom, project, by_name: OnceCell::new() }
    }

    /// None if the statement is about something else.
    pub fn select(&self, target: &Target) -> Option<Selector> {
        match target {
            Target::Everything => Some(Selector::default()),
            Target::Product(product) if self.is_subject(product) => Some(Selector::default()),
            Target::Product(package) => self.package(package),
            // That one product does not reach a flaw in a package says nothing about the package's
            // other users. An SBOM with no subject is taken for the product that it was paired with.
            Target::Part { product, package } => {
                let is_nameless =
                    self.project != ALL_PROJECTS && self.sbom.subjects.is_empty() && !self.lists(product);
                (is_nameless || self.is_subject(product)).then(|| self.package(package))?
            }
        }
    }

    fn package(&self, id: &str) -> Option<Selector> {
        Selector::from_purl(self.sbom.references.get(id).map_or(id, String::as_str))
    }

    fn lists(&self, id: &str) -> bool {
        let Some(selector) = self.package(id) else { return false };
        let index = || self.sbom.components.iter().into_group_map_by(|component| component.name.as_str());
        let namesakes = selector.name.as_deref().and_then(|name| self.by_name.get_or_init(index).get(name));
        let is_selected =
            |one: &&Component| selector.matches(one.ecosystem.as_deref(), &one.name, one.version.as_deref());
        namesakes.into_iter().flatten().any(is_selected)
    }

    fn is_subject(&self, id: &str) -> bool {
        let selector = Selector::from_purl(id);
        let is_named =
            |subject: &Listed| match (&selector, subject.purl.as_deref().and_then(Selector::from_purl)) {
                (
                    Some(selector),
                    Some(Selector { ecosystem: Some(ecosystem), name: Some(name), version }),
                ) => selector.matches(
                    Some(&ecosystem),
                    &name,
                    version.as_deref().or(subject.version.as_deref()),
                ),
                (Some(selector), _) => {
                    let version = subject.version.as_deref().map(without_v);
                    selector.name == subject.name
                        && selector
                            .version
                            .as_deref()
                            .zip(version)
                            .is_none_or(|(wanted, version)| wanted == version)
                        && !self.lists(id)
                }
                (None, _) => subject.name.as_deref() == Some(id),
            };
        self.project == id
            || self
                .sbom
                .subjects
                .iter()
                .any(|subject| subject.reference.as_deref() == Some(id) || is_named(subject))
    }
}

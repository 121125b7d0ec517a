//! Which components of an SBOM were not checked, and why.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::ecosystems;
use crate::inventory::component::{Component, Gap};
use crate::inventory::lifecycle::Matches;
use crate::lake::Snapshot;

/// How much of one SBOM could be checked.
#[derive(Debug, Default)]
pub struct Coverage {
    pub name: String,
    pub component_count: usize,
    /// The components with each gap.
    pub unchecked: BTreeMap<Gap, Vec<String>>,
    /// Whether any component was compared with anything.
    pub has_checked_any: bool,
}

impl Coverage {
    /// `matches` gives what the lake said of a component, where it was asked.
    pub fn new<'a>(
        name: &str,
        components: &[Component],
        snapshot: &Snapshot,
        matches: impl Fn(usize) -> Option<&'a Matches>,
    ) -> Self {
        let mut coverage = Self { name: name.into(), component_count: components.len(), ..Self::default() };
        let mut held = HashMap::default();
        for (index, component) in components.iter().enumerate() {
            let ecosystem = component.ecosystem.as_deref().unwrap_or_default();
            let is_held =
                *held.entry(ecosystem).or_insert_with(|| ecosystems::newest(snapshot, ecosystem).is_some());
            let matches = matches(index).filter(|matches| matches.is_known);
            let undecided = matches.map_or(&[][..], |matches| &matches.undecided);
            coverage.has_checked_any |= component.gap.is_none() && (is_held || matches.is_some())
                || matches.is_some_and(|matches| !matches.hits.is_empty());
            let (gap, detail) = match component.gap {
                Some(gap) => (gap, String::new()),
                None if !is_held => (Gap::EcosystemNotHeld, format!(" ({ecosystem})")),
                None if !undecided.is_empty() => {
                    (Gap::UnorderedRange, format!(" ({})", undecided.join(", ")))
                }
                None => continue,
            };
            coverage.unchecked.entry(gap).or_default().push(component.label() + &detail);
        }
        coverage
    }

    pub fn unchecked_count(&self) -> usize {
        self.unchecked.values().map(Vec::len).sum()
    }
}

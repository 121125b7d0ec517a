//! What is followed: the `[dependabot]` section of the config.

use std::fmt;

use anyhow::{Error, Result, ensure};
use itertools::Itertools;
use serde::Deserialize;

use crate::upstream::github::Scope;
use crate::upstream::name;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DependabotConfig {
    pub orgs: Vec<String>,
    /// Each as `owner/name`.
    pub repositories: Vec<String>,
    /// Whether a bare `sync` fetches their SBOMs too.
    pub sbom: bool,
    /// Whether each sync first has failed webhooks sent again.
    pub redeliver: bool,
    /// The hooks for that, as API paths, in place of those that are found.
    pub hooks: Vec<String>,
}

impl DependabotConfig {
    pub fn has_targets(&self) -> bool {
        !(self.orgs.is_empty() && self.repositories.is_empty())
    }

    /// Organisations come first.
    pub(super) fn targets(&self) -> Result<Vec<Target>> {
        ensure!(
            self.has_targets(),
            "nothing to follow: give --org NAME or --repository OWNER/NAME, or set `orgs` or `repositories` in [dependabot]"
        );
        let orgs = self.orgs.iter().map(|text| name::organization(text).map(Target).map_err(Error::msg));
        let repositories = self.repositories.iter().map(|text| Target::repository(text));
        orgs.chain(repositories).process_results(|targets| targets.unique().collect())
    }
}

/// An organisation or an `owner/name`, in lower case, since GitHub ignores case.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target(String);

impl Target {
    pub(super) fn repository(text: &str) -> Result<Self> {
        name::repository(text).map(Self).map_err(Error::msg)
    }

    pub fn name(&self) -> &str {
        &self.0
    }

    pub fn is_organization(&self) -> bool {
        !self.0.contains('/')
    }

    pub fn is(&self, name: &str) -> bool {
        self.0.eq_ignore_ascii_case(name)
    }

    /// Whether it is the repository `full_name`, or its owner.
    pub fn covers(&self, full_name: &str) -> bool {
        self.is(full_name) || full_name.split_once('/').is_some_and(|(owner, _)| self.is(owner))
    }

    pub fn scope(&self) -> Scope {
        if self.is_organization() {
            Scope::Organization(self.0.clone())
        } else {
            Scope::Repository(self.0.clone())
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

//! Statements tied to packages, and which of them decides a finding.

use foldhash::HashMap;
use itertools::{Itertools, iproduct};

use super::{Scope, Statement, scope};
use crate::advisory::id;
use crate::inventory::tables::{ALL_PROJECTS, ComponentRow, Rule};
use crate::inventory::version::without_v;
use crate::time::Time;

/// The statements of one file.
#[derive(Clone, Copy, Debug)]
pub struct Origin<'a> {
    pub statements: &'a [Statement],
    /// None for the SBOM itself.
    pub file_name: Option<&'a str>,
    pub received_at: Time,
    pub added_by: Option<&'a str>,
}

impl Scope<'_> {
    /// A rule for each id and package that a statement names, in the order of `origins`.
    pub fn rules<'a>(&self, version: i64, origins: impl IntoIterator<Item = Origin<'a>>) -> Vec<Rule> {
        let mut rules = Vec::new();
        for origin in origins {
            for statement in origin.statements {
                let selectors = statement.targets.iter().filter_map(|target| self.select(target)).unique();
                for (selector, named) in selectors.cartesian_product(&statement.ids) {
                    rules.push(Rule {
                        version,
                        position: rules.len() as i64,
                        project: self.project.into(),
                        vulnerability_id: id::trim(named).to_uppercase(),
                        ecosystem: selector.ecosystem,
                        package_name: selector.name,
                        package_version: selector.version,
                        status: statement.status.clone(),
                        is_suppressing: statement.is_suppressing,
                        author: statement.author.as_deref().or(origin.added_by).map(Into::into),
                        reason: statement.reason.clone(),
                        stated_at: statement.stated_at.unwrap_or(origin.received_at),
                        expires_at: statement.expires_at,
                        file_name: origin.file_name.map(Into::into),
                    });
                }
            }
        }
        rules
    }
}

/// Who suppresses a finding, why, and until when.
#[derive(Clone, Copy, Debug)]
pub struct Suppression<'a> {
    pub by: Option<&'a str>,
    pub reason: &'a str,
    pub until: Option<Time>,
}

/// A project, a vulnerability, and the name and version of a package where a rule gives them.
type Subject<'a> = (&'a str, &'a str, Option<&'a str>, Option<&'a str>);

#[derive(Debug)]
pub struct Rules<'a>(HashMap<Subject<'a>, Vec<&'a Rule>>);

impl<'a> Rules<'a> {
    pub fn new(rules: &'a [Rule]) -> Self {
        let mut by_subject: HashMap<Subject, Vec<_>> = HashMap::default();
        for rule in rules {
            let (name, version) = (rule.package_name.as_deref(), rule.package_version.as_deref());
            by_subject.entry((&rule.project, &rule.vulnerability_id, name, version)).or_default().push(rule);
        }
        Self(by_subject)
    }

    /// `ids` are all of an advisory's, in upper case. The latest VEX statement stands. An entry of an
    /// ignore list accepts the risk whatever VEX says, until it expires.
    pub fn suppression(
        &self,
        component: &ComponentRow<'a>,
        ids: &'a [String],
        now: Time,
    ) -> Option<Suppression<'a>> {
        let (name, version) = (Some(component.package_name), component.package_version.map(without_v));
        let subjects =
            iproduct!([component.project, ALL_PROJECTS], ids, [(None, None), (name, None), (name, version)])
                .map(|(project, id, (name, version))| (project, id.as_str(), name, version));
        let rules = subjects.filter_map(|subject| self.0.get(&subject)).flatten().filter(|rule| {
            let wanted = [&rule.ecosystem, &rule.package_name, &rule.package_version].map(Option::as_deref);
            scope::matches(wanted, component.ecosystem, component.package_name, component.package_version)
        });
        let (ignored, stated): (Vec<&Rule>, Vec<&Rule>) = rules.partition(|rule| rule.expires_at.is_some());
        let latest = stated
            .into_iter()
            .max_by_key(|rule| (rule.stated_at, rule.project != ALL_PROJECTS, rule.position));
        let longest = ignored
            .into_iter()
            .max_by_key(|rule| (rule.expires_at, rule.project != ALL_PROJECTS, rule.position));
        let rule = latest
            .filter(|rule| rule.is_suppressing)
            .or(longest.filter(|rule| rule.expires_at > Some(now)))?;
        let reason = rule.reason.as_deref().unwrap_or(&rule.status);
        Some(Suppression { by: rule.author.as_deref(), reason, until: rule.expires_at })
    }
}

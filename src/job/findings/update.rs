//! Matches some of the inventory again, and writes what differs from the stored findings.

use std::ops::AddAssign;

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use rayon::prelude::*;

use super::matcher;
use crate::advisory::tables::CANONICAL;
use crate::column;
use crate::inventory::lifecycle::{
    Changes, Circumstances, Departure, FIXED, Matches, OPEN, Presence, SUPPRESSED, WITHDRAWN,
};
use crate::inventory::tables::{
    COMPONENT, ComponentRow, FINDING, FINDING_RETRACTION, Finding, PROJECT, Project, RULE, Rule, TRANSITION,
};
use crate::inventory::version::without_v;
use crate::inventory::vex::Rules;
use crate::job::inventory::{REMOVED, read_all, read_rows};
use crate::lake::{Transaction, VERSION, new_versions};
use crate::query::{KeySet, Session};
use crate::time;

/// This many projects are in memory at once.
const PROJECTS_AT_ONCE: usize = 500;

#[derive(Clone, Copy)]
pub enum Reach<'a> {
    /// These packages in every project. The projects themselves have not changed.
    Packages(&'a HashSet<i64>),
    Projects(&'a [Project]),
}

/// How many findings were written, and how many of them moved to each status.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub changed: u64,
    pub opened: u64,
    pub suppressed: u64,
    pub closed: u64,
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.changed += other.changed;
        self.opened += other.opened;
        self.suppressed += other.suppressed;
        self.closed += other.closed;
    }
}

/// One package version in one project.
#[derive(Default)]
struct Slot<'a> {
    component: Option<ComponentRow<'a>>,
    stored: Vec<Finding<'a>>,
}

type Package<'a> = (&'a str, Option<&'a str>, &'a str);

fn package<'a>(component: &ComponentRow<'a>) -> Package<'a> {
    (component.project, component.ecosystem, component.package_name)
}

fn place<'a>(component: &ComponentRow<'a>) -> (Package<'a>, Option<&'a str>) {
    (package(component), component.package_version.map(without_v))
}

/// Without a transaction, this only counts what would change.
pub async fn update_all(
    transaction: Option<&mut Transaction>,
    session: &Session,
    successors: &HashMap<String, String>,
) -> Result<Tally> {
    let projects = read_rows(session, &PROJECT, None).await?;
    update_projects(transaction, session, &projects, successors).await
}

pub async fn update_projects(
    mut transaction: Option<&mut Transaction>,
    session: &Session,
    projects: &[Project],
    successors: &HashMap<String, String>,
) -> Result<Tally> {
    let mut tally = Tally::default();
    for projects in projects.chunks(PROJECTS_AT_ONCE) {
        tally += update(transaction.as_deref_mut(), session, Reach::Projects(projects), successors).await?;
    }
    Ok(tally)
}

pub async fn update(
    transaction: Option<&mut Transaction>,
    session: &Session,
    reach: Reach<'_>,
    successors: &HashMap<String, String>,
) -> Result<Tally> {
    let only = || match reach {
        Reach::Packages(keys) => Some(("package_key", KeySet::Ints(keys.clone()))),
        Reach::Projects(projects) => {
            Some(("project", KeySet::of_bytes(projects.iter().map(|one| &one.project))))
        }
    };
    let (component_batches, finding_batches, rules) = tokio::try_join!(
        read_all(session, &COMPONENT, only()),
        read_all(session, &FINDING, only()),
        read_rows::<Rule>(session, &RULE, None),
    )?;
    let components: Vec<ComponentRow> =
        component_batches.iter().map(ComponentRow::read).flatten_ok().try_collect()?;
    let mut slots: HashMap<_, Slot> = HashMap::default();
    for finding in finding_batches.iter().map(Finding::read).flatten_ok() {
        let finding = finding?;
        slots.entry(place(&finding.component())).or_default().stored.push(finding);
    }
    // An SBOM that stops saying which version it has does not show that the old one is gone.
    let unversioned: HashSet<Package> =
        components.iter().filter(|one| one.release().is_none()).map(package).collect();
    for ((package, _), slot) in &mut slots {
        if matches!(reach, Reach::Packages(_)) || unversioned.contains(package) {
            slot.component = slot.stored.iter().find(|one| one.closed_at.is_none()).map(Finding::component);
        }
    }

    let presumed = slots.values().filter_map(|slot| slot.component.as_ref());
    let releases = components.iter().chain(presumed).filter_map(ComponentRow::release).collect_vec();
    let matches = matcher::find(session, releases).await?;
    let matches_of = |component| ComponentRow::release(&component).and_then(|release| matches.get(&release));
    for component in components.iter().filter(|component| component.release().is_some()) {
        if let Some(slot) = slots.get_mut(&place(component)) {
            slot.component = Some(*component);
        } else if matches_of(*component).is_some_and(|matches| !matches.hits.is_empty()) {
            slots.insert(place(component), Slot { component: Some(*component), stored: Vec::new() });
        }
    }

    let ids = advisory_ids(session, matches.values().filter(|_| !rules.is_empty()).collect()).await?;
    let at = Circumstances { now: time::now(), rules: Rules::new(&rules), ids: &ids, successors };
    let removed: HashSet<&str> = match reach {
        Reach::Packages(_) => HashSet::default(),
        Reach::Projects(all) => {
            all.iter().filter(|one| one.status == REMOVED).map(|one| one.project.as_str()).collect()
        }
    };
    let mut slots = slots.into_iter().collect_vec();
    slots.par_sort_unstable_by_key(|(place, _)| *place);
    let mut changes = Changes::new(new_versions());
    for (((project, ..), _), slot) in &slots {
        let presence = match slot.component.and_then(|component| Some((component, matches_of(component)?))) {
            Some((component, matches)) => Presence::Shipped(component, matches),
            None if removed.contains(project) => Presence::Gone(Departure::ProjectRemoved),
            None => Presence::Gone(Departure::PackageChanged),
        };
        changes.follow(&slot.stored, &presence, &at);
    }
    let tally = tally(&changes);
    if let Some(transaction) = transaction {
        transaction.count("findings_opened", tally.opened);
        transaction.count("findings_closed", tally.closed);
        transaction.retract(&FINDING_RETRACTION, changes.ended_versions)?;
        transaction.put(&FINDING, changes.findings)?;
        transaction.put(&TRANSITION, changes.transitions)?;
    }
    Ok(tally)
}

fn tally(changes: &Changes) -> Tally {
    let moved_to = |statuses: &[&str]| {
        changes.transitions.iter().filter(|transition| statuses.contains(&transition.to_status)).count()
            as u64
    };
    Tally {
        changed: changes.findings.len().max(changes.ended_versions.len()) as u64,
        opened: moved_to(&[OPEN]),
        suppressed: moved_to(&[SUPPRESSED]),
        closed: moved_to(&[FIXED, WITHDRAWN]),
    }
}

/// Every id of each matched advisory, by its `version`.
async fn advisory_ids(session: &Session, matches: Vec<&Matches>) -> Result<HashMap<i64, Vec<String>>> {
    let mut ids = HashMap::default();
    if matches.is_empty() {
        return Ok(ids);
    }
    let versions = KeySet::of_ints(matches.iter().flat_map(|matches| &matches.hits).map(|hit| hit.advisory));
    for batch in
        session.read(&CANONICAL, &[VERSION, "canonical_id", "aliases"], Some((VERSION, versions))).await?
    {
        let (own, aliases) = (column::texts(&batch, "canonical_id")?, column::text_lists(&batch, "aliases")?);
        for (row, version) in column::ints(&batch, VERSION)?.values().iter().enumerate() {
            ids.insert(*version, aliases.get(row).chain([own.value(row)]).map(str::to_uppercase).collect());
        }
    }
    Ok(ids)
}

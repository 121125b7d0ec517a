//! Matches some of the inventory again, and writes what differs from the stored findings.

use std::ops::AddAssign;

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use rayon::prelude::*;

use super::{matcher, successors};
use crate::advisory::tables::CANONICAL;
use crate::column;
use crate::inventory::doubt::Doubts;
use crate::inventory::lifecycle::{
    Changes, Circumstances, Departure, FIXED, Matches, OPEN, Presence, SUPPRESSED, WITHDRAWN,
};
use crate::inventory::tables::REMOVED;
use crate::inventory::tables::{
    ALL_PROJECTS, COMPONENT, ComponentRow, FINDING, FINDING_RETRACTION, Finding, PROJECT, Project, RULE,
    Rule, TRANSITION,
};
use crate::inventory::version::without_v;
use crate::inventory::vex::Rules;
use crate::lake::{Transaction, VERSION, new_versions};
use crate::query::{KeySet, Lookup, Session, output};
use crate::time;

/// This many projects are in memory at once.
pub const PROJECTS_AT_ONCE: usize = 500;

#[derive(Clone, Copy)]
pub enum Reach<'a> {
    /// These packages in every project. The projects themselves have not changed.
    Packages(&'a HashSet<i64>),
    Projects(&'a [Project]),
}

/// How many findings moved to each status.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub opened: u64,
    pub suppressed: u64,
    pub closed: u64,
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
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

impl<'a> Slot<'a> {
    /// The component, as a finding that has not ended knows it.
    fn open(&self) -> Option<ComponentRow<'a>> {
        self.stored.iter().find(|one| one.closed_at.is_none()).map(Finding::component)
    }
}

fn place<'a>(component: &ComponentRow<'a>) -> (&'a str, Option<&'a str>, &'a str, Option<&'a str>) {
    (component.project, component.ecosystem, component.package_name, component.package_version.map(without_v))
}

/// Matches every project again, against the lake as `transaction` leaves it.
pub async fn update_all(transaction: &mut Transaction) -> Result<Tally> {
    let preview = transaction.preview().await?;
    let after = Session::new(transaction.lake(), preview)?;
    let mut projects: Vec<Project> = output::deserialize(&after.table(&PROJECT)?.collect().await?)?;
    projects.sort_unstable_by(|left, right| left.project.cmp(&right.project));
    update_projects(transaction, &projects, &successors(&after).await?).await
}

pub async fn update_projects(
    transaction: &mut Transaction,
    projects: &[Project],
    successors: &HashMap<String, String>,
) -> Result<Tally> {
    let preview = transaction.preview().await?;
    let (mut tally, lookup) = (Tally::default(), Lookup::new(transaction.lake(), preview));
    for projects in projects.chunks(PROJECTS_AT_ONCE) {
        tally += update(transaction, &lookup, Reach::Projects(projects), successors).await?;
    }
    Ok(tally)
}

/// `lookup` is on a preview of `transaction`.
pub async fn update(
    transaction: &mut Transaction,
    lookup: &Lookup,
    reach: Reach<'_>,
    successors: &HashMap<String, String>,
) -> Result<Tally> {
    let only = || match reach {
        Reach::Packages(keys) => ("package_key", KeySet::Ints(keys.clone())),
        Reach::Projects(projects) => ("project", KeySet::of_bytes(projects.iter().map(|one| &one.project))),
    };
    let (component_batches, finding_batches) =
        tokio::try_join!(lookup.read_all(&COMPONENT, only()), lookup.read_all(&FINDING, only()))?;
    let components: Vec<ComponentRow> =
        component_batches.iter().map(ComponentRow::read).flatten_ok().try_collect()?;
    let mut slots: HashMap<_, Slot> = HashMap::default();
    for finding in finding_batches.iter().map(Finding::read).flatten_ok() {
        let finding = finding?;
        slots.entry(place(&finding.component())).or_default().stored.push(finding);
    }
    let removed: HashSet<&str> = match reach {
        Reach::Packages(_) => HashSet::default(),
        Reach::Projects(all) => {
            all.iter().filter(|one| one.status == REMOVED).map(|one| one.project.as_str()).collect()
        }
    };
    let doubts = Doubts::of(&components);
    for slot in slots.values_mut() {
        slot.component = slot.open().filter(|open| match reach {
            Reach::Packages(_) => true,
            Reach::Projects(_) => !removed.contains(open.project) && doubts.may_ship(open),
        });
    }
    for component in components.iter().filter(|component| component.release().is_some()) {
        if let Some(slot) = slots.get_mut(&place(component)) {
            // An SBOM that stops naming the source package does not show that it was another.
            let better = slot.open().filter(|open| open.names_its_source() && !component.names_its_source());
            slot.component = better.or(Some(*component));
        }
    }

    let presumed = slots.values().filter_map(|slot| slot.component.as_ref());
    let releases = components.iter().chain(presumed).filter_map(ComponentRow::release).collect_vec();
    let matches = matcher::find(lookup, releases).await?;
    let matches_of = |component| ComponentRow::release(&component).and_then(|release| matches.get(&release));
    for component in components.iter().filter(|component| component.release().is_some()) {
        if matches_of(*component).is_some_and(|matches| !matches.hits.is_empty()) {
            slots.entry(place(component)).or_insert(Slot { component: Some(*component), stored: Vec::new() });
        }
    }

    let ids = advisory_ids(lookup, matches.values().collect()).await?;
    let concerned = match reach {
        Reach::Packages(_) => ("vulnerability_id", KeySet::of_bytes(ids.values().flatten())),
        Reach::Projects(all) => {
            ("project", KeySet::of_bytes(all.iter().map(|one| one.project.as_str()).chain([ALL_PROJECTS])))
        }
    };
    let rules: Vec<Rule> = lookup.read_rows(&RULE, concerned).await?;
    let at = Circumstances { now: time::now(), rules: Rules::new(&rules), ids: &ids, successors };
    let mut slots = slots.into_iter().collect_vec();
    slots.par_sort_unstable_by_key(|(place, _)| *place);
    let mut changes = Changes::new(new_versions());
    for ((project, ..), slot) in &slots {
        let presence = match slot.component.and_then(|component| Some((component, matches_of(component)?))) {
            Some((component, matches)) => Presence::Shipped(component, matches),
            None if removed.contains(project) => Presence::Gone(Departure::ProjectRemoved),
            None => Presence::Gone(Departure::PackageChanged),
        };
        changes.follow(&slot.stored, &presence, &at);
    }
    let tally = tally(&changes);
    transaction.count("findings opened", tally.opened);
    transaction.count("findings closed", tally.closed);
    transaction.retract(&FINDING_RETRACTION, changes.ended_versions)?;
    transaction.put(&FINDING, changes.findings)?;
    transaction.put(&TRANSITION, changes.transitions)?;
    Ok(tally)
}

fn tally(changes: &Changes) -> Tally {
    let moved_to = |statuses: &[&str]| {
        changes.transitions.iter().filter(|transition| statuses.contains(&transition.to_status)).count()
            as u64
    };
    Tally {
        opened: moved_to(&[OPEN]),
        suppressed: moved_to(&[SUPPRESSED]),
        closed: moved_to(&[FIXED, WITHDRAWN]),
    }
}

/// Every id of each matched advisory, by its `version`. Only rules need them.
async fn advisory_ids(lookup: &Lookup, matches: Vec<&Matches>) -> Result<HashMap<i64, Vec<String>>> {
    let mut ids = HashMap::default();
    if lookup.snapshot().current_files(&RULE).next().is_none() {
        return Ok(ids);
    }
    let versions = KeySet::of_ints(matches.iter().flat_map(|matches| &matches.hits).map(|hit| hit.advisory));
    for batch in lookup.read(&CANONICAL, &[VERSION, "canonical_id", "aliases"], VERSION, versions).await? {
        let (own, aliases) = (column::texts(&batch, "canonical_id")?, column::text_lists(&batch, "aliases")?);
        for (row, version) in column::ints(&batch, VERSION)?.values().iter().enumerate() {
            ids.insert(*version, aliases.get(row).chain([own.value(row)]).map(str::to_uppercase).collect());
        }
    }
    Ok(ids)
}

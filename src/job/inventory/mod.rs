//! Tracking projects. One [`Edit`] stores its files as evidence and brings components, statements and
//! findings in line with them, in one commit.

mod rebuild;
pub mod show;
mod statements;

use anyhow::{Context, Result, ensure};
use foldhash::HashMap;
use itertools::Itertools;

pub use self::rebuild::rebuild;
pub use self::statements::{NewStatements, StatementFile};
use super::findings::{self, Tally};
use crate::column;
use crate::digest::sha256_hex;
use crate::inventory::document::File;
use crate::inventory::sbom::Sbom;
use crate::inventory::tables::{
    COMPONENT, ComponentRow, PROJECT, PROJECT_RETRACTION, Project, REMOVED, SBOM_FILE, SbomFile, TRACKED,
};
use crate::lake::{Lake, Transaction, new_versions};
use crate::query::{KeySet, Lookup};
use crate::time::{self, Time};

#[derive(Debug)]
pub struct NewSbom {
    pub project: String,
    /// Where both are None, the project keeps the repository that it has.
    pub repository_id: Option<i64>,
    pub repository_name: Option<String>,
    pub file: File,
    pub sbom: Sbom,
}

impl NewSbom {
    pub fn parse(project: &str, file: File) -> Result<Self> {
        let sbom = file.parse(Sbom::parse)?;
        Ok(Self { project: project.into(), repository_id: None, repository_name: None, file, sbom })
    }
}

/// It names each project at most once in `sboms` and `removed`.
#[derive(Debug, Default)]
pub struct Edit {
    pub sboms: Vec<NewSbom>,
    pub removed: Vec<String>,
    pub statements: Option<NewStatements>,
}

#[derive(Debug, Default)]
pub struct Report {
    /// None if nothing was new.
    pub commit: Option<u64>,
    pub findings: Tally,
}

impl Edit {
    pub async fn commit(&self, lake: &Lake) -> Result<Report> {
        let (findings, commit) =
            lake.transact("inventory", async |transaction| self.apply(transaction).await).await?;
        Ok(Report { commit, findings })
    }

    /// Puts the edit into `transaction`, to which the caller may add rows of its own.
    pub async fn apply(&self, transaction: &mut Transaction) -> Result<Tally> {
        let base = Lookup::new(transaction.lake(), transaction.base());
        let now = time::now();
        let stated_for = self.statements.as_ref().and_then(|statements| statements.project.as_ref());
        let names = self.sboms.iter().map(|new| &new.project).chain(&self.removed).chain(stated_for);
        let known: Vec<Project> = base.read_rows(&PROJECT, ("project", KeySet::of_bytes(names))).await?;
        let known: HashMap<&str, &Project> = known.iter().map(|one| (one.project.as_str(), one)).collect();

        let mut changed = self.replace_projects(transaction, &known, now)?;
        let mut is_for_all = false;
        if let Some(statements) = &self.statements {
            let is_new = statements.store(transaction, &base, now).await?;
            is_for_all = is_new && stated_for.is_none();
            if let Some(name) = stated_for.filter(|name| !changed.iter().any(|one| one.project == **name)) {
                let project = known.get(name.as_str()).filter(|project| project.status == TRACKED);
                let project = *project.with_context(|| not_tracked(name))?;
                changed.extend(is_new.then(|| project.clone()));
            }
        }
        if changed.is_empty() && !is_for_all {
            return Ok(Tally::default());
        }
        super::parser_version::ADVISORIES.claim(transaction)?;

        let preview = transaction.preview().await?;
        let after = Lookup::new(transaction.lake(), preview);
        let given: HashMap<&str, &Sbom> =
            self.sboms.iter().map(|new| (new.project.as_str(), &new.sbom)).collect();
        let others = changed.iter().filter(|project| !given.contains_key(project.project.as_str()));
        let stored = stored_sboms(&after, others.collect()).await?;
        let sboms = changed.iter().map(|project| {
            (project, given.get(project.project.as_str()).copied().or(stored.get(&project.sbom_id)))
        });
        statements::restate(transaction, &after, sboms.collect(), is_for_all).await?;

        if is_for_all {
            findings::update_all(transaction).await
        } else {
            findings::update_projects(transaction, &changed, &HashMap::default()).await
        }
    }

    /// Writes the SBOMs and removals that change something, and returns their projects.
    fn replace_projects(
        &self,
        transaction: &Transaction,
        known: &HashMap<&str, &Project>,
        now: Time,
    ) -> Result<Vec<Project>> {
        let added = self.sboms.iter().map(|new| (&new.project, Some(new)));
        let wanted =
            added.chain(self.removed.iter().map(|name| (name, None))).sorted_by_key(|(name, _)| *name);
        let mut changed = Vec::new();
        for ((name, new), version) in wanted.zip(new_versions()..) {
            let old = known.get(name.as_str());
            ensure!(new.is_some() || old.is_some(), not_tracked(name));
            let given =
                new.map(|new| (new.repository_id, &new.repository_name)).filter(|tie| *tie != (None, &None));
            let kept = old.map(|old| (old.repository_id, &old.repository_name));
            let (repository_id, repository_name) = given.or(kept).unwrap_or((None, &None));
            let raw_hash = new.map(|new| sha256_hex(&new.file.bytes));
            if old.is_some_and(|old| old.raw_hash == raw_hash)
                && kept == Some((repository_id, repository_name))
            {
                continue;
            }
            let project = Project {
                version,
                project: name.clone(),
                status: if new.is_some() { TRACKED } else { REMOVED }.into(),
                repository_id,
                repository_name: repository_name.clone(),
                sbom_id: version,
                raw_hash,
                first_added_at: old.map_or(now, |old| old.first_added_at),
                updated_at: now,
                component_count: 0,
                unchecked_count: 0,
            };
            changed.push((project, new));
        }
        let files = changed.iter().map(|(project, new)| SbomFile {
            sbom_id: project.sbom_id,
            project: &project.project,
            action: if new.is_some() { "added" } else { REMOVED },
            repository_id: project.repository_id,
            repository_name: project.repository_name.as_deref(),
            file_name: new.map(|new| new.file.name.as_str()),
            received_at: now,
            raw_hash: project.raw_hash.as_deref(),
            raw_bytes: new.map(|new| new.file.bytes.as_slice()),
        });
        transaction.put(&SBOM_FILE, files)?;
        let replaced =
            changed.iter().filter_map(|(project, _)| Some(known.get(project.project.as_str())?.version));
        transaction.retract(&PROJECT_RETRACTION, replaced.collect())?;
        put_projects(
            transaction,
            changed.into_iter().map(|(project, new)| (project, new.map(|new| &new.sbom))).collect(),
        )
    }
}

fn not_tracked(project: &str) -> String {
    format!(
        "no project `{project}` is tracked; to list them: vulnlake sql \"select * from inventory_project\""
    )
}

/// Writes projects with their components, and returns them with their counts.
fn put_projects(transaction: &Transaction, projects: Vec<(Project, Option<&Sbom>)>) -> Result<Vec<Project>> {
    let rows = projects.iter().flat_map(|(project, sbom)| component_rows(project, *sbom));
    transaction.put(&COMPONENT, rows)?;
    let projects = projects.iter().map(|(project, sbom)| counted(project, *sbom)).collect_vec();
    transaction.put(&PROJECT, projects.iter().cloned())?;
    Ok(projects)
}

fn counted(project: &Project, sbom: Option<&Sbom>) -> Project {
    let components = sbom.map_or(&[][..], |sbom| &sbom.components);
    let unchecked_count = components.iter().filter(|component| component.gap.is_some()).count() as i64;
    Project { component_count: components.len() as i64, unchecked_count, ..project.clone() }
}

fn component_rows<'a>(
    project: &'a Project,
    sbom: Option<&'a Sbom>,
) -> impl Iterator<Item = ComponentRow<'a>> {
    let components = sbom.into_iter().flat_map(|sbom| &sbom.components);
    components.map(|component| ComponentRow::new(project.version, &project.project, component))
}

/// The current SBOMs of these projects, read again from the evidence, by `sbom_id`.
async fn stored_sboms(lookup: &Lookup, projects: Vec<&Project>) -> Result<HashMap<i64, Sbom>> {
    let mut sboms = HashMap::default();
    let ids = KeySet::of_ints(projects.iter().map(|project| project.sbom_id));
    for batch in lookup.read(&SBOM_FILE, &["sbom_id", "project", "raw_bytes"], "sbom_id", ids).await? {
        let (ids, projects) = (column::ints(&batch, "sbom_id")?, column::texts(&batch, "project")?);
        for (row, bytes) in column::bytes(&batch, "raw_bytes")?.iter().enumerate() {
            let Some(bytes) = bytes else { continue };
            let file =
                File { name: format!("the stored SBOM of {}", projects.value(row)), bytes: bytes.into() };
            sboms.insert(ids.value(row), file.parse(Sbom::parse)?);
        }
    }
    Ok(sboms)
}

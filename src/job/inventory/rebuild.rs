//! Reads every project's current SBOM and statements from the evidence again, and rewrites what differs.

use anyhow::Result;
use foldhash::HashMap;
use itertools::Itertools;
use serde::Deserialize;

use super::{REMOVED, TRACKED, component_rows, counted, put_projects, statements, stored_sboms};
use crate::inventory::tables::{COMPONENT, ComponentRow, PROJECT, PROJECT_RETRACTION, Project, SBOM_FILE};
use crate::job::findings::PROJECTS_AT_ONCE;
use crate::lake::{Transaction, new_versions};
use crate::query::{KeySet, Lookup, Session};
use crate::time::Time;

#[derive(Deserialize)]
struct Received {
    sbom_id: i64,
    project: String,
    repository_id: Option<i64>,
    repository_name: Option<String>,
    received_at: Time,
    raw_hash: Option<String>,
}

/// `base` is the lake before `transaction`. The findings are the caller's to update afterwards.
pub async fn rebuild(transaction: &Transaction, base: &Session) -> Result<()> {
    let projects = projects_in_evidence(base).await?;
    let base = &Lookup::new(transaction.lake(), base.snapshot().clone());
    for projects in projects.chunks(PROJECTS_AT_ONCE) {
        let sboms = stored_sboms(base, projects.iter().collect()).await?;
        let only = || ("project", KeySet::of_bytes(projects.iter().map(|one| &one.project)));
        let stored: Vec<Project> = base.read_rows(&PROJECT, only()).await?;
        let stored = stored.iter().into_group_map_by(|one| one.project.as_str());
        let batches = base.read_all(&COMPONENT, only()).await?;
        let components: Vec<ComponentRow> =
            batches.iter().map(ComponentRow::read).flatten_ok().try_collect()?;
        let mut components = components.into_iter().into_group_map_by(|component| component.project);

        let (mut ended, mut rewritten) = (Vec::new(), Vec::new());
        for (project, version) in projects.iter().zip(new_versions()..) {
            let sbom = sboms.get(&project.sbom_id);
            let stored = stored.get(project.project.as_str()).map_or(&[][..], Vec::as_slice);
            let components = components.remove(project.project.as_str()).unwrap_or_default();
            let expected =
                Project { version: stored.first().map_or(0, |one| one.version), ..counted(project, sbom) };
            if stored != [&expected]
                || component_rows(&expected, sbom).counts() != components.iter().copied().counts()
            {
                ended.extend(
                    stored.iter().map(|one| one.version).chain(components.iter().map(|one| one.version)),
                );
                rewritten.push((Project { version, ..expected }, sbom));
            }
        }
        transaction.retract(&PROJECT_RETRACTION, ended)?;
        put_projects(transaction, rewritten)?;
        let scopes = projects.iter().map(|project| (project, sboms.get(&project.sbom_id)));
        statements::restate(transaction, base, scopes.collect(), false).await?;
    }
    statements::restate(transaction, base, Vec::new(), true).await
}

/// Each project as its last addition or removal left it, without its counts.
async fn projects_in_evidence(session: &Session) -> Result<Vec<Project>> {
    let query = "select sbom_id, project, repository_id, repository_name, received_at, raw_hash
                 from stored.sbom_file order by lake_commit";
    if session.snapshot().current_files(&SBOM_FILE).next().is_none() {
        return Ok(Vec::new());
    }
    let mut projects: HashMap<String, Project> = HashMap::default();
    for received in session.rows::<Received>(query, &[]).await? {
        let project = Project {
            version: 0,
            status: if received.raw_hash.is_some() { TRACKED } else { REMOVED }.into(),
            repository_id: received.repository_id,
            repository_name: received.repository_name,
            sbom_id: received.sbom_id,
            raw_hash: received.raw_hash,
            first_added_at: projects
                .get(&received.project)
                .map_or(received.received_at, |old| old.first_added_at),
            updated_at: received.received_at,
            component_count: 0,
            unchecked_count: 0,
            project: received.project,
        };
        projects.insert(project.project.clone(), project);
    }
    Ok(projects.into_values().sorted_by(|left, right| left.project.cmp(&right.project)).collect())
}

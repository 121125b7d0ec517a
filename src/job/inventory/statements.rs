//! The VEX documents and ignore lists of tracked projects: the files as evidence, and their rules.

use std::cmp::Reverse;
use std::path::Path;

use anyhow::{Result, bail};
use arrow::array::RecordBatch;
use itertools::Itertools;

use crate::column;
use crate::inventory::document::File;
use crate::inventory::sbom::Sbom;
use crate::inventory::tables::{ALL_PROJECTS, Project, RULE, RULE_RETRACTION, Rule, VEX_FILE, VexFile};
use crate::inventory::vex::{self, Origin, Scope, Statement};
use crate::lake::{Transaction, new_versions};
use crate::query::{KeySet, Lookup};
use crate::time::Time;

#[derive(Debug)]
pub struct StatementFile {
    pub file: File,
    pub statements: Vec<Statement>,
}

impl StatementFile {
    pub fn read(path: &Path) -> Result<Self> {
        let file = File::read(path)?;
        Ok(Self { statements: file.parse(vex::parse)?, file })
    }

    /// A checkout's path differs from run to run, so a file is known by the last part of it.
    pub fn name(&self) -> &str {
        self.file.name.rsplit(['/', '\\']).next().unwrap_or_default()
    }
}

#[derive(Debug)]
pub struct NewStatements {
    /// None for all projects.
    pub project: Option<String>,
    /// Each replaces the earlier file of its name.
    pub files: Vec<StatementFile>,
    /// Whether the earlier files of other names end too.
    pub replaces_all: bool,
    pub added_by: Option<String>,
}

impl NewStatements {
    /// Returns whether anything changed.
    pub(super) async fn store(&self, transaction: &Transaction, base: &Lookup, now: Time) -> Result<bool> {
        if let Some(name) = self.files.iter().map(StatementFile::name).duplicates().next() {
            bail!("two files are named {name}, and one would replace the other; rename one");
        }
        let project = self.project.as_deref().unwrap_or(ALL_PROJECTS);
        let batches = read_files(base, [project]).await?;
        let (current, stored_count) = (current_files(&batches)?, column::row_count(&batches));
        let is_stored =
            |name, bytes| current.iter().any(|old| old.file_name == name && old.raw_bytes == bytes);
        let given = self.files.iter().map(|new| (new.name(), Some(new.file.bytes.as_slice())));
        let others = current.iter().filter(|old| !self.files.iter().any(|new| new.name() == old.file_name));
        let ended = others.filter(|_| self.replaces_all).map(|old| (old.file_name, None));
        let changes = ended.chain(given.filter(|(name, bytes)| !is_stored(*name, *bytes))).collect_vec();
        let rows =
            changes.iter().zip(stored_count as i64..).map(|(&(file_name, raw_bytes), position)| VexFile {
                position,
                project,
                file_name,
                received_at: now,
                added_by: self.added_by.as_deref(),
                raw_bytes,
            });
        transaction.put(&VEX_FILE, rows)?;
        Ok(!changes.is_empty())
    }
}

async fn read_files(lookup: &Lookup, projects: impl IntoIterator<Item = &str>) -> Result<Vec<RecordBatch>> {
    let columns = ["position", "project", "file_name", "received_at", "added_by", "raw_bytes"];
    lookup.read(&VEX_FILE, &columns, "project", KeySet::of_bytes(projects)).await
}

/// The last file of each project and name, unless it was ended, in the order given.
fn current_files(batches: &[RecordBatch]) -> Result<Vec<VexFile<'_>>> {
    let mut files = Vec::new();
    for batch in batches {
        let positions = column::ints(batch, "position")?;
        let (projects, names) = (column::texts(batch, "project")?, column::texts(batch, "file_name")?);
        let times = column::times(batch, "received_at")?;
        let optional = column::texts(batch, "added_by")?.iter().zip(column::bytes(batch, "raw_bytes")?);
        for (row, (added_by, raw_bytes)) in optional.enumerate() {
            let (position, project, file_name) =
                (positions.value(row), projects.value(row), names.value(row));
            let received_at = times.get(row).unwrap_or_default();
            files.push(VexFile { position, project, file_name, received_at, added_by, raw_bytes });
        }
    }
    files.sort_by_key(|file| Reverse(file.position));
    let last = files.into_iter().unique_by(|file| (file.project, file.file_name));
    let mut current = last.filter(|file| file.raw_bytes.is_some()).collect_vec();
    current.reverse();
    Ok(current)
}

/// Ties the statements of these projects to their SBOMs again, and perhaps those for all projects too.
/// A project without an SBOM has no rules. Only rules that differ from the stored ones are written.
pub(super) async fn restate(
    transaction: &Transaction,
    lookup: &Lookup,
    projects: Vec<(&Project, Option<&Sbom>)>,
    includes_common: bool,
) -> Result<()> {
    let empty = Sbom::default();
    let mut scopes =
        projects.iter().map(|(one, sbom)| (one.project.as_str(), *sbom, one.updated_at)).collect_vec();
    scopes.extend(includes_common.then_some((ALL_PROJECTS, Some(&empty), Time::default())));
    let names = scopes.iter().map(|(project, ..)| *project).collect_vec();
    let only = ("project", KeySet::of_bytes(&names));
    let (batches, stored) =
        tokio::try_join!(read_files(lookup, names), lookup.read_rows::<Rule>(&RULE, only))?;
    let files = current_files(&batches)?.into_iter().into_group_map_by(|file| file.project);
    let stored = stored.iter().sorted_by_key(|rule| rule.position);
    let mut stored = stored.into_group_map_by(|rule| rule.project.as_str());

    let (mut ended, mut added) = (Vec::new(), Vec::new());
    for ((project, sbom, received_at), version) in scopes.into_iter().zip(new_versions()..) {
        let old = stored.remove(project).unwrap_or_default();
        let files = files.get(project).map_or(&[][..], Vec::as_slice);
        let parse = |file: &VexFile| {
            File { name: file.file_name.into(), bytes: file.raw_bytes.unwrap_or_default().into() }
                .parse(vex::parse)
        };
        let statements: Vec<_> = files.iter().map(parse).try_collect()?;
        let given = files.iter().zip(&statements).map(|(file, statements)| Origin {
            statements,
            file_name: Some(file.file_name),
            received_at: file.received_at,
            added_by: file.added_by,
        });
        let new = sbom.map_or_else(Vec::new, |sbom| {
            let own = Origin { statements: &sbom.statements, file_name: None, received_at, added_by: None };
            Scope::new(project, sbom)
                .rules(old.first().map_or(0, |rule| rule.version), [own].into_iter().chain(given))
        });
        if !new.iter().eq(old.iter().copied()) {
            ended.extend(old.iter().map(|rule| rule.version));
            added.extend(new.into_iter().map(|rule| Rule { version, ..rule }));
        }
    }
    transaction.retract(&RULE_RETRACTION, ended)?;
    Ok(transaction.put(&RULE, added)?)
}

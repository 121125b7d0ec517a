//! The VEX documents and ignore lists of tracked projects: the files as evidence, and their rules.

use std::path::Path;

use anyhow::Result;
use arrow::array::RecordBatch;
use foldhash::HashMap;
use itertools::Itertools;

use super::{read_all, read_rows};
use crate::column;
use crate::inventory::document::File;
use crate::inventory::sbom::Sbom;
use crate::inventory::tables::{Project, RULE, Rule, VEX_FILE, VEX_RETRACTION, VexFile};
use crate::inventory::vex::{self, Origin, Scope, Statement};
use crate::lake::{Transaction, VERSION, new_versions};
use crate::query::Session;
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
    pub(super) async fn store(&self, transaction: &Transaction, base: &Session, now: Time) -> Result<bool> {
        if let Some(name) = self.files.iter().map(StatementFile::name).duplicates().next() {
            anyhow::bail!("two files are named {name}, and one would replace the other; rename one");
        }
        let batches = read_all(base, &VEX_FILE, None).await?;
        let mut stored = stored_files(&batches)?;
        stored.retain(|old| old.project == self.project.as_deref());
        let is_same = |old: &VexFile, new: &StatementFile| {
            old.file_name == new.name() && old.raw_bytes == new.file.bytes
        };
        let ended =
            stored.iter().filter(|old| match self.files.iter().find(|new| new.name() == old.file_name) {
                Some(new) => !is_same(old, new),
                None => self.replaces_all,
            });
        let ended = ended.map(|old| old.version).collect_vec();
        let added = self.files.iter().filter(|new| !stored.iter().any(|old| is_same(old, new)));
        let added = added.zip(new_versions()..).map(|(new, version)| VexFile {
            version,
            project: self.project.as_deref(),
            file_name: new.name(),
            received_at: now,
            added_by: self.added_by.as_deref(),
            raw_bytes: &new.file.bytes,
        });
        let added = added.collect_vec();
        let is_new = !(added.is_empty() && ended.is_empty());
        transaction.put(&VEX_FILE, added)?;
        transaction.retract(&VEX_RETRACTION, ended)?;
        Ok(is_new)
    }
}

/// In the order in which they were given.
fn stored_files(batches: &[RecordBatch]) -> Result<Vec<VexFile<'_>>> {
    let mut files = Vec::new();
    for batch in batches {
        let (versions, names) = (column::ints(batch, VERSION)?, column::texts(batch, "file_name")?);
        let (times, bytes) = (column::times(batch, "received_at")?, column::bytes(batch, "raw_bytes")?);
        let optional = column::texts(batch, "project")?.iter().zip(column::texts(batch, "added_by")?);
        files.extend(optional.enumerate().map(|(row, (project, added_by))| VexFile {
            version: versions.value(row),
            project,
            file_name: names.value(row),
            received_at: times.get(row).unwrap_or_default(),
            added_by,
            raw_bytes: bytes.value(row),
        }));
    }
    files.sort_by_key(|file| (file.received_at, file.version));
    Ok(files)
}

/// Ties the statements of these projects to their SBOMs again, and perhaps those for all projects too.
/// Returns for how many the rules differ from the stored ones. Without a transaction, it only counts.
pub(super) async fn restate(
    transaction: Option<&mut Transaction>,
    session: &Session,
    projects: Vec<(&Project, Option<&Sbom>)>,
    includes_common: bool,
) -> Result<u64> {
    let (batches, stored) =
        tokio::try_join!(read_all(session, &VEX_FILE, None), read_rows::<Rule>(session, &RULE, None))?;
    let files = stored_files(&batches)?.into_iter().into_group_map_by(|file| file.project);
    let mut stored_by_project: HashMap<Option<&str>, Vec<&Rule>> = HashMap::default();
    for rule in stored.iter().sorted_by_key(|rule| rule.position) {
        stored_by_project.entry(rule.project.as_deref()).or_default().push(rule);
    }
    let empty = Sbom::default();
    let scopes =
        projects.iter().map(|(project, sbom)| (Some(project.project.as_str()), *sbom, project.updated_at));
    let scopes = scopes.chain(includes_common.then_some((None, Some(&empty), Time::default())));

    let (mut differing, mut ended, mut added) = (0, Vec::new(), Vec::new());
    for ((project, sbom, received_at), version) in scopes.zip(new_versions()..) {
        let old = stored_by_project.remove(&project).unwrap_or_default();
        let files = files.get(&project).map_or(&[][..], Vec::as_slice);
        let parse = |file: &VexFile| {
            File { name: file.file_name.into(), bytes: file.raw_bytes.into() }.parse(vex::parse)
        };
        let statements: Vec<_> = files.iter().map(parse).try_collect()?;
        let given = files.iter().zip(&statements).map(|(file, statements)| Origin {
            statements,
            file_name: Some(file.file_name),
            received_at: file.received_at,
            added_by: file.added_by,
        });
        let old_version = old.first().map(|rule| rule.version);
        let new = sbom.map_or_else(Vec::new, |sbom| {
            let own = Origin { statements: &sbom.statements, file_name: None, received_at, added_by: None };
            Scope { sbom, project }.rules(old_version.unwrap_or_default(), [own].into_iter().chain(given))
        });
        if !new.iter().eq(old) {
            differing += 1;
            ended.extend(old_version);
            added.extend(new.into_iter().map(|rule| Rule { version, ..rule }));
        }
    }
    if let Some(transaction) = transaction {
        transaction.retract(&VEX_RETRACTION, ended)?;
        transaction.put(&RULE, added)?;
    }
    Ok(differing)
}

//! Merging: rows move between files and no table changes, so no writer ever loses to it.
//! Of two merges of one file, the first to commit stands and the other's work is dropped.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use anyhow::{Context, Result};
use futures::future::join_all;
use futures::{StreamExt, stream};
use itertools::Itertools;

use super::plan::{self, Effort, Family, Files, past_since};
use super::rewrite::{self, Ended, Fate, Rewrite};
use crate::column;
use crate::lake::{DataFile, Lake, Snapshot, Table, VERSION};

/// Each holds up to its effort's memory.
const PARALLEL_REWRITES: usize = 2;
/// Work on this little mostly waits for the store, so all of it runs at once.
const SMALL_WORK_BYTES: u64 = 1 << 20;
/// One pass may leave several small files, when its input did not fit in memory at once.
const PASSES: usize = 3;

#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub files: u64,
    pub bytes: u64,
}

impl Tally {
    pub fn add(&mut self, bytes: u64) {
        self.files += 1;
        self.bytes += bytes;
    }
}

/// For each table, the files that were taken out and those that were written.
pub type Moved = BTreeMap<String, (Tally, Tally)>;

/// Files that are written, and wait for the commit that puts them in the place of others.
#[derive(Debug)]
pub struct Replacement {
    pub old: Files,
    pub new: Vec<DataFile>,
}

/// The rewrites of one family, which stand or fall together. Fates are decided when they run.
struct Work<'a> {
    family: &'a Family,
    is_purge: bool,
    groups: Vec<(&'static Table, Files)>,
}

impl<'a> Work<'a> {
    fn plan(family: &'a Family, snapshot: &Snapshot, effort: Effort, is_purge: bool) -> Option<Self> {
        let mut groups = Vec::new();
        for &table in family.tables.iter().chain(&family.retractions) {
            let (purged, rest): (Vec<_>, Vec<_>) =
                snapshot.files(table).partition(|file| is_purge && past_since(file).is_none());
            let own =
                [effort.groups(table, purged.into_iter()), effort.small_groups(table, rest.into_iter())];
            groups.extend(own.into_iter().flatten().map(|files| (table, files)));
        }
        (!groups.is_empty()).then_some(Self { family, is_purge, groups })
    }

    fn old(&self) -> Files {
        self.groups.iter().flat_map(|(_, files)| files).cloned().collect()
    }

    fn is_small(&self) -> bool {
        self.old().iter().map(|file| file.size).sum::<u64>() <= SMALL_WORK_BYTES
    }

    async fn write(self, lake: &Lake, snapshot: &Snapshot) -> Result<Replacement> {
        let ended = match self.family.retractions {
            Some(table) => Some(Arc::new(ended(lake, table, snapshot).await?)),
            None => None,
        };
        let old = self.old();
        let rewrites = self.groups.into_iter().map(|(table, files)| {
            let fate = match &ended {
                Some(ended) if table.retractions.is_some() => {
                    Fate::EndedLeave(ended.clone(), snapshot.number)
                }
                // A purge leaves no ended row in a current file, so current readers need no retraction.
                _ if self.is_purge => Fate::AllLeave(snapshot.number),
                _ => Fate::Stay,
            };
            Rewrite { table, files, fate }
        });
        Ok(Replacement { old, new: write_all(lake, rewrites.collect(), Rewrite::run).await? })
    }
}

async fn ended(lake: &Lake, retractions: &'static Table, snapshot: &Snapshot) -> Result<Ended> {
    let (lake, files) = (lake.clone(), snapshot.current_files(retractions).cloned().collect());
    let mut ended = Ended::default();
    for batch in tokio::task::spawn_blocking(move || rewrite::load(&lake, retractions, &files)).await?? {
        ended.extend(column::ints(&batch, VERSION)?.values());
    }
    Ok(ended)
}

/// Runs `write` on each rewrite, off the async threads. A failure leaves no file behind.
pub async fn write_all(
    lake: &Lake,
    rewrites: Vec<Rewrite>,
    write: impl Fn(&Rewrite, &Lake, &crate::lake::Stage) -> Result<()> + Clone + Send + 'static,
) -> Result<Vec<DataFile>> {
    let stage = lake.stage().await?;
    let shared = (lake.clone(), stage.clone());
    let run = move |rewrite: Rewrite| {
        let ((lake, stage), write) = (shared.clone(), write.clone());
        tokio::task::spawn_blocking(move || {
            write(&rewrite, &lake, &stage).with_context(|| format!("cannot merge {}", rewrite.table.name))
        })
    };
    let results: Vec<_> = stream::iter(rewrites).map(run).buffer_unordered(PARALLEL_REWRITES).collect().await;
    let files = stage.take().await?;
    if let Err(error) = results.into_iter().try_for_each(|result| result?) {
        lake.discard(&files).await;
        return Err(error);
    }
    Ok(files)
}

/// Commits, as one, those replacements whose old files nobody else has replaced, and returns them.
pub async fn commit(
    lake: &Lake,
    job: &str,
    mut replacements: Vec<Replacement>,
    counts: &[(&str, u64)],
) -> Result<Vec<Replacement>> {
    while !replacements.is_empty() {
        let mut transaction = lake.begin(job).await?;
        let base = transaction.base();
        let present: HashSet<&str> = base.all_files().map(|file| file.path.as_str()).collect();
        let is_late =
            |one: &mut Replacement| one.old.iter().any(|file| !present.contains(file.path.as_str()));
        let late: Vec<DataFile> = replacements.extract_if(.., is_late).flat_map(|late| late.new).collect();
        lake.discard(&late).await;
        for Replacement { old, new } in &replacements {
            old.iter().for_each(|file| transaction.replace(file));
            transaction.add(new.iter().cloned());
            transaction.count("files replaced", old.len() as u64);
            transaction.count("files written", new.len() as u64);
        }
        counts.iter().for_each(|(name, count)| transaction.count(name, *count));
        if transaction.commit().await?.is_settled() {
            break;
        }
    }
    Ok(replacements)
}

fn tally(moved: &mut Moved, replacements: &[Replacement]) {
    for Replacement { old, new } in replacements {
        old.iter().for_each(|file| moved.entry(file.table.clone()).or_default().0.add(file.size));
        new.iter().for_each(|file| moved.entry(file.table.clone()).or_default().1.add(file.size));
    }
}

fn scheduled<'a>(families: &'a [Family], snapshot: &Snapshot) -> Vec<Work<'a>> {
    let plan = |family| Work::plan(family, snapshot, Effort::SCHEDULED, family.is_due_for_purge(snapshot));
    families.iter().filter_map(plan).collect()
}

/// The files that [`merge`] would start with.
pub fn preview(snapshot: &Snapshot) -> Moved {
    let (families, mut moved) = (plan::families(), Moved::new());
    let planned = scheduled(&families, snapshot)
        .into_iter()
        .map(|work| Replacement { old: work.old(), new: Vec::new() });
    tally(&mut moved, &planned.collect::<Vec<_>>());
    moved
}

/// Merges the small files of every table, and purges the families that are due.
pub async fn merge(lake: &Lake) -> Result<Moved> {
    let (families, mut moved) = (plan::families(), Moved::new());
    for _ in 0..PASSES {
        let head = lake.head().await?;
        let (small, large): (Vec<_>, Vec<_>) =
            scheduled(&families, &head).into_iter().partition(Work::is_small);
        let mut written = join_all(small.into_iter().map(|work| work.write(lake, &head))).await;
        for work in large {
            if written.iter().all(Result::is_ok) {
                written.push(work.write(lake, &head).await);
            }
        }
        let (replacements, errors): (Vec<_>, Vec<_>) = written.into_iter().partition_result();
        if let Some(error) = errors.into_iter().next() {
            lake.discard(&replacements.into_iter().flat_map(|one| one.new).collect::<Vec<_>>()).await;
            return Err(error);
        }
        if replacements.is_empty() {
            break;
        }
        tally(&mut moved, &commit(lake, "compact", replacements, &[]).await?);
    }
    Ok(moved)
}

/// Merges one table's smallest files, in little memory, and returns how many it replaced. It makes
/// no request when there is nothing to do. A long-running writer calls it every so many commits.
pub async fn merge_small_files(lake: &Lake, snapshot: Arc<Snapshot>, table: &'static Table) -> Result<usize> {
    let groups = Effort::BACKGROUND.small_groups(table, snapshot.current_files(table));
    drop(snapshot);
    let mut replacements = Vec::new();
    for files in groups {
        let rewrite = Rewrite { table, files: files.clone(), fate: Fate::Stay };
        replacements
            .push(Replacement { old: files, new: write_all(lake, vec![rewrite], Rewrite::run).await? });
    }
    Ok(commit(lake, "merge", replacements, &[]).await?.iter().map(|one| one.old.len()).sum())
}

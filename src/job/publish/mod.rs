//! Publishes each public table as one plain Parquet file, for tools that know nothing of the log.
//!
//! A file is replaced whole, only if its rows changed, and only on condition that it is still the
//! one whose commit was compared with ours. The manifest goes last, under the same condition.

mod ddl;
mod file;
mod plain;
mod pseudonym;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStoreExt, PutMode, PutPayload, UpdateVersion};
use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, Semaphore};

pub use self::ddl::{Engine, ddl};
use self::file::Label;
pub use self::pseudonym::Pseudonyms;
use crate::lake::Lake;
use crate::query::{Lineage, Session, catalog};
use crate::time::Time;

pub const FOLDER: &str = "published";
/// A view whose header has a line that starts so is left out.
const UNPUBLISHED: &str = "-- Not published";
/// Encoding a file takes one core, and holds the file in memory.
const PARALLEL_ENCODINGS: usize = 2;
/// Files are looked at and stored beside that.
const PARALLEL_TABLES: usize = 32;
/// An encoded file up to this size makes way for the next while it is being stored.
const SMALL_FILE_BYTES: u64 = 4 << 20;
/// A view that sorts its rows spills to disk past this.
const SORT_BYTES: usize = 384 << 20;
/// A put that fails its condition this often meets a store that does not take the condition.
const PUT_TRIES: usize = 20;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PublishConfig {
    /// Whether to replace repository names, paths and what may quote them.
    pub pseudonyms: bool,
    /// Tables to leave out.
    pub exclude: Vec<String>,
}

impl PublishConfig {
    /// The pseudonyms that whatever leaves the lake must use, if they are on.
    pub fn pseudonyms(&self) -> Result<Option<Pseudonyms>> {
        self.pseudonyms.then(Pseudonyms::from_env).transpose()
    }

    fn names(&self) -> Result<Vec<&'static str>> {
        let mut names = catalog::public_names();
        if let Some(unknown) = self.exclude.iter().find(|name| !names.contains(&name.as_str())) {
            bail!(
                "[publish] exclude names {unknown}, which is no table; `vulnlake sql \"show tables\"` lists them"
            );
        }
        let is_marked = |name| {
            catalog::view(name).is_some_and(|view| view.sql.lines().any(|line| line.starts_with(UNPUBLISHED)))
        };
        names.retain(|name| !is_marked(name) && !self.exclude.iter().any(|excluded| excluded == name));
        Ok(names)
    }
}

#[derive(Debug, Default, PartialEq, Deserialize, Serialize)]
struct Manifest {
    /// Every file holds its table as of this commit, even if an earlier one wrote it.
    lake_commit: u64,
    committed_at: Time,
    tables: BTreeMap<String, Entry>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
struct Entry {
    /// From the manifest's folder.
    path: String,
    #[serde(flatten)]
    label: Label,
    /// While this stays the same, the table need not be computed again.
    inputs_print: Option<String>,
}

#[derive(Debug, Default)]
pub struct Report {
    pub commit: u64,
    /// Each table that was written, or would be, with its rows and bytes.
    pub written: Vec<(&'static str, u64, u64)>,
    pub unchanged: usize,
    /// Whether this run gave way to one at a newer commit.
    pub is_overtaken: bool,
}

enum Outcome {
    Written(Entry),
    Unchanged(Entry),
    Overtaken,
}

#[derive(Clone)]
struct Publisher {
    lake: Lake,
    session: Session,
    pseudonyms: Option<Pseudonyms>,
    previous: Arc<Manifest>,
    encodings: Arc<Semaphore>,
    /// Held for a table that is computed in parts. Two such at once would double the peak of memory.
    largest: Arc<Mutex<()>>,
    is_dry_run: bool,
}

fn place(path: &str) -> Path {
    Path::from(format!("{FOLDER}/{path}"))
}

fn manifest_path() -> Path {
    place("manifest.json")
}

/// A manifest that is damaged counts as an empty one, and so is replaced.
async fn read_manifest(lake: &Lake) -> Result<(Manifest, Option<ObjectMeta>)> {
    match lake.store().get(&manifest_path()).await {
        Err(object_store::Error::NotFound { .. }) => Ok(Default::default()),
        found => {
            let found = found?;
            let meta = found.meta.clone();
            Ok((serde_json::from_slice(&found.bytes().await?).unwrap_or_default(), Some(meta)))
        }
    }
}

/// Publishes the commit that `session` reads.
pub async fn publish(
    lake: &Lake,
    session: &Session,
    config: &PublishConfig,
    is_dry_run: bool,
) -> Result<Report> {
    let (names, snapshot) = (config.names()?, session.snapshot());
    let (pseudonyms, previous) = (config.pseudonyms()?, Arc::new(read_manifest(lake).await?.0));
    let encodings = Arc::new(Semaphore::new(PARALLEL_ENCODINGS));
    let publisher = Publisher {
        lake: lake.clone(),
        session: session.spilling(SORT_BYTES)?,
        pseudonyms,
        previous,
        encodings,
        largest: Arc::default(),
        is_dry_run,
    };
    let tasks = names.into_iter().map(|name| {
        let publisher = publisher.clone();
        async move { tokio::spawn(async move { (name, publisher.table(name).await) }).await }
    });
    let mut outcomes = stream::iter(tasks.collect::<Vec<_>>()).buffer_unordered(PARALLEL_TABLES);
    let mut report = Report { commit: snapshot.number, ..Report::default() };
    let mut manifest =
        Manifest { lake_commit: snapshot.number, committed_at: snapshot.time, tables: BTreeMap::new() };
    while let Some((name, outcome)) = outcomes.try_next().await? {
        let entry = match outcome.with_context(|| format!("cannot publish {name}"))? {
            Outcome::Written(entry) => {
                report.written.push((name, entry.label.rows, entry.label.bytes));
                entry
            }
            Outcome::Unchanged(entry) => {
                report.unchanged += 1;
                entry
            }
            Outcome::Overtaken => {
                report.is_overtaken = true;
                continue;
            }
        };
        manifest.tables.insert(name.into(), entry);
    }
    report.written.sort_unstable();
    if !is_dry_run && !report.is_overtaken {
        // A table that is now left out must not linger, least of all with real names in it.
        for name in &config.exclude {
            match lake.store().delete(&place(&file_of(name))).await {
                Ok(()) | Err(object_store::Error::NotFound { .. }) => {}
                Err(error) => return Err(error.into()),
            }
        }
        report.is_overtaken = !publisher.manifest(&manifest).await?;
    }
    Ok(report)
}

fn file_of(table: &str) -> String {
    format!("{table}/data.parquet")
}

impl Publisher {
    async fn table(&self, name: &'static str) -> Result<Outcome> {
        let (lineage, path, snapshot) = (Lineage::of(name), file_of(name), self.session.snapshot());
        let pseudonyms = self.pseudonyms.as_ref().filter(|_| lineage.is_private());
        let key_print = pseudonyms.map(|keyed| keyed.of("")).unwrap_or_default();
        let inputs_print = (!lineage.reads_clock()).then(|| lineage.print(snapshot, &key_print));
        let entry = |label| Entry { path: path.clone(), label, inputs_print: inputs_print.clone() };
        let mut found = file::inspect(self.lake.store(), &place(&path)).await?;
        if let Some((label, _)) = found.as_ref().filter(|_| inputs_print.is_some())
            && self.previous.tables.get(name) == Some(&entry(label.clone()))
        {
            return Ok(Outcome::Unchanged(entry(label.clone())));
        }

        let (parts, schema) = plain::queries(&self.session, name).await?;
        let _alone = if parts.len() > 1 { Some(self.largest.lock().await) } else { None };
        let turn = self.encodings.acquire().await?;
        let (label, payload) = file::encode(parts, schema, pseudonyms, snapshot).await?;
        let _turn = Some(turn).filter(|_| label.bytes > SMALL_FILE_BYTES);
        for _ in 0..PUT_TRIES {
            let (old, meta) = found.unzip();
            let old = old.unwrap_or_default();
            // A newer run leaves no mark on a file that it found unchanged, but its manifest shows it.
            if self.is_behind(old.lake_commit.max(read_manifest(&self.lake).await?.0.lake_commit)).await? {
                return Ok(Outcome::Overtaken);
            }
            if old.content_print == label.content_print {
                return Ok(Outcome::Unchanged(entry(old)));
            }
            if self.is_dry_run || self.replace(&place(&path), payload.clone(), meta).await? {
                return Ok(Outcome::Written(entry(label)));
            }
            found = file::inspect(self.lake.store(), &place(&path)).await?;
        }
        bail!("the store keeps refusing a conditional put (If-Match) of {}", place(&path))
    }

    /// Returns false if a newer commit's manifest is there.
    async fn manifest(&self, manifest: &Manifest) -> Result<bool> {
        let payload = PutPayload::from(serde_json::to_vec_pretty(manifest)?);
        for _ in 0..PUT_TRIES {
            let (old, meta) = read_manifest(&self.lake).await?;
            if self.is_behind(old.lake_commit).await? {
                return Ok(false);
            }
            if old == *manifest || self.replace(&manifest_path(), payload.clone(), meta).await? {
                return Ok(true);
            }
        }
        bail!("the store keeps refusing a conditional put (If-Match) of {}", manifest_path())
    }

    async fn is_behind(&self, published: u64) -> Result<bool> {
        let is_behind = published > self.session.snapshot().number;
        ensure!(
            !is_behind || published <= self.lake.head().await?.number,
            "{FOLDER}/ is of commit {published}, which this lake does not have; if the lake was restored from a \
             backup, delete {FOLDER}/ and publish again"
        );
        Ok(is_behind)
    }

    /// Returns false, having written nothing, unless `old` is what stands at `path`.
    async fn replace(&self, path: &Path, payload: PutPayload, old: Option<ObjectMeta>) -> Result<bool> {
        let mode = old.map_or(PutMode::Create, |old| {
            PutMode::Update(UpdateVersion { e_tag: old.e_tag, version: old.version })
        });
        match self.lake.store().put_opts(path, payload, mode.into()).await {
            Ok(_) => Ok(true),
            Err(object_store::Error::AlreadyExists { .. } | object_store::Error::Precondition { .. }) => {
                Ok(false)
            }
            Err(error) => Err(error.into()),
        }
    }
}

//! The KEV catalogs and EPSS files of an import. Each is stored once, and the newest is current.
//! An undated file never beats a dated one; between equal dates, the later in log order wins.

use anyhow::{Context, Result};
use datafusion::common::ScalarValue;
use foldhash::HashSet;
use serde::Deserialize;

use super::Step;
use super::pipeline::Item;
use crate::advisory::revision::Outcome;
use crate::advisory::tables::{EPSS_SCORE, KEV_ENTRY, SIGNAL_FILE, SIGNAL_RETRACTION, SignalFile};
use crate::advisory::{epss, kev};
use crate::job::refresh::kev_ids;
use crate::lake::row::Rows;
use crate::lake::{Retraction, Stage, Table, new_versions};
use crate::time::{self, Time};

const KEV: &str = "kev";
const EPSS: &str = "epss";

#[derive(Debug)]
pub(super) struct Signals {
    first_version: i64,
    files: Vec<Incoming>,
}

#[derive(Debug)]
struct Incoming {
    input: usize,
    name: String,
    row: SignalFile,
}

#[derive(Deserialize)]
struct Stored {
    version: i64,
    dated_at: Option<Time>,
    raw_hash: Option<String>,
    is_current: bool,
}

impl Signals {
    pub fn new(first_version: i64) -> Self {
        Self { first_version, files: Vec::new() }
    }

    pub fn append(&mut self, mut other: Self) {
        self.files.append(&mut other.files);
        self.files.sort_by_key(|file| file.row.version);
    }

    fn add(
        &mut self,
        item: &Item,
        source: &str,
        dated_at: Option<Time>,
        edition: Option<String>,
        count: usize,
    ) -> &mut SignalFile {
        let row = SignalFile {
            version: self.first_version + item.position,
            source: source.into(),
            dated_at: dated_at.or_else(|| item.chunk.date_in_name()),
            fetched_at: item.input.fetched_at,
            edition,
            entry_count: count as i64,
            digest: Some(item.digest),
            raw_text: None,
        };
        &mut self.files.push_mut(Incoming { input: item.chunk.input, name: item.chunk.name.clone(), row }).row
    }

    pub fn add_kev(&mut self, item: &Item, stage: &Stage) -> Result<()> {
        let text = item.chunk.text(item.document);
        let catalog = kev::parse(text).with_context(|| item.chunk.name.clone())?;
        let file = self.add(item, KEV, catalog.released_at, catalog.edition, catalog.entries.len());
        file.raw_text = Some(String::from_utf8_lossy(text).into());
        let mut writer = stage.writer(&KEV_ENTRY).for_source(KEV);
        for mut entry in catalog.entries {
            entry.version = file.version;
            writer.push(&entry)?;
        }
        Ok(writer.finish()?)
    }

    pub fn add_epss(&mut self, item: &Item, stage: &Stage) -> Result<()> {
        let day = epss::parse(item.chunk.text(item.document)).with_context(|| item.chunk.name.clone())?;
        let file = self.add(item, EPSS, day.dated_at, day.model, day.scores.len());
        let mut writer = stage.writer(&EPSS_SCORE).for_source(EPSS);
        for mut score in day.scores {
            (score.version, score.score_date) = (file.version, file.dated_at.map(|time| time.date_naive()));
            writer.push(&score)?;
        }
        Ok(writer.finish()?)
    }

    pub async fn apply(&mut self, step: &mut Step<'_>) -> Result<()> {
        if self.choose(step, KEV, &KEV_ENTRY).await?.is_some() {
            let before = kev_ids(&step.base).await?;
            let after = kev_ids(&step.base.at(step.transaction.preview().await?)).await?;
            step.touched.ids.extend(before.symmetric_difference(&after).cloned());
        }
        match self.choose(step, EPSS, &EPSS_SCORE).await? {
            Some((versions, newest)) if versions.len() > 1 => unite(step, versions, newest).await,
            _ => Ok(()),
        }
    }

    /// Stores the new files of one source and ends those that are outdated. If that changes what is
    /// current, returns the versions that now are, and the last of those files.
    async fn choose(
        &mut self,
        step: &mut Step<'_>,
        source: &str,
        entries: &'static Table,
    ) -> Result<Option<(Vec<i64>, SignalFile)>> {
        let incoming: Vec<&Incoming> = self.files.iter().filter(|file| file.row.source == source).collect();
        if incoming.is_empty() {
            return Ok(None);
        }
        let sql = "select version, dated_at, raw_hash, is_current from signal_file where source = $1";
        let stored: Vec<Stored> = step.base.rows(sql, &[ScalarValue::from(source)]).await?;
        let current = stored.iter().find(|file| file.is_current);
        // The same bytes under another date, as when a file is renamed to give it one, are another file.
        let identity = |file: &Incoming| (file.row.digest.map(hex::encode), file.row.dated_at);
        let mut known: HashSet<_> =
            stored.iter().map(|file| (file.raw_hash.clone(), file.dated_at)).collect();
        let newest = incoming
            .iter()
            .map(|file| file.row.dated_at)
            .chain(current.map(|file| file.dated_at))
            .max()
            .flatten();
        let last = incoming.iter().rfind(|file| file.row.dated_at == newest).map(|file| file.row.version);

        // A KEV catalog replaces the one before it. The EPSS files of one day add up.
        let mut leading: Vec<i64> =
            current.filter(|file| file.dated_at == newest).map(|file| file.version).into_iter().collect();
        let mut leading_identity = current.map(|file| (file.raw_hash.clone(), file.dated_at));
        let (mut kept, mut redundant) = (Vec::<SignalFile>::new(), Vec::new());
        for file in incoming {
            let is_return =
                source == KEV && Some(file.row.version) == last && leading_identity != Some(identity(file));
            let outcome = match known.insert(identity(file)) {
                false if is_return => Outcome::Reverted,
                false => Outcome::Unchanged,
                true if file.row.dated_at < newest => Outcome::Older,
                true if leading_identity.is_none() => Outcome::New,
                true => Outcome::Changed,
            };
            step.report.add(file.input, outcome);
            if outcome == Outcome::Older && file.row.dated_at.is_none() {
                let advice = "put the date in its name, as YYYY-MM-DD";
                step.report
                    .notes
                    .push(format!("{} has no date, so a dated file stays current; {advice}", file.name));
            }
            if outcome.becomes_current() {
                leading.retain(|_| source == EPSS);
                leading.push(file.row.version);
                leading_identity = Some(identity(file));
            }
            if outcome == Outcome::Unchanged {
                redundant.push(file.row.version)
            } else {
                kept.push(file.row.clone())
            }
        }
        self.files.retain(|file| !redundant.contains(&file.row.version));
        step.drop_rows(entries, &redundant).await?;
        step.add_files(&[entries]);

        let versions = kept.iter().map(|file| file.version).chain(current.map(|file| file.version));
        step.transaction
            .retract(&SIGNAL_RETRACTION, versions.filter(|version| !leading.contains(version)).collect())?;
        let newest = kept.iter().rfind(|file| leading.contains(&file.version)).cloned();
        step.transaction.put(&SIGNAL_FILE, kept)?;
        Ok(newest.map(|newest| (leading, newest)))
    }
}

/// Replaces several files of one day by their union, so that readers find one score per CVE.
async fn unite(step: &mut Step<'_>, versions: Vec<i64>, newest: SignalFile) -> Result<()> {
    let parts = Rows::batch(versions.iter().map(|version| Retraction { version: *version }))?;
    let session = step.base.at(step.transaction.preview().await?).with_batch("epss_part", parts)?;
    let version = new_versions();
    let sql = format!("select *, {version} as version from epss_union order by cve_id");
    let scores = session.batches(&sql, &[]).await?;
    step.transaction.put_batches(&EPSS_SCORE, &scores)?;
    let entry_count = scores.iter().map(|batch| batch.num_rows() as i64).sum();
    let union = SignalFile { version, entry_count, digest: None, fetched_at: time::now(), ..newest };
    step.transaction.put(&SIGNAL_FILE, [union])?;
    Ok(step.transaction.retract(&SIGNAL_RETRACTION, versions)?)
}

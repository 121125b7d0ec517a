//! OSV, folder by folder: the zip, then every row of `modified_id.csv` against the stored stamp.
//! No date decides what is fetched, so a stamp that goes back is a change like any other.

use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use foldhash::{HashMap, HashSet};
use futures::{StreamExt, stream};
use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tracing::warn;

use super::attempt::{Attempt, Ending, Kind};
use super::records::{Fetches, Served};
use super::run::{Note, Run};
use super::stored::{Stamps, texts};
use crate::digest::{fingerprint, unordered};
use crate::time::Time;
use crate::upstream::Fetched;
use crate::upstream::osv::{EMPTY, List, Osv, OsvConfig};

/// A zip is taken only when more than one record in this many has changed.
const ZIP_SHARE: usize = 50;
const PARALLEL_ZIPS: usize = 4;

/// What a folder's list was when the lake last agreed with it.
#[derive(Deserialize, Serialize)]
struct Agreed {
    etag: Option<String>,
    /// A fingerprint of its ids, to notice cheaply that one has left.
    ids: i64,
}

#[derive(Deserialize, Serialize)]
struct Zipped {
    etag: Option<String>,
}

/// A folder whose list has changed.
struct Changed<'a> {
    folder: &'a str,
    list: List,
    etag: Option<String>,
}

/// How a list differs from the lake.
struct Difference<'a> {
    rows: Vec<(&'a str, Option<Time>)>,
    length: usize,
    ids: i64,
    /// The fingerprint of those of its ids that the lake has.
    stored_ids: i64,
}

impl<'a> Difference<'a> {
    fn of_each(changed: &'a [Changed], stamps: &HashMap<&str, Time>) -> Vec<Self> {
        changed.par_iter().map(|folder| Self::of(&folder.list, stamps)).collect()
    }

    fn of(list: &'a List, stamps: &HashMap<&str, Time>) -> Self {
        let mut difference = Self { rows: Vec::new(), length: 0, ids: 0, stored_ids: 0 };
        for (id, listed) in list.rows() {
            let (print, stored) = (fingerprint([id]), stamps.get(id).copied());
            difference.length += 1;
            difference.ids = unordered([difference.ids, print]);
            difference.stored_ids = unordered([difference.stored_ids, stored.map_or(0, |_| print)]);
            if stored.is_none() || stored != listed {
                difference.rows.push((id, listed));
            }
        }
        difference
    }
}

struct Syncer<'a> {
    run: &'a Run<'a>,
    osv: &'a Osv,
    config: &'a OsvConfig,
}

/// The chosen folders, and the one that withdrawn records move to.
pub fn parts(config: &OsvConfig) -> Vec<String> {
    config.folders().into_iter().chain([EMPTY.to_owned()]).unique().collect()
}

pub async fn sync(run: &Run<'_>, osv: &Osv, config: &OsvConfig) -> Result<()> {
    ensure!(!config.folders().is_empty(), "`ecosystems` in [osv] is empty; name some, or leave the key out");
    let syncer = Syncer { run, osv, config };
    let is_loaded = |folder: &&str| run.recall::<Zipped>(&zip_key(folder)).is_some();
    let (mut folders, new): (Vec<_>, Vec<_>) = run.parts.iter().map(String::as_str).partition(is_loaded);
    folders.extend(syncer.load_zips(new).await);
    let mut changed = syncer.changed_lists(folders).await;
    if changed.is_empty() {
        return Ok(());
    }

    let stamps = Stamps::read(run).await?;
    let by_id = stamps.by_id();
    let differences = Difference::of_each(&changed, &by_id);
    let has_many = |difference: &Difference| {
        difference.rows.len() > config.zip_threshold.max(difference.length / ZIP_SHARE) && !run.is_audit
    };
    let busy = changed.iter().zip(&differences).filter(|(_, difference)| has_many(difference));
    let busy: Vec<_> = busy.map(|(changed, _)| changed.folder).collect();
    if busy.is_empty() {
        return syncer.fetch_differences(&changed, differences, &by_id).await;
    }
    drop(by_id);
    drop(stamps);
    let loaded = syncer.load_zips(busy.clone()).await;
    changed.retain(|changed| loaded.contains(&changed.folder) || !busy.contains(&changed.folder));
    let stamps = Stamps::read(run).await?;
    let by_id = stamps.by_id();
    syncer.fetch_differences(&changed, Difference::of_each(&changed, &by_id), &by_id).await
}

fn zip_key(folder: &str) -> String {
    format!("{folder}/zip")
}

fn list_key(folder: &str) -> String {
    format!("{folder}/list")
}

impl<'a> Syncer<'a> {
    /// Stores the zips of these folders, and gives back those that did not fail.
    async fn load_zips(&self, folders: Vec<&'a str>) -> Vec<&'a str> {
        let run = self.run;
        if folders.is_empty() {
            return folders;
        }
        run.step("zips", folders.len());
        let load = |folder| async move {
            let attempt = run.attempt(folder, Kind::Load);
            let result = self.load_zip(&attempt, folder).await;
            run.progress.inc(1);
            run.conclude(&attempt, result.map(|notes| (Ending::Checked, notes)))
                .ok()
                .map(|()| (folder, attempt))
        };
        let loaded: Vec<_> = stream::iter(folders).map(load).buffer_unordered(PARALLEL_ZIPS).collect().await;
        run.step("storing", 0);
        run.flush().await;
        let imported =
            loaded.into_iter().flatten().filter(|(_, attempt)| attempt.import_error.get().is_none());
        imported.map(|(folder, _)| folder).collect()
    }

    async fn load_zip(&self, attempt: &Arc<Attempt>, folder: &str) -> Result<Vec<Note>> {
        let (run, key) = (self.run, zip_key(folder));
        let known = run.recall::<Zipped>(&key).and_then(|zipped| zipped.etag);
        let etag = match self.osv.zip(folder, known.as_deref()).await? {
            Fetched::Changed(zip, etag) => {
                if !zip.ids.is_empty() {
                    run.deliver(attempt, zip.payload, Vec::new()).await;
                }
                run.list(zip.ids);
                etag
            }
            Fetched::Unchanged => known,
            // A mirror need not carry the folders that nobody asked for by name.
            Fetched::Absent if folder == EMPTY => None,
            Fetched::Absent => {
                let known = self.osv.ecosystems().await.unwrap_or_default();
                if self.config.ecosystems.is_some()
                    || known.is_empty()
                    || known.iter().any(|name| name == folder)
                {
                    let known = (!known.is_empty()).then(|| format!("; it has {}", known.join(", ")));
                    return Err(anyhow!("OSV has no {folder}/all.zip{}", known.unwrap_or_default()));
                }
                None
            }
        };
        Ok(vec![run.note(&key, Zipped { etag })])
    }

    /// Reads each folder's list, and ends the attempts of those that have nothing to compare.
    async fn changed_lists(&self, folders: Vec<&'a str>) -> Vec<Changed<'a>> {
        let run = self.run;
        run.step("lists", folders.len());
        let read = |folder| async move {
            let attempt = run.attempt(folder, Kind::Changes);
            // A record that did not parse may have been mended under the same stamp.
            let agreed =
                run.recall::<Agreed>(&list_key(folder)).filter(|_| run.held_attempts(folder).is_empty());
            let known = agreed.and_then(|agreed| agreed.etag);
            let result = match self.osv.list(folder, known.as_deref()).await {
                Ok(Fetched::Changed(list, etag)) => return Some(Changed { folder, list, etag }),
                Ok(Fetched::Unchanged) => Ok(Vec::new()),
                // With no list, only the zip can tell, unless this run has just read it.
                Ok(Fetched::Absent) if run.recall::<Zipped>(&zip_key(folder)).is_none() => Ok(Vec::new()),
                Ok(Fetched::Absent) => self.load_zip(&attempt, folder).await,
                Err(error) => Err(error.into()),
            };
            run.conclude(&attempt, result.map(|notes| (Ending::through(run.now), notes))).ok();
            None
        };
        let lists = stream::iter(folders).map(read).buffered(self.config.parallelism.max(1));
        lists.inspect(|_| run.progress.inc(1)).filter_map(std::future::ready).collect().await
    }

    async fn fetch_differences(
        &self,
        changed: &[Changed<'_>],
        differences: Vec<Difference<'_>>,
        stamps: &HashMap<&str, Time>,
    ) -> Result<()> {
        let run = self.run;
        run.step("records", 0);
        for (folder, difference) in changed.iter().zip(differences) {
            let attempt = run.comparison(folder.folder);
            run.list(folder.list.rows().map(|(id, _)| id));
            let result = async {
                let before = run.recall::<Agreed>(&list_key(folder.folder));
                let may_have_lost =
                    run.is_audit || before.is_some_and(|before| before.ids != difference.stored_ids);
                let departed = if may_have_lost {
                    self.departed(folder.folder, changed).await?
                } else {
                    HashSet::default()
                };
                let places =
                    if departed.is_empty() { Vec::new() } else { self.osv.places(&departed).await? };
                let lost = departed.len() - places.iter().map(|place| &place.id).unique().count();
                if lost > 0 && !run.is_audit {
                    warn!(
                        "OSV no longer lists {lost} record(s) of {}; `sync osv --full` names them",
                        folder.folder
                    );
                }
                // The top-level list is written apart, and may not have heard of the move yet.
                let (unmoved, moved): (Vec<_>, Vec<_>) =
                    places.iter().partition(|place| place.folder == folder.folder);
                run.list(moved.iter().map(|place| &place.id));
                let moved =
                    moved.into_iter().filter(|place| place.modified_at != stamps.get(&*place.id).copied());
                let moved = moved.map(|place| (&*place.folder, &*place.id, place.modified_at));
                let wanted =
                    difference.rows.iter().map(|&(id, stamp)| (folder.folder, id, stamp)).chain(moved);
                let fetch = |(place, id, listed)| {
                    let (attempt, stored) = (&attempt, stamps.get(id).copied());
                    async move { (id, self.fetch(attempt, &folder.list, place, id, listed, stored).await) }
                };
                let fetches = Fetches::of(run, self.config.parallelism, wanted.map(fetch).collect()).await;
                let agreed = Agreed { etag: folder.etag.clone(), ids: difference.ids };
                let note = (fetches.is_settled() && unmoved.is_empty())
                    .then(|| run.note(&list_key(folder.folder), agreed));
                Ok((fetches.ending(Ending::through(run.now)), note.into_iter().collect()))
            };
            run.conclude(&attempt, result.await).ok();
        }
        Ok(())
    }

    /// The live records of a folder's ecosystem that none of the lists just read has.
    async fn departed(&self, folder: &str, changed: &[Changed<'_>]) -> Result<HashSet<String>> {
        let sql = "select source_id from sync_record_part where source = 'osv' and part = $1 and is_live";
        let filed = self.run.session().await?.batches(sql, &[folder.into()]).await?;
        let mut departed: HashSet<&str> = texts(&filed, 0).collect();
        for (id, _) in changed.iter().flat_map(|changed| changed.list.rows()) {
            departed.remove(id);
        }
        Ok(departed.into_iter().map(str::to_owned).collect())
    }

    async fn fetch(
        &self,
        attempt: &Arc<Attempt>,
        list: &List,
        folder: &str,
        id: &str,
        listed: Option<Time>,
        stored: Option<Time>,
    ) -> Result<Served> {
        let Some(record) = self.osv.record(folder, id).await? else { return Ok(Served::NotYet) };
        let mut payload = record.payload;
        let is_after_list = list.produced_at.is_some() && payload.produced_at > list.produced_at;
        let served = match record.modified_at {
            // One with no readable stamp is for the parser to judge.
            stamp if stamp == listed || stamp.is_none() || listed.is_none() => Served::AsAnnounced,
            _ if is_after_list => Served::Newer,
            _ => Served::NotYet,
        };
        // The stored copy may have been fetched late, out of an old zip, and would then outrank a
        // fresher one whose stamp went back. The list vouches that this one is current.
        if served == Served::AsAnnounced
            && listed < stored
            && self.is_freshest(id, payload.produced_at).await?
        {
            payload.produced_at = Some(payload.fetched_at);
        }
        self.run.deliver(attempt, payload, Vec::new()).await;
        Ok(served)
    }

    /// Whether a copy was made after every stored one, as far as anything says otherwise.
    async fn is_freshest(&self, id: &str, produced_at: Option<Time>) -> Result<bool> {
        #[derive(Deserialize)]
        struct Newest {
            produced_at: Option<Time>,
        }
        let sql = "select max(coalesce(produced_at, fetched_at)) as produced_at
                   from advisory_source_record where source = 'osv' and source_id = $1";
        let newest: Vec<Newest> = self.run.session().await?.rows(sql, &[id.into()]).await?;
        Ok(produced_at.is_none() || newest.iter().all(|newest| newest.produced_at < produced_at))
    }
}

//! OSV, folder by folder: the zip, then every row of `modified_id.csv` against the stored stamp.
//! No date decides what is fetched, so a stamp that goes back is a change like any other.

mod difference;

use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use foldhash::HashMap;
use futures::{StreamExt, stream};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use self::difference::{Changed, Difference, departures, of_ids};
use super::attempt::{Attempt, Ending, Kind};
use super::outbox::Note;
use super::records::{Fetches, Served};
use super::run::Run;
use super::stored::Stamps;
use crate::time::Time;
use crate::upstream::Fetched;
use crate::upstream::osv::{EMPTY, List, Osv, OsvConfig, Place};

/// A zip is taken only when more than one record in this many has changed.
const ZIP_SHARE: usize = 50;
const PARALLEL_ZIPS: usize = 4;

/// A folder's zip when it was last stored, or its list when the lake last agreed with it.
#[derive(Default, Deserialize, Serialize)]
struct Seen {
    etag: Option<String>,
    /// The fingerprint of its ids.
    ids: i64,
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
    let zip = |folder| run.recall::<Seen>(&zip_key(folder)).map(|zip| (folder, zip)).ok_or(folder);
    let (mut folders, new): (Vec<_>, Vec<_>) =
        run.parts.iter().map(String::as_str).map(zip).partition_result();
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
        syncer.fetch_differences(&changed, &differences, &by_id).await;
        return Ok(());
    }
    drop(by_id);
    drop(stamps);
    let loaded = syncer.load_zips(busy.clone()).await.into_iter().map(|(folder, _)| folder).collect_vec();
    changed.retain(|changed| loaded.contains(&changed.folder) || !busy.contains(&changed.folder));
    let stamps = Stamps::read(run).await?;
    let by_id = stamps.by_id();
    syncer.fetch_differences(&changed, &Difference::of_each(&changed, &by_id), &by_id).await;
    Ok(())
}

fn zip_key(folder: &str) -> String {
    format!("{folder}/zip")
}

fn list_key(folder: &str) -> String {
    format!("{folder}/list")
}

impl<'a> Syncer<'a> {
    /// Stores the zips of these folders, and gives those that did not fail.
    async fn load_zips(&self, folders: Vec<&'a str>) -> Vec<(&'a str, Seen)> {
        let run = self.run;
        if folders.is_empty() {
            return Vec::new();
        }
        run.step("zips", folders.len());
        let load = |folder| async move {
            let attempt = run.attempt(folder, Kind::Load);
            let zip = self.load_zip(&attempt, folder).await;
            run.progress().inc(1);
            match &zip {
                Ok(zip) => run.end(&attempt, Ending::Checked, vec![run.note(&zip_key(folder), zip)]),
                Err(error) => run.end(&attempt, error.into(), Vec::new()),
            }
            Some((attempt, (folder, zip.ok()?)))
        };
        let loaded: Vec<_> = stream::iter(folders).map(load).buffer_unordered(PARALLEL_ZIPS).collect().await;
        run.step("storing", 0);
        run.flush().await;
        let imported =
            loaded.into_iter().flatten().filter(|(attempt, _)| attempt.import_error.get().is_none());
        imported.map(|(_, folder)| folder).collect()
    }

    async fn load_zip(&self, attempt: &Arc<Attempt>, folder: &str) -> Result<Seen> {
        let run = self.run;
        let known: Seen = run.recall(&zip_key(folder)).unwrap_or_default();
        Ok(match self.osv.zip(folder, known.etag.as_deref()).await? {
            Fetched::Changed(zip, etag) => {
                if !zip.ids.is_empty() {
                    run.deliver(attempt, zip.payload, Vec::new()).await;
                }
                let ids = of_ids(zip.ids.iter().map(String::as_str));
                run.list(zip.ids);
                Seen { etag, ids }
            }
            Fetched::Unchanged => known,
            // A mirror need not carry the folders that nobody asked for by name.
            Fetched::Absent if folder == EMPTY => Seen::default(),
            Fetched::Absent => {
                let known = self.osv.ecosystems().await.unwrap_or_default();
                if self.config.ecosystems.is_some()
                    || known.is_empty()
                    || known.iter().any(|name| name == folder)
                {
                    let known = (!known.is_empty()).then(|| format!("; it has {}", known.join(", ")));
                    return Err(anyhow!("OSV has no {folder}/all.zip{}", known.unwrap_or_default()));
                }
                Seen::default()
            }
        })
    }

    /// Reads each folder's list, and ends the attempts of those that have nothing to compare.
    async fn changed_lists(&self, folders: Vec<(&'a str, Seen)>) -> Vec<Changed<'a>> {
        let run = self.run;
        run.step("lists", folders.len());
        let read = |(folder, zip): (&'a str, Seen)| async move {
            let attempt = run.attempt(folder, Kind::Changes);
            let agreed = run.recall(&list_key(folder)).unwrap_or(Seen { etag: None, ..zip });
            // A record that did not parse may have been mended under the same stamp.
            let (known, former_ids) =
                (agreed.etag.filter(|_| run.held_attempts(folder).is_empty()), agreed.ids);
            let result = match self.osv.list(folder, known.as_deref()).await {
                Ok(Fetched::Changed(list, etag)) => return Some(Changed { folder, list, etag, former_ids }),
                Ok(Fetched::Unchanged) => Ok(Vec::new()),
                // With no list, only the zip can tell, unless this run has just read it.
                Ok(Fetched::Absent) if run.recall::<Seen>(&zip_key(folder)).is_none() => Ok(Vec::new()),
                Ok(Fetched::Absent) => {
                    self.load_zip(&attempt, folder).await.map(|zip| vec![run.note(&zip_key(folder), zip)])
                }
                Err(error) => Err(error.into()),
            };
            run.conclude(&attempt, result.map(|notes| (Ending::through(run.now), notes))).ok();
            None
        };
        let lists = stream::iter(folders).map(read).buffered(self.config.parallelism.max(1));
        lists.inspect(|_| run.progress().inc(1)).filter_map(std::future::ready).collect().await
    }

    async fn fetch_differences(
        &self,
        changed: &[Changed<'_>],
        differences: &[Difference<'_>],
        stamps: &HashMap<&str, Time>,
    ) {
        let (run, folders) = (self.run, changed.iter().zip(differences));
        run.step("records", 0);
        let may_have_lost = |difference: &Difference| difference.may_have_lost || run.is_audit;
        let suspects = folders.clone().filter(|(_, difference)| may_have_lost(difference));
        let suspects = suspects.map(|(changed, _)| changed.folder).collect_vec();
        let departures = departures(run, self.osv, &suspects, changed).await;
        for (changed, difference) in folders {
            let attempt = run.comparison(changed.folder);
            let places = departures.as_ref().ok().and_then(|all| all.get(changed.folder));
            let places = places.map_or(&[][..], Vec::as_slice);
            let (ending, note) = self.fetch_folder(&attempt, changed, difference, places, stamps).await;
            match &departures {
                Err(error) if may_have_lost(difference) => run.end(&attempt, error.into(), Vec::new()),
                _ => run.end(&attempt, ending, note.into_iter().collect()),
            }
        }
    }

    /// `places` are those of the records that have left the folder's list.
    async fn fetch_folder(
        &self,
        attempt: &Arc<Attempt>,
        Changed { folder, list, etag, .. }: &Changed<'_>,
        difference: &Difference<'_>,
        places: &[Place],
        stamps: &HashMap<&str, Time>,
    ) -> (Ending, Option<Note>) {
        let run = self.run;
        run.list(list.rows().map(|(id, _)| id).chain(places.iter().map(|place| place.id.as_str())));
        let (unmoved, moved): (Vec<_>, Vec<_>) = places.iter().partition(|place| place.folder == *folder);
        let moved = moved.into_iter().filter(|place| place.modified_at != stamps.get(&*place.id).copied());
        let moved = moved.map(|place| (&*place.folder, &*place.id, place.modified_at));
        let wanted = difference.rows.iter().map(|&(id, stamp)| (*folder, id, stamp)).chain(moved);
        let fetch = |(place, id, listed)| async move {
            (id, self.fetch(attempt, list, place, id, listed, stamps.get(id).copied()).await)
        };
        let fetches = Fetches::of(run, self.config.parallelism, wanted.map(fetch).collect()).await;
        // Either the folder's list is cut short, or the top-level one has not heard of a move yet.
        if let Some(Place { id, .. }) = unmoved.first() {
            let doubt = format!("the list of {folder} lacks {id}, which the top-level list has there");
            return (fetches.ending(Ending::Lagging(doubt)), None);
        }
        let seen = Seen { etag: etag.clone(), ids: difference.ids };
        let note = fetches.is_settled().then(|| run.note(&list_key(folder), seen));
        (fetches.ending(Ending::through(run.now)), note)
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
        let sql = "select max(coalesce(produced_at, fetched_at)) as produced_at
                   from advisory_source_record where source = 'osv' and source_id = $1";
        let newest: Vec<Time> = self.run.session().await?.values(sql, &[id.into()]).await?;
        Ok(produced_at.is_none_or(|at| newest.iter().all(|newest| *newest < at)))
    }
}

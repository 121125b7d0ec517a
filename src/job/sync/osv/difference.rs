//! How the lists of OSV's folders differ from the lake: the records that changed, and those that left.

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use rayon::prelude::*;
use tracing::warn;

use crate::digest::{fingerprint, unordered};
use crate::job::sync::run::Run;
use crate::job::sync::stored::texts;
use crate::time::Time;
use crate::upstream::osv::{List, Osv, Place};

/// A folder whose list has changed.
pub struct Changed<'a> {
    pub folder: &'a str,
    pub list: List,
    pub etag: Option<String>,
    /// The fingerprint of the ids that the folder had before.
    pub former_ids: i64,
}

/// A fingerprint of ids in any order, to notice cheaply that one has left.
pub fn of_ids<'a>(ids: impl IntoIterator<Item = &'a str>) -> i64 {
    unordered(ids.into_iter().map(|id| fingerprint([id])))
}

/// How a list differs from the lake.
pub struct Difference<'a> {
    /// Each id whose stamp the lake lacks, with that stamp.
    pub rows: Vec<(&'a str, Option<Time>)>,
    pub length: usize,
    pub ids: i64,
    pub may_have_lost: bool,
}

impl<'a> Difference<'a> {
    pub fn of_each(changed: &'a [Changed], stamps: &HashMap<&str, Time>) -> Vec<Self> {
        changed.par_iter().map(|folder| Self::of(folder, stamps)).collect()
    }

    fn of(folder: &'a Changed, stamps: &HashMap<&str, Time>) -> Self {
        let (mut rows, mut length, mut ids, mut stored_ids) = (Vec::new(), 0, 0, 0);
        for (id, listed) in folder.list.rows() {
            let (print, stored) = (of_ids([id]), stamps.get(id).copied());
            length += 1;
            ids = unordered([ids, print]);
            stored_ids = unordered([stored_ids, stored.map_or(0, |_| print)]);
            if stored.is_none() || stored != listed {
                rows.push((id, listed));
            }
        }
        Self { rows, length, ids, may_have_lost: stored_ids != folder.former_ids }
    }
}

/// For each of `folders`, where the top-level list has those of its live records that none of the
/// lists just read has. That list is large, so it is read once for all.
pub async fn departures(
    run: &Run<'_>,
    osv: &Osv,
    folders: &[&str],
    changed: &[Changed<'_>],
) -> Result<HashMap<String, Vec<Place>>> {
    let mut by_folder = HashMap::<_, Vec<_>>::default();
    if folders.is_empty() {
        return Ok(by_folder);
    }
    let sql = format!(
        "select source_id, part from sync_record_part where source = 'osv' and is_live and part in ({})",
        (1..=folders.len()).map(|number| format!("${number}")).join(", ")
    );
    let parameters = folders.iter().map(|folder| (*folder).into()).collect_vec();
    let filed = run.session().await?.batches(&sql, &parameters).await?;
    let mut departed: HashSet<&str> = texts(&filed, 0).collect();
    for (id, _) in changed.iter().flat_map(|changed| changed.list.rows()) {
        departed.remove(id);
    }
    if departed.is_empty() {
        return Ok(by_folder);
    }
    let places = osv.places(&departed.iter().map(|id| (*id).to_owned()).collect()).await?;
    let by_id = places.iter().into_group_map_by(|place| place.id.as_str());
    let lost = departed.len() - by_id.len();
    if lost > 0 && !run.is_audit {
        warn!("OSV no longer lists {lost} record(s); `sync osv --full` names them");
    }
    let found = texts(&filed, 0).zip(texts(&filed, 1)).filter(|(id, _)| by_id.contains_key(id));
    for (id, folder) in found.unique() {
        by_folder.entry(folder.to_owned()).or_default().extend(by_id[id].iter().copied().cloned());
    }
    Ok(by_folder)
}

//! Chooses the current KEV catalog and EPSS scores again, and parses that catalog again.

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::advisory::kev;
use crate::advisory::tables::{KEV_ENTRY, SIGNAL_FILE, SIGNAL_RETRACTION};
use crate::job::audit::{Audit, Prints};
use crate::lake::row::Rows;
use crate::lake::{Transaction, new_versions};
use crate::query::Session;

#[derive(Deserialize)]
struct Current {
    source: String,
    version: i64,
    raw_text: Option<String>,
}

pub async fn rebuild(transaction: &mut Transaction, before: &Session) -> Result<()> {
    // The union of a day's EPSS files has no digest, and comes after them.
    let sql = "select source, version, raw_text from stored.signal_file
               order by source, dated_at desc nulls last, lake_commit desc, digest is null desc, version desc";
    let files: Vec<Current> = before.rows(sql, &[]).await?;
    let mut ended = Vec::new();
    for (newest, older) in files.chunk_by(|a, b| a.source == b.source).filter_map(<[Current]>::split_first) {
        ended.extend(older.iter().map(|file| file.version));
        let Some(text) = &newest.raw_text else { continue };
        let (mut catalog, version) =
            (kev::parse(text.as_bytes()).context("the stored KEV catalog")?, new_versions());
        catalog.entries.iter_mut().for_each(|entry| entry.version = version);
        let (entries, mut prints) = (Rows::batch(catalog.entries)?, Prints::default());
        prints.add(&KEV_ENTRY, &entries)?;
        if entries.num_rows() > 0 && !Audit::of(before, &[&KEV_ENTRY]).await?.confirm(prints.of(version)) {
            let sql = format!(
                "select * replace ({version} as version, {} as entry_count) from stored.signal_file where version = $1",
                entries.num_rows()
            );
            transaction.put_batches(&SIGNAL_FILE, &before.batches(&sql, &[newest.version.into()]).await?)?;
            transaction.put_batches(&KEV_ENTRY, &[entries])?;
            ended.push(newest.version);
        }
    }
    Ok(transaction.retract(&SIGNAL_RETRACTION, ended)?)
}

//! The owners sheet of an import. It replaces the lake's; of several, the last one given counts.

use anyhow::{Context, Result};
use serde::Deserialize;

use super::Step;
use super::pipeline::Item;
use crate::advisory::revision::Outcome;
use crate::lake::new_versions;
use crate::owner::sheet;
use crate::owner::tables::{OWNER_FILE, OWNER_RETRACTION, OWNER_ROW, OwnerFile, OwnerRow};

#[derive(Debug, Default)]
pub(super) struct Owners(Vec<Incoming>);

#[derive(Debug)]
struct Incoming {
    input: usize,
    position: i64,
    file: OwnerFile,
    rows: Vec<OwnerRow>,
}

#[derive(Deserialize)]
struct Stored {
    version: i64,
    raw_text: String,
}

impl Owners {
    pub fn append(&mut self, mut other: Self) {
        self.0.append(&mut other.0);
        self.0.sort_by_key(|sheet| sheet.position);
    }

    pub fn add(&mut self, item: &Item) -> Result<()> {
        let (text, version) = (item.chunk.text(item.document), new_versions());
        let mut rows = sheet::parse(text).with_context(|| item.chunk.name.clone())?;
        rows.iter_mut().for_each(|row| row.version = version);
        let file = OwnerFile {
            version,
            file_name: item.chunk.name.clone(),
            imported_at: item.input.fetched_at,
            raw_text: String::from_utf8_lossy(text).into(),
        };
        self.0.push(Incoming { input: item.chunk.input, position: item.position, file, rows });
        Ok(())
    }

    pub async fn apply(&self, step: &mut Step<'_>) -> Result<()> {
        let Some((last, earlier)) = self.0.split_last() else { return Ok(()) };
        for sheet in earlier {
            step.report.add(sheet.input, Outcome::Older);
            step.report.notes.push(format!(
                "{} is left out: a lake has one owners sheet, and {} comes later",
                sheet.file.file_name, last.file.file_name
            ));
        }
        let stored: Vec<Stored> =
            step.base.rows("select version, raw_text from stored.owner_file", &[]).await?;
        if stored.iter().any(|sheet| sheet.raw_text == last.file.raw_text) {
            step.report.add(last.input, Outcome::Unchanged);
            return Ok(());
        }
        step.report.add(last.input, if stored.is_empty() { Outcome::New } else { Outcome::Changed });
        step.transaction.retract(&OWNER_RETRACTION, stored.iter().map(|sheet| sheet.version).collect())?;
        step.transaction.put(&OWNER_FILE, [last.file.clone()])?;
        Ok(step.transaction.put(&OWNER_ROW, last.rows.iter().cloned())?)
    }
}

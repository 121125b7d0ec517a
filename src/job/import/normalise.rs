//! Writes the rows of advisory records: their evidence, and what was parsed from them.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::advisory::Parsed;
use crate::advisory::tables::{AFFECTED, RECORD, REVISION, Revision};
use crate::lake::{Stage, TableWriter};
use crate::time::Time;

/// Fills in what a parser cannot know.
pub(crate) fn number(
    Parsed { record, affected }: &mut Parsed,
    version: i64,
    revision: i64,
    fetched_at: Time,
) {
    (record.version, record.revision, record.fetched_at) = (version, revision, fetched_at);
    affected.iter_mut().for_each(|entry| entry.version = version);
}

pub(crate) struct RecordWriter {
    stage: Stage,
    evidence: BTreeMap<String, TableWriter>,
    records: TableWriter,
    affected: TableWriter,
}

impl RecordWriter {
    pub fn new(stage: &Stage) -> Self {
        let (records, affected) = (stage.writer(&RECORD), stage.writer(&AFFECTED));
        Self { stage: stage.clone(), evidence: BTreeMap::new(), records, affected }
    }

    pub fn evidence(&mut self, revision: &Revision) -> Result<()> {
        if let Some(writer) = self.evidence.get_mut(revision.source) {
            return Ok(writer.push(revision)?);
        }
        self.evidence
            .insert(revision.source.into(), self.stage.writer(&REVISION).for_source(revision.source));
        self.evidence(revision)
    }

    /// Writes `version` of the rows of the evidence row whose version is `revision`.
    pub fn parsed(
        &mut self,
        parsed: &mut Parsed,
        version: i64,
        revision: i64,
        fetched_at: Time,
    ) -> Result<()> {
        number(parsed, version, revision, fetched_at);
        self.records.push(&parsed.record)?;
        for entry in &parsed.affected {
            self.affected.push(entry)?;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        Ok(self
            .evidence
            .into_values()
            .chain([self.records, self.affected])
            .try_for_each(TableWriter::finish)?)
    }
}

//! One worker's share of the advisory records: parses each, and stages those that are new.

use anyhow::Result;

use super::{Mark, Revisions, Seen};
use crate::advisory::Source;
use crate::advisory::tables::Revision;
use crate::digest::fingerprint;
use crate::job::import::SetAside;
use crate::job::import::normalise::RecordWriter;
use crate::job::import::pipeline::Item;
use crate::json;
use crate::lake::Stage;
use crate::time::Time;

pub(in crate::job::import) struct Reader {
    writer: RecordWriter,
    found: Revisions,
}

impl Reader {
    pub fn new(stage: &Stage, first_version: i64) -> Self {
        Self { writer: RecordWriter::new(stage), found: Revisions::new(first_version, 0) }
    }

    pub fn add(&mut self, item: &Item, source: Option<Source>) -> Result<()> {
        let bytes = item.chunk.text(item.document);
        let mark = Mark { position: item.position, digest: item.digest, is_staged: item.is_new };
        let checked = json::checked(bytes);
        let text = checked.as_ref().ok().copied();
        let parsed = checked.and_then(|text| Source::parse_known(source, text));
        match parsed {
            Ok((source, mut parsed)) => {
                let (id, modified_at) =
                    (Box::<str>::from(&*parsed.record.source_id), parsed.record.modified_at);
                if item.is_new {
                    self.evidence(item, Some(source), Some(&id), Some(modified_at), text)?;
                    let version = self.found.first_version + item.position;
                    self.writer.parsed(&mut parsed, version, version, item.input.fetched_at)?;
                }
                let (print, input) = (fingerprint([source.name(), &id]), item.chunk.input as u32);
                self.found.seen.push(Seen { print, source, id, modified_at, input, mark });
            }
            Err(error) => {
                let (source_id, modified_at) = source.map(|source| source.salvage(bytes)).unwrap_or_default();
                if item.is_new {
                    self.evidence(item, source, source_id.as_deref(), modified_at, text)?;
                }
                let (input, place, error) =
                    (item.chunk.input, item.chunk.place(item.document), json::brief(&error));
                self.found.failed.push((
                    mark,
                    SetAside { input, place, source, source_id, modified_at, digest: item.digest, error },
                ));
            }
        }
        Ok(())
    }

    fn evidence(
        &mut self,
        item: &Item,
        source: Option<Source>,
        source_id: Option<&str>,
        modified_at: Option<Time>,
        text: Option<&str>,
    ) -> Result<()> {
        self.writer.evidence(&Revision {
            version: self.found.first_version + item.position,
            position: item.position,
            source: Source::name_or_unknown(source),
            source_id,
            modified_at,
            fetched_at: item.input.fetched_at,
            produced_at: item.input.produced_at,
            digest: item.digest,
            raw_json: text,
            raw_bytes: text.is_none().then(|| item.chunk.text(item.document)),
        })
    }

    pub fn finish(self) -> Result<Revisions> {
        self.writer.finish()?;
        Ok(self.found)
    }
}

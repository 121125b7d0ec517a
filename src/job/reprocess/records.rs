//! Parses every stored revision again, and replays the choice of each record's current one.
//!
//! The first pass keeps only a hash of what each revision parses to. Only those that turn out to
//! be current, and to differ from the stored rows, are parsed a second time and written.

use std::sync::Arc;

use anyhow::Result;
use arrow::array::{Array, RecordBatch};
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use tokio::runtime::Handle;

use super::{Options, Parser, Report};
use crate::advisory::revision::Sighting;
use crate::advisory::tables::{AFFECTED, RECORD, RECORD_RETRACTION, REVISION, SET_ASIDE, SetAside};
use crate::advisory::{Parsed, Source};
use crate::digest::{Digest, fingerprint};
use crate::job::audit::{Audit, Prints};
use crate::job::import::normalise::{RecordWriter, number};
use crate::lake::row::Rows;
use crate::lake::{DataFile, LAKE_COMMIT, Lake, Stage, Transaction, VERSION, new_versions};
use crate::query::Session;
use crate::time::Time;
use crate::{column, input, json};

/// A source and id. Two fingerprints, so that millions of records have no two alike.
type Key = (i64, i64);
/// A commit, and a position in it.
type Order = (i64, i64);

/// One row of the evidence.
struct Revision<'a> {
    version: i64,
    order: Order,
    source: Option<Source>,
    fetched_at: Time,
    produced_at: Option<Time>,
    digest: &'a [u8],
    bytes: &'a [u8],
}

/// A revision that parses.
struct Good {
    key: Key,
    order: Order,
    version: i64,
    file: usize,
    source: Source,
    sighting: Sighting,
    print: u64,
}

struct Bad {
    order: Order,
    source: Option<Source>,
    source_id: Option<String>,
    modified_at: Option<Time>,
    digest: Digest,
    error: String,
}

#[derive(Clone)]
struct Evidence {
    lake: Lake,
    runtime: Handle,
    parser: Parser,
    /// `None` for all.
    only: Option<Source>,
}

fn key(source: Source, id: &str) -> Key {
    (fingerprint([source.name(), id]), fingerprint([id, source.name()]))
}

fn revisions(batch: &RecordBatch) -> Result<impl Iterator<Item = Revision<'_>>> {
    let (commits, positions) = (column::ints(batch, LAKE_COMMIT)?, column::ints(batch, "position")?);
    let (fetched, produced) = (column::times(batch, "fetched_at")?, column::times(batch, "produced_at")?);
    let (texts, raw) = (column::strings(batch, "raw_json")?, column::bytes(batch, "raw_bytes")?);
    let (versions, digests) = (column::ints(batch, VERSION)?, column::bytes(batch, "digest")?);
    let sources = column::strings(batch, "source")?;
    Ok((0..batch.num_rows()).map(move |row| {
        let bytes = if texts.is_valid(row) { texts.value(row).as_bytes() } else { raw.value(row) };
        Revision {
            version: versions.value(row),
            order: (commits.value(row), positions.value(row)),
            source: Source::named(sources.value(row)).or_else(|| input::source_of(bytes)),
            fetched_at: fetched.get(row).unwrap_or_default(),
            produced_at: produced.get(row),
            digest: digests.value(row),
            bytes,
        }
    }))
}

impl Evidence {
    fn parse<'a>(&self, revision: &Revision<'a>) -> Result<(Source, Parsed<'a>)> {
        let (source, mut parsed) = (self.parser.parse)(revision.source, json::checked(revision.bytes)?)?;
        parsed.record.parser_version = self.parser.version;
        Ok((source, parsed))
    }

    fn batches(&self, file: &DataFile) -> Result<impl Iterator<Item = crate::lake::Result<RecordBatch>>> {
        Ok(self.runtime.block_on(self.lake.rows(&REVISION, file, &[]))?)
    }

    fn survey(&self, index: usize, file: &DataFile) -> Result<(Vec<Good>, Vec<Bad>)> {
        let (mut good, mut bad) = (Vec::<Good>::new(), Vec::new());
        let (mut records, mut affected) = (Rows::new(&(RECORD.columns)()), Rows::new(&(AFFECTED.columns)()));
        for batch in self.batches(file)? {
            let (batch, first) = (batch?, good.len());
            for revision in
                revisions(&batch)?.filter(|one| self.only.is_none_or(|only| one.source == Some(only)))
            {
                let Revision { version, order, fetched_at, produced_at, .. } = revision;
                match self.parse(&revision) {
                    Ok((source, mut parsed)) => {
                        number(&mut parsed, version, version, fetched_at);
                        records.push(&parsed.record);
                        parsed.affected.iter().for_each(|entry| affected.push(entry));
                        let (key, modified_at) =
                            (key(source, &parsed.record.source_id), parsed.record.modified_at);
                        let sighting =
                            Sighting { body: 0, modified_at, fetched_at, produced_at, is_new: false };
                        good.push(Good { key, order, version, file: index, source, sighting, print: 0 });
                    }
                    Err(error) => {
                        let (source, digest) = (revision.source, revision.digest.try_into()?);
                        let (source_id, modified_at) =
                            source.map(|source| source.salvage(revision.bytes)).unwrap_or_default();
                        bad.push(Bad {
                            order,
                            source,
                            source_id,
                            modified_at,
                            digest,
                            error: json::brief(&error),
                        });
                    }
                }
            }
            let mut prints = Prints::default();
            prints.add(&RECORD, &records.finish()?)?;
            prints.add(&AFFECTED, &affected.finish()?)?;
            good[first..].iter_mut().for_each(|one| one.print = prints.of(one.version));
        }
        Ok((good, bad))
    }

    /// Writes the rows of the revisions in `wanted`, under the versions that it gives them.
    fn write(&self, files: &[&DataFile], wanted: &HashMap<i64, i64>, stage: &Stage) -> Result<()> {
        let write = |mut writer: RecordWriter, file: &&DataFile| {
            for batch in self.batches(file)? {
                for revision in revisions(&batch?)? {
                    if let Some(version) = wanted.get(&revision.version) {
                        writer.parsed(
                            &mut self.parse(&revision)?.1,
                            *version,
                            revision.version,
                            revision.fetched_at,
                        )?;
                    }
                }
            }
            anyhow::Ok(writer)
        };
        files
            .iter()
            .par_bridge()
            .try_fold(|| RecordWriter::new(stage), write)
            .try_for_each(|writer| writer?.finish())
    }
}

/// The current revision of a record after each commit that replaced it. `copies` are in log order.
fn winners(copies: &[Good]) -> Vec<&Good> {
    let mut winners: Vec<&Good> = Vec::new();
    for copy in copies {
        if winners.last().is_none_or(|current| copy.sighting.supersedes(&current.sighting, copy.source)) {
            winners.pop_if(|current| current.order.0 == copy.order.0);
            winners.push(copy);
        }
    }
    winners
}

/// The rows of `parse_error` that the lake lacks.
fn unlisted<'a>(bad: &'a [Bad], good: &[Good], listed: &Audit, parser: Parser) -> Result<Vec<SetAside<'a>>> {
    let mut rows = Vec::new();
    for (one, version) in bad.iter().zip(new_versions()..) {
        let key = one.source.zip(one.source_id.as_deref()).map(|(source, id)| key(source, id));
        let copies = &good[good.partition_point(|copy| Some(copy.key) < key)
            ..good.partition_point(|copy| Some(copy.key) <= key)];
        let replaces =
            |winner: &&Good| winner.order > one.order && Some(winner.sighting.modified_at) >= one.modified_at;
        let replaced_in = winners(copies).into_iter().rfind(replaces).map(|winner| winner.order.0);
        if replaced_in > Some(one.order.0) {
            continue;
        }
        let row = || SetAside {
            version,
            parser_version: parser.version,
            source: Source::name_or_unknown(one.source),
            source_id: one.source_id.as_deref(),
            modified_at: one.modified_at,
            digest: one.digest,
            error: &one.error,
        };
        let mut prints = Prints::default();
        prints.add(&SET_ASIDE, &Rows::batch([row()])?)?;
        // A body that returns is stored at the end of its commit, wherever it stood in the input.
        // So within one commit the evidence cannot overrule what the import decided.
        if !listed.confirm(prints.of(version)) && replaced_in.is_none() {
            rows.push(row());
        }
    }
    Ok(rows)
}

/// Brings the records and `parse_error` in line with the evidence.
pub async fn rebuild(
    transaction: &mut Transaction,
    before: &Session,
    options: &Options,
    report: &mut Report,
) -> Result<()> {
    let (lake, stage, parser) = (transaction.lake().clone(), transaction.stage().clone(), options.parser);
    let evidence = Evidence { lake, runtime: Handle::current(), parser, only: options.advisory_source() };
    let is_foreign = |file: &DataFile| {
        let mut others =
            Source::ALL.into_iter().filter(|other| evidence.only.is_some_and(|only| only != *other));
        others.any(|other| file.path.contains(&format!("/source={other}/")))
    };
    let files: Vec<Arc<DataFile>> =
        before.snapshot().files(&REVISION).filter(|file| !is_foreign(file)).cloned().collect();
    let stored = Audit::of(before, &[&RECORD, &AFFECTED]).await?;
    let listed = Audit::of(before, &[&SET_ASIDE]).await?;
    let only = evidence.only;

    let replay = move || {
        let surveys = files.iter().enumerate().par_bridge().map(|(index, file)| evidence.survey(index, file));
        let (good, bad): (Vec<_>, Vec<_>) = surveys.collect::<Result<Vec<_>>>()?.into_iter().unzip();
        let mut bad: Vec<Bad> = bad.into_iter().flatten().collect();
        let all = Vec::with_capacity(good.iter().map(Vec::len).sum());
        let mut good = good.into_iter().fold(all, |mut all: Vec<Good>, some| {
            all.extend(some);
            all
        });
        good.par_sort_unstable_by_key(|one| (one.key, one.order));
        bad.sort_unstable_by_key(|one| one.order);

        let current = good.chunk_by(|a, b| a.key == b.key).filter_map(|copies| winners(copies).pop());
        let mut differing: Vec<&Good> = current.filter(|winner| !stored.confirm(winner.print)).collect();
        differing.sort_unstable_by_key(|one| (one.file, one.order));
        let wanted: HashMap<i64, i64> =
            differing.iter().map(|one| one.version).zip(new_versions()..).collect();
        let holders: Vec<&DataFile> =
            differing.chunk_by(|a, b| a.file == b.file).map(|run| &*files[run[0].file]).collect();
        evidence.write(&holders, &wanted, &stage)?;
        stage.put(&SET_ASIDE, unlisted(&bad, &good, &listed, parser)?)?;
        let ended: HashSet<i64> = stored.unconfirmed().into_iter().chain(listed.unconfirmed()).collect();
        anyhow::Ok((ended, good.len() + bad.len()))
    };
    let (mut ended, count) = tokio::task::spawn_blocking(replay).await??;
    report.documents += count as u64;
    if let Some(only) = only {
        let mut own = HashSet::default();
        for table in [&RECORD, &SET_ASIDE] {
            let source = Some(("source", crate::query::KeySet::of_bytes([only.name()])));
            for batch in before.read(table, &[VERSION], source).await? {
                own.extend(column::ints(&batch, VERSION)?.values().iter().copied());
            }
        }
        ended.retain(|version| own.contains(version));
    }
    Ok(transaction.retract(&RECORD_RETRACTION, ended.into_iter().collect())?)
}

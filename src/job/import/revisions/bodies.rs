//! The two cases in which an import needs stored bodies again: to compare them as JSON, and to
//! store one that returns. Both are rare, so bodies are read back and never held.

use anyhow::{Result, ensure};
use arrow::array::RecordBatch;
use foldhash::{HashMap, HashMapExt};
use futures::TryStreamExt;
use serde_json::Value;

use super::Seen;
use crate::advisory::Source;
use crate::advisory::tables::{REVISION, Revision};
use crate::column;
use crate::digest::{sha256, short};
use crate::job::import::Step;
use crate::job::import::normalise::RecordWriter;
use crate::query::KeySet;

/// Visits the digest, source and text of these bodies, whether the lake or the staged files hold them.
async fn each_body(
    step: &Step<'_>,
    digests: Vec<&[u8]>,
    mut visit: impl FnMut(u128, &str, &str) -> Result<()>,
) -> Result<()> {
    if digests.is_empty() {
        return Ok(());
    }
    let session = step.base.at(step.base.snapshot().with_files(step.files.clone(), &[]));
    let rows = session
        .table(&REVISION)?
        .filter(KeySet::of_bytes(digests).holds(datafusion::prelude::col("digest")))?;
    let mut batches = rows.select_columns(&["digest", "source", "raw_json"])?.execute_stream().await?;
    while let Some(batch) = batches.try_next().await? {
        let batch: RecordBatch = batch;
        let (sources, texts) = (column::texts(&batch, "source")?, column::texts(&batch, "raw_json")?);
        for (row, digest) in column::bytes(&batch, "digest")?.iter().flatten().enumerate() {
            visit(short(digest), sources.value(row), texts.value(row))?;
        }
    }
    Ok(())
}

/// For each body, a hash that ignores formatting, key order and GitHub's `epss`.
pub(super) async fn json_prints(step: &Step<'_>, digests: Vec<&[u8]>) -> Result<HashMap<u128, u128>> {
    let mut prints = HashMap::new();
    each_body(step, digests, |digest, source, text| {
        // A body that is too deep for a `Value` is simply compared by its bytes.
        if let Ok(Value::Object(mut members)) = serde_json::from_str(text) {
            members.retain(|key, _| key != "epss" || source != Source::Ghsa.name());
            members.values_mut().for_each(whole_numbers);
            prints.insert(digest, short(&sha256(&serde_json::to_vec(&members)?)));
        }
        Ok(())
    })
    .await?;
    Ok(prints)
}

/// Makes `5.0` and `5` the same.
fn whole_numbers(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(whole_numbers),
        Value::Object(members) => members.values_mut().for_each(whole_numbers),
        Value::Number(number) if number.is_f64() => {
            if let Some(whole) = number.as_f64().filter(|number| number.fract() == 0.0 && number.abs() < 1e15)
            {
                *value = (whole as i64).into();
            }
        }
        _ => {}
    }
}

/// Stores each returning body again, at the position given with it.
pub(super) async fn store_again(
    step: &Step<'_>,
    returns: Vec<(&Seen, i64)>,
    first_version: i64,
) -> Result<()> {
    let digests = returns.iter().map(|(seen, _)| &seen.mark.digest[..]).collect();
    let mut waiting: HashMap<u128, _> = returns.iter().map(|one| (short(&one.0.mark.digest), *one)).collect();
    let mut writer = RecordWriter::new(step.transaction.stage());
    each_body(step, digests, |digest, _, text| {
        let Some((seen, position)) = waiting.remove(&digest) else { return Ok(()) };
        let input = &step.inputs[seen.input as usize];
        let version = first_version + position;
        writer.evidence(&Revision {
            version,
            position,
            source: seen.source.name(),
            source_id: Some(&seen.id),
            modified_at: Some(seen.modified_at),
            fetched_at: input.fetched_at,
            produced_at: input.produced_at,
            digest: seen.mark.digest,
            raw_json: Some(text),
            raw_bytes: None,
        })?;
        writer.parsed(&mut seen.source.parse(text)?, version, version, input.fetched_at)
    })
    .await?;
    ensure!(waiting.is_empty(), "the lake lists a revision whose body it lacks; run `vulnlake verify`");
    writer.finish()
}

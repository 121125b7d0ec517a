//! Stores the rows of `exposure_item`, so that queries read them until something under it changes.
//! Only the rows that differ from the stored ones are written.

use std::sync::Arc;

use anyhow::Result;
use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use futures::TryStreamExt;

use super::audit::{self, Audit, Prints};
use crate::alert::tables::FOLDED_STATE;
use crate::inventory::tables::FINDING;
use crate::lake::{Lake, Snapshot, VERSION, new_versions};
use crate::query::kept::{self, ITEM, ITEM_RETRACTION, PROPERTY, Terms, VIEW};
use crate::query::{Part, Session};

/// The step holds its input, so it is run in parts of about this many alerts and findings.
const PART_ROWS: u64 = 500_000;

const NEXT_EXPIRY: &str =
    "select min(suppressed_until) as at from stored.finding_state where suppressed_until > now()";

fn size(snapshot: &Snapshot) -> u64 {
    snapshot.row_count(&FOLDED_STATE) + snapshot.row_count(&FINDING)
}

/// Commits nothing if the stored rows are current, or if another `compact` stores them first.
pub async fn keep_exposure(lake: &Lake) -> Result<()> {
    let mut transaction = lake.begin("keep exposure").await?;
    transaction.property(PROPERTY);
    [&ITEM, &ITEM_RETRACTION].into_iter().for_each(|table| transaction.depend_on(table));
    // If a table under the step changes meanwhile, the terms say so, and the rows are not used.
    let base = transaction.base().untracked();
    if size(&base) == 0 || kept::is_current(&base) {
        return Ok(());
    }
    let session = Session::new(lake, base.clone())?;
    // This comes first: a suppression that runs out while the step runs then ends the terms.
    let terms = Terms::new(&base, session.values(NEXT_EXPIRY, &[]).await?.pop());

    let (stored, mut writer) = (Audit::of(&session, &[&ITEM]).await?, transaction.stage().writer(&ITEM));
    each_differing(&session, &stored, |batch| Ok(writer.write(batch)?)).await?;
    writer.finish()?;
    transaction.retract(&ITEM_RETRACTION, stored.unconfirmed().into_iter().collect())?;
    transaction.set_property(PROPERTY, &serde_json::to_string(&terms)?);
    let _ = transaction.commit().await?;
    Ok(())
}

/// Whether the stored rows, if queries would read them, are what the step gives.
pub async fn is_kept_rightly(session: &Session) -> Result<bool> {
    if !kept::is_current(session.snapshot()) {
        return Ok(true);
    }
    let (stored, mut differing) = (Audit::of(session, &[&ITEM]).await?, 0);
    let count = |batch: &RecordBatch| {
        differing += batch.num_rows();
        Ok(())
    };
    each_differing(session, &stored, count).await?;
    Ok(differing == 0 && stored.unconfirmed().is_empty() || !kept::is_current(session.snapshot()))
}

/// Runs the step, and visits the rows that are not stored already, under new versions.
async fn each_differing(
    session: &Session,
    stored: &Audit,
    mut visit: impl FnMut(&RecordBatch) -> Result<()>,
) -> Result<()> {
    let session =
        session.at(session.snapshot().with_property(PROPERTY, "")).with_stored("asset_team").await?;
    let mut versions = new_versions()..;
    // Open rows stand apart from closed ones, so that a query of either skips the pages of the other.
    for half in ["is_open", "not is_open"] {
        for part in Part::all(size(session.snapshot()).div_ceil(PART_ROWS)) {
            let session = session.narrowed("alert_episode", part, &["repository_id"]).await?;
            let session = session.narrowed("asset_team", part, &["repository_id"]).await?;
            let mut batches =
                session.sql(&format!("select * from {VIEW} where {half}")).await?.execute_stream().await?;
            while let Some(batch) = batches.try_next().await? {
                let own: ArrayRef =
                    Arc::new(versions.by_ref().take(batch.num_rows()).collect::<Int64Array>());
                let names = batch.schema_ref().fields().iter().map(|field| field.name().as_str());
                let batch =
                    RecordBatch::try_from_iter(names.zip(batch.columns().to_vec()).chain([(VERSION, own)]))?;
                let mut prints = Prints::default();
                prints.add(&ITEM, &batch)?;
                audit::only(&[batch], VERSION, &prints.differing(stored))?.iter().try_for_each(&mut visit)?;
            }
        }
    }
    Ok(())
}

//! What a full read of a source shows about the lake. Findings are reported; no record is ended by them.

use anyhow::Result;
use itertools::Itertools;

use super::run::Run;
use super::stored::{texts, time_value};
use crate::text::grouped;
use crate::upstream::tables::Finding;

/// Records what the finished audit `run` found, and says it in words. Nothing counts as missed
/// unless the source `was_synced` before.
pub async fn conclude(run: &Run<'_>, was_synced: bool) -> Result<String> {
    run.flush().await;
    let session = run.session().await?;
    let finding = |id: &str, finding: &str| Finding {
        audited_at: run.now,
        source: run.source.into(),
        source_id: id.into(),
        finding: finding.into(),
    };
    let mut findings = Vec::new();
    if was_synced {
        // A record that changed after the audit began is news, not a miss.
        let sql = "select source_id from stored.record where source = $1 and fetched_at >= $2 and modified_at <= $2";
        let repaired = session.batches(sql, &[run.source.into(), time_value(run.now)]).await?;
        findings.extend(texts(&repaired, 0).map(|id| finding(id, "missed")));
    }
    let missed = findings.len();
    let words = match run.take_listing() {
        None => format!("audit incomplete: {} missed so far", grouped(missed as u64)),
        Some(listing) => {
            let sql = "select source_id, part from sync_record_part where source = $1 and modified_at <= $2";
            let through = time_value(listing.through.unwrap_or(run.now));
            let held = session.batches(sql, &[run.source.into(), through]).await?;
            let followed = texts(&held, 0)
                .zip(texts(&held, 1))
                .filter(|(_, part)| run.parts.iter().any(|own| own == part));
            let unlisted = followed.map(|(id, _)| id).filter(|id| !listing.ids.contains(*id));
            findings.extend(unlisted.unique().map(|id| finding(id, "unlisted")));
            let unlisted = grouped((findings.len() - missed) as u64);
            format!("audit: {} missed, {unlisted} no longer listed", grouped(missed as u64))
        }
    };
    let words = if findings.is_empty() { words } else { format!("{words} (see sync_audit)") };
    run.report(findings);
    Ok(words)
}

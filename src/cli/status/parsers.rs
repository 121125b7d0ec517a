//! The section of `status` that says when the tables are older than the parsers.

use anyhow::Result;
use serde_json::json;

use super::Status;
use crate::job::parser_version::{ADVISORIES, ALERTS};
use crate::query::Session;
use crate::text::grouped;

pub async fn read(session: &Session) -> Result<impl FnOnce(&mut Status)> {
    let (advisories, alerts) = tokio::try_join!(ADVISORIES.outdated(session), ALERTS.outdated(session))?;
    let outdated: Vec<_> = advisories.into_iter().chain(alerts).collect();
    let may_write = [ADVISORIES, ALERTS].iter().all(|parsers| parsers.may_write(session.snapshot()));
    Ok(move |status: &mut Status| {
        let rows =
            outdated.iter().map(|one| [one.source.clone(), format!("{} records", grouped(one.record_count))]);
        status.page.section("Out of date: read by an older parser (run `vulnlake reprocess`)", rows);
        if !may_write {
            status
                .page
                .line("\nA newer vulnlake wrote the tables. This one can only query them and take webhooks");
        }
        status.json.insert("parsers".into(), json!({"outdated": outdated, "may_write": may_write}));
    })
}

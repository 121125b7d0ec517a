//! The section of `status` that says when the tables are older than the parsers.

use anyhow::Result;
use serde_json::json;

use super::Status;
use crate::job::parser_version::{ADVISORIES, ALERTS};
use crate::query::Session;
use crate::text::grouped;

pub async fn add(status: &mut Status, session: &Session) -> Result<()> {
    let (mut outdated, mut may_write) = (Vec::new(), true);
    for parsers in [ADVISORIES, ALERTS] {
        outdated.extend(parsers.outdated(session).await?);
        may_write &= parsers.may_write(session.snapshot());
    }
    let rows =
        outdated.iter().map(|one| [one.source.clone(), format!("{} records", grouped(one.record_count))]);
    status.page.section("Out of date: read by an older parser (run `vulnlake reprocess`)", rows);
    if !may_write {
        status
            .page
            .line("\nA newer vulnlake wrote the tables. This one can only query them and take webhooks");
    }
    status.json.insert("parsers".into(), json!({"outdated": outdated, "may_write": may_write}));
    Ok(())
}

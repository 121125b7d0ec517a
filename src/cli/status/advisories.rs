//! The advisory sections of `status`.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Status, Tally};
use crate::query::Session;
use crate::text::grouped;
use crate::time::{self, Time};

#[derive(Deserialize, Serialize)]
struct Source {
    source: String,
    record_count: u64,
    newest_at: Option<Time>,
    last_stored_at: Time,
}

pub async fn read(session: &Session) -> Result<impl FnOnce(&mut Status)> {
    let (sources, statuses, errors): (Vec<Source>, Vec<Tally>, Vec<Tally>) = tokio::try_join!(
        session.rows("select * from source_summary order by source", &[]),
        session.rows(
            "select status as name, count(*) as count from stored.canonical group by 1 order by 1",
            &[]
        ),
        session.rows("select source as name, count(*) as count from parse_error group by 1 order by 1", &[]),
    )?;
    Ok(move |status: &mut Status| {
        let rows = sources.iter().map(|source| {
            let newest = source.newest_at.map_or("undated".into(), |at| format!("newest {}", time::show(at)));
            let stored = format!("last stored {}", time::show(source.last_stored_at));
            [source.source.clone(), format!("{} records", grouped(source.record_count)), newest, stored]
        });
        status.page.section("Sources", rows);
        status.json.insert("sources".into(), json!(sources));
        status.add_tallies("advisories", "Advisories", statuses);
        status.add_tallies("set_aside", "Set aside (see parse_error)", errors);
    })
}

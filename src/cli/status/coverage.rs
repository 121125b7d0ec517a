//! The coverage section of `status`: which repositories look clean only because nobody can see them.

use anyhow::Result;
use serde_json::json;

use super::{Status, Tally};
use crate::query::Session;
use crate::text::grouped;

const BY_COVERAGE: &str = "select coverage as name, count(*) as count from repository group by 1 order by 1";

pub async fn read(session: &Session) -> Result<impl FnOnce(&mut Status)> {
    let tallies: Vec<Tally> = session.rows(BY_COVERAGE, &[]).await?;
    Ok(move |status: &mut Status| {
        if tallies.is_empty() {
            return;
        }
        let count = |name| tallies.iter().find(|tally| tally.name == name).map_or(0, |tally| tally.count);
        let [covered, unreadable, not_walked, archived] =
            ["covered", "unreadable", "not_walked", "archived"].map(count);
        let total = covered + unreadable + not_walked;
        let rest =
            [("unreadable", unreadable), ("never walked", not_walked), ("archived, not counted", archived)];
        let rows = rest
            .iter()
            .filter(|(_, count)| *count > 0)
            .map(|(name, count)| [(*name).into(), grouped(*count)]);
        status.page.line("");
        status.page.line(&format!("{} of {} repositories covered", grouped(covered), grouped(total)));
        status.page.rows(rows);
        let repositories = json!({
            "total": total, "covered": covered, "unreadable": unreadable, "not_walked": not_walked, "archived": archived,
        });
        status.json.insert("repositories".into(), repositories);
    })
}

//! GitHub's advisories: cursor paging by `updated_at`, the `modified` filter, ETags and the quota.

use chrono::SubsecRound;
use serde_json::{Value, json};
use vulnlake::time::{self, Time};

use super::{Answer, Record, Seen, World};

fn advisory(id: &str, record: &Record) -> Value {
    record.finish(json!({
        "ghsa_id": id,
        "cve_id": null,
        "type": record.part,
        "summary": "A flaw",
        "description": record.text(),
        "severity": "high",
        "published_at": "2021-01-01T00:00:00Z",
        "updated_at": time::show(record.stamp),
        "withdrawn_at": record.is_withdrawn.then(|| time::show(record.stamp)),
        "vulnerabilities": null,
    }))
}

impl World {
    pub(super) fn answer_ghsa(&self, seen: &Seen) -> Answer {
        if seen.header("authorization").is_some_and(|token| token != "Bearer good-token") {
            return Answer::error(401, "Bad credentials");
        }
        assert_eq!(seen.query("sort").as_deref(), Some("updated"));
        let span = seen.query("modified").map_or(Time::MIN_UTC..=Time::MAX_UTC, |range| {
            let (start, end) = range.split_once("..").unwrap();
            time::parse(start).unwrap()..=time::parse(end).unwrap()
        });
        let (kind, is_rising) = (seen.query("type").unwrap(), seen.query("direction").unwrap() == "asc");
        let listed = self
            .ghsa
            .iter()
            .filter(|(_, record)| record.part == kind && span.contains(&record.stamp.trunc_subsecs(0)));
        let mut rows: Vec<_> =
            listed.map(|(id, record)| (time::show(record.stamp) + id, advisory(id, record))).collect();
        rows.sort_by(|a, b| if is_rising { a.0.cmp(&b.0) } else { b.0.cmp(&a.0) });
        if let Some(after) = seen.query("after") {
            rows.retain(|(cursor, _)| if is_rising { *cursor > after } else { *cursor < after });
        }
        let page = &rows[..rows.len().min(self.ghsa_page_size)];
        let body: Vec<_> = page.iter().map(|(_, advisory)| advisory).collect();
        let cursor = (rows.len() > page.len()).then(|| &page[page.len() - 1].0);
        let answer = Answer::tagged(seen, json!(body).to_string()).with_next(seen, "after", cursor);
        answer.header("x-ratelimit-remaining", 4321)
    }
}

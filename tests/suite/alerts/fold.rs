//! The SQL against a plain reading of the rules, on random logs, with and without stored folds.

use std::collections::{BTreeMap, HashMap};

use chrono::{Months, TimeDelta};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};
use vulnlake::job::fold_alerts::fold_alerts;
use vulnlake::query::{Session, output};
use vulnlake::time::{self, Time};

use super::log::{alert, payload, repository, withdrawn_payload};
use crate::support::records::with;
use crate::support::{MemoryLake, block_on};

#[derive(Clone, Debug)]
struct Seen {
    number: i64,
    /// An observation kind, or `withdrawn` for that webhook.
    kind: &'static str,
    observed_at: Time,
    state: &'static str,
    updated_at: Time,
    delivery: u32,
}

/// Few distinct times, over five years, so that ties and GitHub's archive both come up often.
fn random_log(random: &mut StdRng) -> Vec<Seen> {
    let kinds = [
        "api_200",
        "api_200",
        "api_200",
        "webhook",
        "webhook",
        "webhook",
        "api_404",
        "list_absent",
        "list_absent",
        "legacy_missing",
        "access_error",
    ];
    let mut log: Vec<Seen> = Vec::new();
    for delivery in 0..900 {
        let mut time =
            || time::parse("2026-01-01").unwrap() + TimeDelta::days(random.random_range(0..10) * 183);
        let (observed_at, updated_at) = (time(), time());
        let fresh = Seen {
            number: random.random_range(1..120),
            kind: if random.random_bool(0.04) {
                ["api_410", "withdrawn"].choose(random)
            } else {
                kinds.choose(random)
            }
            .unwrap(),
            observed_at,
            state: ["open", "fixed", "dismissed", "auto_dismissed"].choose(random).unwrap(),
            updated_at: updated_at.min(observed_at),
            delivery,
        };
        log.push(match (random.random_range(0..20), log.choose(random)) {
            (0 | 1, Some(earlier)) => Seen { observed_at, ..earlier.clone() },
            (2, Some(earlier)) => Seen { delivery: earlier.delivery, ..fresh },
            _ => fresh,
        });
    }
    log
}

impl Seen {
    fn body(&self) -> Value {
        let closed = |state| (self.state == state).then_some(self.updated_at);
        let stamps = json!({
            "number": self.number, "updated_at": self.updated_at,
            "fixed_at": closed("fixed"), "dismissed_at": closed("dismissed"), "auto_dismissed_at": closed("auto_dismissed"),
        });
        match self.kind {
            "api_200" => with(alert(self.state, 1), stamps),
            "webhook" => payload("created", with(alert(self.state, 1), stamps)),
            "withdrawn" => payload(
                "withdrawn",
                with(withdrawn_payload()["alert"].take(), json!({"number": self.number})),
            ),
            _ => Value::Null,
        }
    }

    fn is_delivery(&self) -> bool {
        matches!(self.kind, "webhook" | "withdrawn")
    }

    /// `index` keeps equal lines apart, which an import would store once.
    fn line(&self, index: usize) -> Value {
        let line =
            json!({"kind": self.kind, "observed_at": self.observed_at, "body": self.body(), "index": index});
        match self.is_delivery() {
            true => with(
                line,
                json!({"kind": "webhook", "hook_scope": "github.com/1", "delivery_id": self.delivery.to_string()}),
            ),
            false => with(line, json!({"repository": repository(), "alert_number": self.number})),
        }
    }
}

/// An alert's lifecycle and missing reason, straight from the rules.
fn lifecycle(log: &[&Seen]) -> (&'static str, &'static str) {
    if log.iter().any(|seen| matches!(seen.kind, "api_410" | "withdrawn")) {
        return ("withdrawn", "-");
    }
    let snapshots = || log.iter().filter(|seen| matches!(seen.kind, "api_200" | "webhook"));
    let best = snapshots().max_by_key(|seen| (seen.updated_at, seen.observed_at));
    let archived_at = best.filter(|best| best.state != "open").map(|best| best.updated_at + Months::new(24));
    let absences: Vec<_> =
        (log.iter().filter(|seen| matches!(seen.kind, "api_404" | "list_absent" | "legacy_missing")))
            .filter(|absence| snapshots().all(|snapshot| absence.observed_at > snapshot.observed_at))
            .filter(|absence| archived_at.is_none_or(|archived_at| absence.observed_at < archived_at))
            .collect();
    match best.map(|best| best.state) {
        _ if absences.iter().any(|absence| absence.kind == "legacy_missing") => {
            ("missing", "legacy_missing_unclassified")
        }
        _ if !absences.is_empty() => ("missing", "missing_candidate"),
        Some("open") => ("open", "-"),
        Some("fixed") => ("resolved", "-"),
        _ => ("dismissed", "-"),
    }
}

/// The rows that [`QUERIES`] must give.
fn expected(log: &[Seen]) -> [Vec<String>; 3] {
    let (mut first_bodies, mut duplicates) = (HashMap::new(), 0);
    let mut alerts = BTreeMap::<i64, Vec<&Seen>>::new();
    for seen in log.iter().filter(|seen| seen.kind != "access_error") {
        match first_bodies.get(&seen.delivery).filter(|_| seen.is_delivery()) {
            Some(first) => duplicates += usize::from(*first == seen.body()),
            None => {
                first_bodies.extend(seen.is_delivery().then(|| (seen.delivery, seen.body())));
                alerts.entry(seen.number).or_default().push(seen);
            }
        }
    }
    let (mut states, mut history, mut late) = (Vec::new(), Vec::new(), 0);
    for (number, own) in &alerts {
        let mut before = "-";
        for end in 1..=own.len() {
            let after = lifecycle(&own[..end]).0;
            late += usize::from(before == "withdrawn" && own[end - 1].kind == "api_200");
            history.extend((after != before).then(|| format!("{number} {before} {after}")));
            before = after;
        }
        states.push(format!("{number} {before} {}", lifecycle(own).1));
    }
    let having = |kind| alerts.values().filter(|own| own.iter().any(|seen| seen.kind == kind)).count();
    let candidates = states.iter().filter(|state| state.ends_with("missing_candidate")).count();
    [
        states,
        history,
        vec![format!("{} {} {candidates} {duplicates} {late}", having("withdrawn"), having("api_410"))],
    ]
}

const QUERIES: [&str; 3] = [
    "select concat_ws(' ', alert_number, lifecycle, coalesce(missing_reason, '-')) as row
     from dependabot_alert_projection order by alert_number",
    "select concat_ws(' ', alert_number, coalesce(from_lifecycle, '-'), to_lifecycle) as row
     from dependabot_alert_history order by alert_number, log_order",
    "select concat_ws(' ', withdrawn_webhook_count, api_410_count, missing_candidate_count, duplicate_delivery_count,
     late_snapshot_suppressed_count) as row from sync_metrics",
];

#[test]
fn the_sql_agrees_with_a_plain_fold_before_and_after_storing() {
    for seed in 0..2 {
        let (log, lake) = (random_log(&mut StdRng::seed_from_u64(seed)), MemoryLake::new());
        let lines: Vec<Value> = log.iter().enumerate().map(|(index, seen)| seen.line(index)).collect();
        let mut past = Vec::new();
        for (start, end) in [(0, 500), (500, 880), (880, 900)] {
            past.push((lake.import(&lines[start..end]).commit.unwrap(), end));
            assert_eq!(QUERIES.map(|sql| lake.rows(sql)), expected(&log[..end]), "seed {seed}, {end} lines");
            assert!(block_on(async || fold_alerts(&lake.0).await.unwrap()).is_some());
        }
        assert_eq!(block_on(async || fold_alerts(&lake.0).await.unwrap()), None);
        assert_eq!(QUERIES.map(|sql| lake.rows(sql)), expected(&log), "seed {seed}, all stored");

        let (commit, end) = past[1];
        let states_then: Vec<BTreeMap<String, String>> = block_on(async || {
            let then = lake.0.head().await.unwrap().as_of(&lake.0.commit(commit).await.unwrap());
            output::deserialize(
                &Session::new(&lake.0, then.into()).unwrap().batches(QUERIES[0], &[]).await.unwrap(),
            )
            .unwrap()
        });
        assert_eq!(
            states_then.iter().map(|row| row["row"].clone()).collect::<Vec<_>>(),
            expected(&log[..end])[0]
        );
    }
}

#[test]
fn storing_changes_no_column_of_any_view() {
    let lake = MemoryLake::new();
    let lines: Vec<Value> = random_log(&mut StdRng::seed_from_u64(9))
        .iter()
        .enumerate()
        .map(|(index, seen)| seen.line(index))
        .collect();
    lake.import(&lines);
    let views = [
        "alert_state order by alert_number",
        "alert_transition order by log_order",
        "webhook_inbox order by position",
    ];
    let read = || views.map(|view| lake.rows(&format!("select * from {view}")));
    let before = read();
    block_on(async || fold_alerts(&lake.0).await.unwrap());
    assert_eq!(read(), before);
}

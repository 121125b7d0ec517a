//! Each order in which GitHub's news can arrive. The expected values follow from the rules by hand.

use serde_json::{Value, json};
use vulnlake::job::tickets::link::link;
use vulnlake::ticket::links;

use super::log::*;
use crate::support::records::{day, nvd, with};
use crate::support::{MemoryLake, Sandbox, block_on, lines};

/// Checks the alert's final row, its history, the first five counters of `sync_metrics`, and the outbox.
#[track_caller]
fn race(log: &[Value], row: &str, history: &[&str], counters: [u32; 5]) -> MemoryLake {
    let lake = MemoryLake::new();
    assert_eq!(lake.import(log).total().set_aside, 0);
    let last = "select concat_ws(' ', lifecycle, missing_reason, array_to_string(observed_via, '+'))
                from dependabot_alert_projection left join dependabot_alert_tombstone using (repository_id, alert_number)";
    assert_eq!(lake.rows(last), [row]);
    assert_eq!(lake.rows("select to_lifecycle from dependabot_alert_history order by log_order"), history);
    let counted = "select concat_ws(' ', withdrawn_webhook_count, api_410_count, missing_candidate_count,
                   duplicate_delivery_count, late_snapshot_suppressed_count) from sync_metrics";
    assert_eq!(lake.rows(counted), [counters.map(|count| count.to_string()).join(" ")]);
    check_outbox(&lake, history);
    lake
}

/// However the news arrived, an open alert wants one ticket, and a ticket has one thing to become.
#[track_caller]
fn check_outbox(lake: &MemoryLake, history: &[&str]) {
    let config = toml::from_str("github.repository = 'acme/security'").unwrap();
    let outbox_with = |rows: &str| {
        let links = links::read(format!("alert,ticket\n{rows}").as_bytes()).unwrap();
        block_on(async || link(&lake.0, &config, &links).await.unwrap());
        lake.rows("select desired_resolution from ticket_outbox")
    };
    assert_eq!(outbox_with("").len(), usize::from(history.last() == Some(&"open")), "without a ticket");
    let wanted = history.iter().rfind(|lifecycle| **lifecycle != "missing").map(|known| match *known {
        "resolved" => "fixed",
        "withdrawn" => "upstream_withdrawn",
        other => other,
    });
    assert_eq!(outbox_with("acme/web#42,acme/security#1"), wanted.as_slice(), "with a ticket");
}

fn open() -> Value {
    api_200("open", 1, 2)
}

const BOTH: &str = "withdrawn api_410+webhook_withdrawn";
const WITHDRAWN_AT: &str = "select date_part('day', withdrawn_observed_at) from dependabot_alert_tombstone";

#[test]
fn webhook_then_410() {
    let lake = race(
        &[open(), withdrawn("d-1", 6), bodyless("api_410", 5)],
        BOTH,
        &["open", "withdrawn"],
        [1, 1, 0, 0, 0],
    );
    assert_eq!(lake.rows(WITHDRAWN_AT), ["6"], "log order decides, not the clock");
}

#[test]
fn a_410_then_the_webhook() {
    let lake = race(
        &[open(), bodyless("api_410", 5), withdrawn("d-1", 6)],
        BOTH,
        &["open", "withdrawn"],
        [1, 1, 0, 0, 0],
    );
    assert_eq!(lake.rows(WITHDRAWN_AT), ["5"]);
    let identifiers =
        "select concat_ws(' ', github_alert_id, cve_id, manifest_path) from dependabot_alert_tombstone";
    assert_eq!(
        lake.rows(identifiers),
        ["9001 CVE-2026-0001 package-lock.json"],
        "the webhook fills gaps and blanks nothing"
    );
}

#[test]
fn a_late_200_after_the_webhook_changes_nothing() {
    let log = [
        open(),
        withdrawn("d-1", 5),
        api_200("fixed", 9, 9),
        delivery("d-2", 9, payload("reopened", alert("open", 9))),
    ];
    let lake = race(&log, "withdrawn webhook_withdrawn", &["open", "withdrawn"], [1, 0, 0, 0, 1]);
    let kept = "select concat_ws(' ', github_state, date_part('day', last_observed_at)) from dependabot_alert_projection";
    assert_eq!(lake.rows(kept), ["open 5"]);
}

#[test]
fn a_late_200_after_a_410_changes_nothing() {
    let log = [open(), bodyless("api_410", 5), api_200("open", 1, 4), api_200("open", 9, 9)];
    race(&log, "withdrawn api_410", &["open", "withdrawn"], [0, 1, 0, 0, 2]);
}

#[test]
fn a_404_alone_is_only_missing() {
    race(&[bodyless("api_404", 3)], "missing missing_candidate", &["missing"], [0, 0, 1, 0, 0]);
}

#[test]
fn absence_from_a_list_is_only_missing() {
    let log = [open(), bodyless("list_absent", 3), bodyless("api_404", 4)];
    let lake = race(&log, "missing missing_candidate", &["open", "missing"], [0, 0, 1, 0, 0]);
    let waited = "select concat_ws(' ', date_part('day', missing_since), waited_days = current_date - date '2026-01-03') from dependabot_alert_missing";
    assert_eq!(lake.rows(waited), ["3 true"]);
}

#[test]
fn absence_then_410() {
    let log = [open(), bodyless("list_absent", 3), bodyless("api_410", 4)];
    race(&log, "withdrawn api_410", &["open", "missing", "withdrawn"], [0, 1, 0, 0, 0]);
}

#[test]
fn absence_then_200() {
    let log = [open(), bodyless("list_absent", 3), api_200("fixed", 4, 4)];
    race(&log, "resolved", &["open", "missing", "resolved"], [0; 5]);
}

#[test]
fn a_missing_alert_that_returns_unchanged_is_open_and_not_reopened() {
    let lake = race(
        &[open(), bodyless("api_404", 3), api_200("open", 1, 4)],
        "open",
        &["open", "missing", "open"],
        [0; 5],
    );
    assert_eq!(lake.rows("select episode from dependabot_alert_projection"), ["0"]);
}

#[test]
fn an_absence_observed_before_a_snapshot_says_nothing_however_late_it_is_logged() {
    race(
        &[api_200("open", 1, 4), bodyless("list_absent", 3), bodyless("api_404", 4)],
        "open",
        &["open"],
        [0; 5],
    );
}

#[test]
fn a_duplicate_delivery_counts_once() {
    let fixed = |observed| delivery("d-1", observed, payload("fixed", alert("fixed", 3)));
    let log = [fixed(3), bodyless("api_404", 4), fixed(5)];
    race(&log, "missing missing_candidate", &["resolved", "missing"], [0, 0, 1, 1, 0]);
}

#[test]
fn a_changed_digest_is_quarantined() {
    let log = [delivery("d-1", 2, payload("created", alert("open", 1))), withdrawn("d-1", 5)];
    let lake = race(&log, "open", &["open"], [0; 5]);
    assert_eq!(
        lake.rows("select disposition from webhook_inbox order by position"),
        ["accepted", "quarantined"]
    );
}

#[test]
fn one_delivery_id_from_two_hooks_is_two_deliveries() {
    let log = [
        delivery("d-1", 2, payload("created", alert("open", 1))),
        with(withdrawn("d-1", 5), json!({"hook_scope": "github.com/92"})),
    ];
    race(&log, "withdrawn webhook_withdrawn", &["open", "withdrawn"], [1, 0, 0, 0, 0]);
}

#[test]
fn withdrawn_again_under_a_new_delivery_id() {
    let log = [open(), withdrawn("d-1", 5), withdrawn("d-2", 6)];
    let lake = race(&log, "withdrawn webhook_withdrawn", &["open", "withdrawn"], [1, 0, 0, 0, 0]);
    assert_eq!(lake.rows(WITHDRAWN_AT), ["5"]);
}

#[test]
fn a_dismissed_alert_that_is_withdrawn_keeps_what_was_known() {
    let log = [open(), api_200("dismissed", 3, 3), withdrawn("d-1", 5)];
    let lake =
        race(&log, "withdrawn webhook_withdrawn", &["open", "dismissed", "withdrawn"], [1, 0, 0, 0, 0]);
    let kept = "select concat_ws(' | ', previous_lifecycle, severity, dismissed_comment, assignees[1], raw_json ->> 'state', terminal_reason)
                from dependabot_alert_tombstone inner join alert_observation on last_full_snapshot_ref = payload_sha256";
    assert_eq!(
        lake.rows(kept),
        ["dismissed | high | Only in tests | web-oncall | dismissed | source_advisory_or_range_withdrawn"]
    );
}

#[test]
fn a_resolved_alert_can_still_be_withdrawn() {
    let log = [api_200("fixed", 3, 3), bodyless("api_410", 5)];
    race(&log, "withdrawn api_410", &["resolved", "withdrawn"], [0, 1, 0, 0, 0]);
}

#[test]
fn an_alert_never_seen_is_withdrawn_with_the_webhooks_identifiers() {
    let lake = race(&[withdrawn("d-1", 5)], "withdrawn webhook_withdrawn", &["withdrawn"], [1, 0, 0, 0, 0]);
    let known = "select concat_ws(' ', repository_name, ghsa_id, package_name, previous_lifecycle, last_full_snapshot_ref) from dependabot_alert_tombstone";
    assert_eq!(lake.rows(known), ["acme/web GHSA-aaaa-bbbb-cccc left-pad"]);
}

#[test]
fn a_withdrawal_survives_details_that_github_has_retyped() {
    let mut retyped = withdrawn_payload();
    retyped["alert"] = with(
        retyped["alert"].take(),
        json!({"id": "9001", "dependency": "left-pad", "withdrawn_at": "soon"}),
    );
    race(
        &[open(), delivery("d-1", 5, retyped)],
        "withdrawn webhook_withdrawn",
        &["open", "withdrawn"],
        [1, 0, 0, 0, 0],
    );
}

#[test]
fn the_withdrawal_of_an_advisory_or_another_kind_of_alert_is_none() {
    let advisory = json!({"action": "withdrawn", "security_advisory": {"ghsa_id": "GHSA-aaaa-bbbb-cccc"}});
    let code_scanning =
        payload("fixed", json!({"number": 42, "state": "fixed", "updated_at": day(9), "rule": {"id": "x"}}));
    race(
        &[open(), delivery("d-1", 5, advisory), delivery("d-2", 9, code_scanning)],
        "open",
        &["open"],
        [0; 5],
    );
}

#[test]
fn the_newest_stamp_wins_whatever_the_order_of_arrival() {
    let log = [
        api_200("fixed", 5, 5),
        delivery("d-1", 6, payload("created", alert("open", 1))),
        api_200("open", 7, 7),
    ];
    let lake = race(&log, "open", &["resolved", "open"], [0; 5]);
    assert_eq!(
        lake.rows(
            "select concat_ws(' ', episode, date_part('day', reopened_at)) from dependabot_alert_projection"
        ),
        ["1 7"]
    );
}

#[test]
fn errors_change_no_lifecycle_and_create_no_alert() {
    let elsewhere = with(bodyless("access_error", 3), json!({"alert_number": 43}));
    race(
        &[open(), bodyless("access_error", 3), bodyless("write_conflict", 4), elsewhere],
        "open",
        &["open"],
        [0; 5],
    );
}

#[test]
fn a_row_that_an_older_system_deleted_stays_unclassified_until_a_410() {
    let log = [open(), bodyless("legacy_missing", 3), bodyless("api_404", 4), bodyless("api_410", 5)];
    race(&log[..3], "missing legacy_missing_unclassified", &["open", "missing"], [0; 5]);
    race(&log, "withdrawn api_410", &["open", "missing", "withdrawn"], [0, 1, 0, 0, 0]);
}

#[test]
fn absence_two_years_after_closing_is_githubs_archive() {
    let absent = |at: &str| with(bodyless("list_absent", 1), json!({"observed_at": at}));
    race(&[api_200("fixed", 3, 3), absent("2028-01-03T00:00:00Z")], "resolved", &["resolved"], [0; 5]);
    let log = [api_200("fixed", 3, 3), absent("2028-01-02T23:59:59Z"), absent("2029-01-01T00:00:00Z")];
    race(&log, "missing missing_candidate", &["resolved", "missing"], [0, 0, 1, 0, 0]);
}

#[test]
fn alert_numbers_repeat_between_repositories_and_names_do_not_matter() {
    let lake = MemoryLake::new();
    let at = |id: u32, name: &str| json!({"repository": {"id": id, "full_name": name}});
    lake.import(&[
        with(api_200("open", 1, 3), at(7, "acme/renamed")),
        open(),
        with(api_200("fixed", 2, 2), at(8, "acme/api")),
    ]);
    let all = "select concat_ws(' ', repository_name, lifecycle) from dependabot_alert_projection order by repository_id";
    assert_eq!(lake.rows(all), ["acme/renamed open", "acme/api resolved"]);
}

#[test]
fn a_value_outside_the_schema_is_stored() {
    let mut odd = alert("open", 1);
    odd["dependency"]["relationship"] = json!("inconclusive");
    let log = [with(open(), json!({"body": odd})), delivery("d-1", 3, payload("created", odd.clone()))];
    let lake = race(&log, "open", &["open"], [0; 5]);
    assert_eq!(lake.rows("select relationship from dependabot_alert_projection"), ["inconclusive"]);
}

#[test]
fn a_new_number_for_the_same_dependency_is_a_new_alert_linked_to_the_old() {
    let lake = MemoryLake::new();
    let next =
        with(open(), json!({"alert_number": 43, "body": with(alert("open", 6), json!({"number": 43}))}));
    lake.import(&[open(), withdrawn("d-1", 5), next, nvd("CVE-2026-0001", 1)]);
    let link = "select concat_ws(' ', alert_number, successor_number, successor_lifecycle, is_same_advisory) from dependabot_alert_successor";
    assert_eq!(lake.rows(link), ["42 43 open true"]);
    assert_eq!(lake.rows("select distinct canonical_id from dependabot_alert_projection"), ["CVE-2026-0001"]);
}

#[test]
fn two_processes_on_one_alert_end_in_one_tombstone() {
    let sandbox = Sandbox::new();
    sandbox.import(&[open()]);
    let shared = bodyless("list_absent", 4);
    sandbox.write("a.ndjson", lines(&[shared.clone(), withdrawn("d-1", 5)]));
    sandbox.write("b.ndjson", lines(&[shared, bodyless("api_410", 5), api_200("open", 9, 9)]));
    std::thread::scope(|scope| {
        ["a.ndjson", "b.ndjson"]
            .map(|file| scope.spawn(|| sandbox.ok(&["import", file])))
            .map(|run| run.join().unwrap())
    });
    assert_eq!(sandbox.rows("select count(*) from alert_observation"), ["5"]);
    assert_eq!(
        sandbox.rows("select to_lifecycle from dependabot_alert_history order by log_order"),
        ["open", "missing", "withdrawn"]
    );
    assert_eq!(sandbox.rows("select * from sync_metrics"), ["1,1,0,0,1,0"]);
}

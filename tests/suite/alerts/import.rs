//! Importing observation logs, saved pages and saved payloads, and `show` of an alert.

use serde_json::json;

use super::log::*;
use crate::support::records::with;
use crate::support::{Sandbox, assert_has, corpus, lines};

#[test]
fn a_repeated_line_is_stored_once() {
    let sandbox = Sandbox::new();
    let log = [api_200("open", 1, 2), withdrawn("d-1", 5), withdrawn("d-1", 5)];
    assert_has(sandbox.import(&log), "2 new, 0 changed, 0 reverted, 1 unchanged");
    assert_has(sandbox.import(&log), "Nothing to commit");
}

#[test]
fn a_bad_line_is_kept_and_named_and_the_rest_goes_in() {
    let sandbox = Sandbox::new();
    let bad = [
        bodyless("api_418", 3),
        with(bodyless("api_410", 3), json!({"alert_number": null})),
        delivery("d-1", 3, payload("fixed", json!({"number": 42}))),
        with(delivery("d-2", 3, json!({"action": "withdrawn"})), json!({"alert_number": 42})),
    ];
    sandbox.write(
        "log.ndjson",
        lines(&[api_200("open", 1, 2)]) + &lines(&bad) + "{\"kind\":\"api_410\",\"obs\n",
    );
    let errors = sandbox.fails(&["import", "log.ndjson"]);
    for part in [
        "line 2: set aside",
        "\"api_418\" is not a kind",
        "`alert_number` is missing",
        "has no `state`",
        "has no `alert`",
        "line 6: set aside",
    ] {
        assert_has(&errors, part);
    }
    assert_eq!(sandbox.rows("select lifecycle from dependabot_alert_projection"), ["open"]);
    let kept =
        "select count(raw_json) from parse_error inner join alert_observation on raw_hash = payload_sha256";
    assert_eq!(sandbox.rows(kept), ["5"]);
}

#[test]
fn saved_pages_and_payloads_are_dated_by_the_alert() {
    let sandbox = Sandbox::new();
    let listed = with(alert("open", 2), json!({"repository": repository()}));
    sandbox.write("saved/1-page.json", serde_json::to_vec_pretty(&[listed]).unwrap());
    sandbox.write("saved/2-payload.json", withdrawn_payload().to_string());
    sandbox.ok(&["import", "saved"]);
    assert_has(sandbox.ok(&["import", "saved"]), "Nothing to commit");
    let history =
        sandbox.rows("select to_lifecycle, observed_at from dependabot_alert_history order by log_order");
    assert_eq!(history, ["open,2026-01-02T00:00:00Z", "withdrawn,2026-01-05T00:00:00Z"]);
}

#[test]
fn a_page_that_names_no_repository_needs_the_flag() {
    let sandbox = Sandbox::new();
    sandbox.write("page.json", json!([alert("open", 2)]).to_string());
    assert_has(sandbox.fails(&["import", "page.json"]), "--repository-id (`gh api repos/acme/web --jq .id`");

    let elsewhere =
        with(alert("open", 2), json!({"html_url": "https://github.com/acme/api/security/dependabot/42"}));
    sandbox.write("other.json", json!([elsewhere]).to_string());
    assert_has(
        sandbox.fails(&["import", "--repository-id", "7", "page.json", "other.json"]),
        "import each apart",
    );

    sandbox.ok(&["import", "--repository-id", "7", "page.json"]);
    assert_eq!(
        sandbox.rows("select repository_id, repository_name from dependabot_alert_projection"),
        ["7,acme/web"]
    );
}

#[test]
fn a_lake_refuses_the_alerts_of_another_host() {
    let sandbox = Sandbox::new();
    sandbox.import(&[api_200("open", 1, 2)]);
    sandbox.write(
        "other.ndjson",
        lines(&[with(withdrawn("d-1", 5), json!({"hook_scope": "git.example.com/91"}))]),
    );
    assert_has(sandbox.fails(&["import", "other.ndjson"]), "from git.example.com, not github.com");
    assert_eq!(sandbox.rows("select lifecycle from dependabot_alert_projection"), ["open"]);
}

#[test]
fn show_gives_the_timeline_with_its_evidence() {
    let sandbox = Sandbox::new();
    let renamed = with(bodyless("api_404", 4), json!({"repository": {"id": 7, "full_name": "acme/site"}}));
    sandbox.import(&[api_200("dismissed", 2, 2), renamed]);
    sandbox.import(&[withdrawn("d-1", 3), withdrawn("d-1", 6), api_200("open", 7, 7)]);
    let shown = sandbox.ok(&["show", "ACME/Web#42"]);
    let parts = [
        "acme/site#42",
        "triage-bot",
        "dismissed → missing",
        "missing → withdrawn",
        "commit 2, delivery d-1",
        "ignored: duplicate",
        "ignored: already withdrawn",
    ];
    parts.iter().for_each(|part| assert_has(&shown, part));
    assert_has(sandbox.fails(&["show", "acme/web#43"]), "no alert acme/web#43");
    assert_has(sandbox.ok(&["status"]), "late_snapshot_suppressed_count     1");
}

#[test]
fn real_pages_and_payloads_import() {
    let Some(folder) = corpus("dependabot") else { return };
    let (sandbox, import) = (Sandbox::new(), ["import", "--repository-id", "1", folder.to_str().unwrap()]);
    assert_has(sandbox.ok(&import), " 0 set aside");
    assert_has(sandbox.ok(&import), "Nothing to commit");
    let whole = "select count(*) > 10, count(*) = count(severity), count(*) = count(package_name) from dependabot_alert_projection";
    assert_eq!(sandbox.rows(whole), ["true,true,true"]);
}

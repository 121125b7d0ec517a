//! Which alerts get tickets, where, and how many at once.

use serde_json::{Value, json};

use super::mock::Kind;
use super::{Site, seen};
use crate::support::records::{day, epss, kev, with};
use crate::support::{Sandbox, assert_has};

/// An open alert whose CVE ends in its number.
fn rated(number: u32, severity: &str) -> Value {
    let mut line = seen(number, "open", 1);
    line["body"]["security_vulnerability"]["severity"] = severity.into();
    line["body"]["security_advisory"]["cve_id"] = format!("CVE-2026-{number:04}").into();
    line
}

fn in_api(line: Value) -> Value {
    with(line, json!({"repository": {"id": 8, "full_name": "Acme/api.v2"}}))
}

/// The alerts that a dry run names, in order.
fn planned(site: &Site) -> String {
    let plan = site.sandbox.ok(&["tickets", "--dry-run"]);
    itertools::join(plan.split_whitespace().filter_map(|word| Some(word.split_once('#')?.1)), " ")
}

#[test]
fn the_config_chooses_alerts_and_a_dry_run_lists_them_worst_first() {
    let site = Site::new(Kind::Cloud);
    let mut recent = rated(5, "high");
    recent["body"]["created_at"] = day(9).into();
    site.sandbox.import(&[
        rated(1, "low"),
        rated(2, "medium"),
        rated(3, "high"),
        in_api(rated(4, "critical")),
        recent,
    ]);
    site.sandbox.import(&[kev(1, &["CVE-2026-0001"])]);
    site.sandbox.write("epss.csv", epss(1, &["CVE-2026-0005,0.9"]));
    site.sandbox.ok(&["import", "epss.csv"]);
    let files = || walkdir::WalkDir::new(site.sandbox.path("lake")).into_iter().count();
    let before = files();
    for (config, alerts) in [
        ("", "1 4 5 3 2"),
        ("min_severity = \"high\"", "4 5 3"),
        ("min_severity = \"critical\"\nkev = \"always\"", "1 4"),
        ("kev = \"only\"", "1"),
        ("repositories = [\"acme/API.*\", \"acme/w.b\"]", "4"),
        ("opened_since = 2026-01-05", "5"),
    ] {
        site.configure(config, "");
        assert_eq!(planned(&site), alerts, "{config}");
    }
    assert!(site.tracker.server.take_seen().is_empty());
    assert_eq!(files(), before);
}

#[test]
fn a_run_creates_fifty_at_most_and_names_the_flag() {
    let site = Site::new(Kind::GitHub);
    let log: Vec<_> =
        (1..=53).map(|number| rated(number, if number <= 3 { "low" } else { "high" })).collect();
    site.sandbox.import(&log);
    let run = site.sandbox.run(&["tickets"]);
    assert_has(&run.stdout, "50 created, 3 over the limit");
    assert_has(&run.stderr, "--max-create");
    assert_eq!(site.statuses()[2..4], ["pending", "done"]);

    // A ticket is looked after even when its alert is no longer chosen.
    site.configure("min_severity = \"critical\"", "");
    assert_has(site.follow(&[seen(4, "fixed", 2)]), ": 1 closed\n");
}

#[test]
fn a_team_has_its_project_and_a_project_its_fields() {
    let site = Site::new(Kind::Cloud);
    site.sandbox.write("owners.csv", "repository,team\nacme/web,Web\n");
    site.sandbox.ok(&["import", "owners.csv"]);
    site.sandbox.import(&[rated(1, "high"), in_api(rated(2, "high"))]);
    site.board().required_field = Some("components");
    assert_has(site.sandbox.fails(&["tickets"]), "[tickets.jira.fields]");

    let own = "teams = { web = \"web\" }\nissue_type = \"Bug\"\nfields = { components = [{ name = \"Deps\" }] }\n\
               project_fields.WEB = { customfield_1 = 3 }";
    site.configure("", own);
    site.tickets();
    let issues = site.board().issues.clone();
    let made = |issue: &super::mock::Issue| {
        json!([issue.place, issue.created["issuetype"], issue.created["customfield_1"]])
    };
    let bug = json!({"name": "Bug"});
    assert_eq!(
        issues.iter().map(made).collect::<Vec<_>>(),
        [json!(["WEB", bug, 3]), json!(["SEC", bug, null])]
    );
}

#[test]
fn alerts_of_a_private_repository_are_never_filed_in_a_public_one() {
    let site = Site::new(Kind::GitHub);
    site.board().public_repositories = vec!["acme/security", "acme/web"];
    let since_hidden =
        with(rated(3, "high"), json!({"repository": {"id": 9, "full_name": "acme/x", "private": false}}));
    site.sandbox.import(&[rated(1, "low"), in_api(rated(2, "high")), since_hidden]);
    assert_has(site.sandbox.fails(&["tickets"]), "2 not filed: acme/security is public");
    assert_eq!(site.statuses(), ["done", "pending", "pending"]);
}

#[test]
fn a_config_that_cannot_work_says_why() {
    let sandbox = Sandbox::new();
    sandbox.import(&[rated(1, "high")]);
    let site = Site::new(Kind::Cloud);
    let url = site.tracker.server.url("/");
    let jira = format!("[tickets.jira]\nurl = \"{url}\"\nproject = ");
    for (config, message) in [
        (String::new(), "add [tickets.jira] or [tickets.github]"),
        (format!("{jira}\"SEC\""), "set JIRA_API_TOKEN"),
        (format!("{jira}\"SEC OR 1\""), "line 3: \"SEC OR 1\" is not the key of a Jira project"),
        (
            format!("[github]\napi_url = \"{url}\"\n[tickets.github]\nrepository = \"a/b\""),
            "set GITHUB_TOKEN",
        ),
        ("[tickets.github]\nrepository = \"../b\"".into(), "write it as owner/name"),
        ("[tickets]\nopened_since = \"01/02/2026\"".into(), "write the date as 2026-01-31"),
    ] {
        sandbox.write("vulnlake.toml", config);
        assert_has(sandbox.fails(&["tickets"]), message);
    }
}

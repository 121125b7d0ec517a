//! What becomes of an alert that no list shows.

use serde_json::json;
use vulnlake::time;

use super::github::{Alert, Repo};
use super::{ORG, Rig, WEB, days_ago, probed, webhook};
use crate::support::{Run, assert_has, lines};
use crate::upstream::mock::Answer;

const HISTORY: &str = "select alert_number, from_lifecycle, to_lifecycle from dependabot_alert_history
     where from_lifecycle is not null order by alert_number, observed_at";

#[test]
fn only_the_alerts_own_410_is_a_withdrawal() {
    for command in [ORG, WEB] {
        let rig = Rig::new(&[(7, "acme/web", 4)]);
        rig.github().alert(7, 1).set_state("dismissed", days_ago(1));
        rig.call(command, 0);
        for (number, status) in [(1, 410), (2, 404), (3, 403), (4, 200)] {
            rig.github().alert(7, number).vanish(status);
        }
        let (run, seen) = rig.call(command, 1);
        assert_has(run.stdout, "0 new or changed, 1 missing, 1 withdrawn");
        assert_has(run.stderr, "acme/web: alert 3: ");
        assert!(
            seen.iter()
                .filter(|seen| seen.path().contains("alerts/"))
                .all(|seen| seen.header("if-none-match").is_none())
        );
        assert_eq!(rig.alerts(), ["7#1 withdrawn", "7#2 missing", "7#3 open", "7#4 open"]);
        assert_eq!(rig.rows(HISTORY), ["1,dismissed,withdrawn", "2,open,missing"]);

        // The same answers again are no news.
        assert_eq!(probed(&rig.call(command, 1).1), [2, 3, 4]);
        assert_eq!(rig.log()[4..], ["7#1 api_410", "7#2 api_404", "7#3 access_error"]);
    }
}

#[test]
fn a_missing_alert_returns_unchanged_and_a_withdrawn_one_never() {
    let rig = Rig::synced(3);
    for (number, status) in [(1, 404), (2, 404), (3, 410)] {
        rig.github().alert(7, number).vanish(status);
    }
    rig.call(ORG, 0);
    *rig.github().repo(7) = Repo::new("acme/web", 3);
    rig.github().alert(7, 2).is_listed = false;
    rig.github().alert(7, 3).set_state("open", time::now());
    rig.call(ORG, 0);
    assert_eq!(rig.alerts(), ["7#1 open", "7#2 open", "7#3 withdrawn"]);
    assert_eq!(
        rig.rows("select missing_candidate_count, late_snapshot_suppressed_count from sync_metrics"),
        ["0,1"]
    );
}

#[test]
fn a_retired_api_version_makes_no_tombstone() {
    let rig = Rig::synced(2);
    rig.github().alert(7, 1).is_listed = false;
    rig.services.hook(|_, seen| {
        seen.path().starts_with("/repos/acme/web/").then(|| Answer::error(410, "Version retired"))
    });
    assert_has(rig.call(ORG, 1).0.stderr, "not taken as a withdrawal: the repository's list answers 410");
    assert_eq!(rig.log()[2..], ["7#1 access_error", "7#1 list_absent"]);
    assert_eq!(rig.alerts(), ["7#1 missing", "7#2 open"]);
}

#[test]
fn a_name_reused_during_the_probe_makes_no_tombstone() {
    let rig = Rig::synced(2);
    rig.github().alert(7, 1).is_listed = false;
    rig.services.hook(|github, seen| {
        if seen.path().ends_with("alerts/1") {
            github.repo(7).rename("acme/old");
            github.repos.insert(9, Repo::new("acme/web", 1));
            github.alert(9, 1).vanish(410);
        }
        None
    });
    assert_has(rig.call(ORG, 1).0.stderr, "acme/web is now the name of another repository");
    assert_eq!(rig.alerts(), ["7#1 missing", "7#2 open"]);
}

#[test]
fn an_archived_alert_is_never_probed() {
    let rig = Rig::new(&[(7, "acme/web", 2)]);
    rig.github().alert(7, 1).set_state("fixed", days_ago(731));
    rig.github().alert(7, 2).set_state("fixed", days_ago(700));
    rig.call(ORG, 0);
    rig.github().repo(7).alerts.values_mut().for_each(|alert| alert.vanish(410));
    assert_eq!(probed(&rig.call(&format!("{ORG} --full"), 0).1), [2]);
    assert_has(rig.call("alert reopen acme/web#1", 1).0.stderr, "GitHub archives those");
    assert_eq!(rig.alerts(), ["7#1 resolved", "7#2 withdrawn"]);
}

#[test]
fn the_longer_an_alert_is_missing_the_rarer_it_is_probed() {
    let rig = Rig::new(&[(7, "acme/web", 0)]);
    let deleted = |number| {
        let repository = json!({"id": 7, "full_name": "acme/web"});
        json!({"kind": "legacy_missing", "observed_at": days_ago(100), "repository": repository, "alert_number": number})
    };
    rig.import(&[deleted(1), deleted(2)]);
    rig.github().repo(7).alerts.insert(2, Alert { status: 410, is_listed: false, ..Alert::open(2) });
    assert_eq!(probed(&rig.call(ORG, 0).1), [1, 2]);
    assert_eq!(probed(&rig.call(ORG, 0).1), [0; 0]);
    assert_eq!(probed(&rig.call(&format!("{ORG} --full"), 0).1), [1]);
    assert_eq!(
        rig.rows("select lifecycle, missing_reason from dependabot_alert_projection order by alert_number"),
        ["missing,legacy_missing_unclassified", "withdrawn,"]
    );
    assert_eq!(rig.log()[2..], ["7#2 api_410"]);
}

#[test]
fn a_webhook_during_a_walk_is_newer_than_the_walk() {
    // Each webhook arrives while GitHub has a request whose answer will be that the alert is absent.
    for (path, status, code) in [("acme/dependabot/alerts", 500, 1), ("alerts/1", 404, 0)] {
        let rig = Rig::synced(1);
        rig.github().alert(7, 1).vanish(status);
        let (file, mut import) = (rig.path("late.ndjson"), rig.command(&["import", "late.ndjson"]));
        rig.services.hook(move |_, seen| {
            if seen.path().ends_with(path) {
                let late =
                    |number| webhook(&format!("d-{number}"), time::now(), "created", &Alert::open(number));
                std::fs::write(&file, lines(&[late(1), late(2)])).unwrap();
                assert_eq!(Run::of(&mut import).code, 0);
            }
            None
        });
        rig.call(ORG, code);
        assert_eq!(rig.log().last().unwrap(), if status == 404 { "7#1 api_404" } else { "7#1 list_absent" });
        assert_eq!(rig.alerts(), ["7#1 open", "7#2 open"]);
    }
}

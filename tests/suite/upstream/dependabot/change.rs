//! `vulnlake alert`

use serde_json::json;

use super::{Rig, days_ago};
use crate::support::assert_has;
use crate::upstream::mock::Answer;

fn dismiss(number: i64) -> String {
    format!("alert dismiss acme/web#{number} --reason not_used")
}

#[test]
fn a_change_shows_in_the_lake_at_once() {
    let rig = Rig::synced(1);
    let (run, seen) = rig.call(&format!("{} --comment Tests", dismiss(1)), 0);
    assert_eq!(run.stdout, "acme/web#1 is now dismissed\n");
    assert_eq!(
        seen.last().unwrap().json(),
        json!({"state": "dismissed", "dismissed_reason": "not_used", "dismissed_comment": "Tests"})
    );
    assert_eq!(
        rig.rows("select lifecycle, dismissed_comment from dependabot_alert_projection"),
        ["dismissed,Tests"]
    );
    rig.github().repo(7).rename("acme/site");
    rig.call("alert reopen acme/web#1", 0);
    assert_eq!(rig.alerts(), ["7#1 open"]);
    assert!(rig.call("alert dismiss acme/web#1", 2).1.is_empty());
}

#[test]
fn a_conflict_is_recorded_and_compared() {
    let rig = Rig::synced(3);
    rig.call(&dismiss(1), 0);
    assert_eq!(rig.call(&dismiss(1), 0).0.stdout, "acme/web#1 was already dismissed\n");
    assert_has(
        rig.call("alert dismiss acme/web#1 --reason inaccurate", 1).0.stderr,
        "is dismissed as not_used",
    );
    rig.github().alert(7, 2).set_state("fixed", days_ago(1));
    assert_has(rig.call(&dismiss(2), 1).0.stderr, "the alert is fixed");
    assert_has(rig.call(&format!("{} --comment {}", dismiss(3), "x".repeat(281)), 1).0.stderr, "too long");
    assert_eq!(
        rig.log()[4..],
        [
            "7#1 write_conflict",
            "7#1 write_conflict",
            "7#2 write_conflict",
            "7#2 api_200",
            "7#3 write_conflict"
        ]
    );
    assert_eq!(rig.alerts(), ["7#1 dismissed", "7#2 resolved", "7#3 open"]);
}

#[test]
fn each_refusal_means_what_it_does_in_a_walk() {
    let rig = Rig::synced(5);
    for (number, status) in [(1, 410), (2, 404), (3, 403)] {
        rig.github().alert(7, number).vanish(status);
    }
    assert_has(rig.call(&dismiss(1), 1).0.stderr, "GitHub has withdrawn the alert");
    for number in [2, 3, 99] {
        rig.call(&dismiss(number), 1);
    }
    rig.services.hook(|_, seen| (seen.method == "PATCH").then(|| Answer::error(404, "Not Found")));
    assert_has(rig.call(&dismiss(4), 1).0.stderr, "may lack write access");
    rig.services
        .hook(|_, seen| seen.path().contains("dependabot").then(|| Answer::error(410, "Version retired")));
    assert_has(rig.call(&dismiss(5), 1).0.stderr, "not taken as a withdrawal");
    assert_eq!(rig.log()[5..], ["7#1 api_410", "7#2 api_404", "7#3 access_error", "7#5 access_error"]);
}

#[test]
fn after_an_unclear_answer_the_alert_is_read_and_not_patched_again() {
    let rig = Rig::synced(2);
    rig.services.hook(|github, seen| {
        if seen.path().ends_with("/1") {
            github.answer(seen);
        }
        (seen.method == "PATCH").then(|| Answer::error(502, "Bad gateway"))
    });
    for (number, code) in [(1, 0), (2, 1)] {
        assert_eq!(
            rig.call(&dismiss(number), code).1.iter().filter(|seen| seen.method == "PATCH").count(),
            1
        );
    }
    assert_eq!(rig.alerts(), ["7#1 dismissed", "7#2 open"]);
}

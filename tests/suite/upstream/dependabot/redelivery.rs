//! `sync dependabot --redeliver`

use chrono::TimeDelta;
use serde_json::{Value, json};
use vulnlake::time;

use super::github::Alert;
use super::{Rig, days_ago, webhook};
use crate::support::assert_has;
use crate::upstream::mock::{Answer, Seen};

const REDELIVER: &str = "sync dependabot --org acme --redeliver";
const GAPS: &str =
    "select hook, delivery_id, date_part('day', gap_end - gap_start) from webhook_gap order by gap_start";

fn tried(id: u64, guid: &str, hours_ago: i64, status_code: u16) -> Value {
    let at = time::show(time::now() - TimeDelta::hours(hours_ago));
    json!({"id": id, "guid": guid, "delivered_at": at, "status_code": status_code, "event": "dependabot_alert"})
}

fn resent(seen: &[Seen]) -> Vec<&str> {
    seen.iter()
        .filter(|seen| seen.method == "POST")
        .filter_map(|seen| seen.path().rsplit('/').nth(1))
        .collect()
}

/// A lake that took the delivery `stored` from hook 91.
fn rig(days: i64, deliveries: Vec<Value>) -> Rig {
    let rig = Rig::new(&[(7, "acme/web", 1)]);
    rig.import(&[webhook("stored", days_ago(days), "created", &Alert::open(1))]);
    (rig.github().deliveries, rig.github().page_size) = (deliveries, 3);
    rig
}

#[test]
fn what_never_arrived_is_sent_again_oldest_first() {
    let mut ping = tried(7, "ping", 4, 503);
    ping["event"] = "ping".into();
    let deliveries = vec![
        tried(1, "fine", 10, 200),
        tried(2, "first", 9, 503),
        tried(3, "stored", 8, 0),
        tried(4, "mended", 7, 503),
        tried(5, "second", 6, 0),
        tried(6, "mended", 5, 200),
        ping,
        tried(8, "first", 3, 502),
    ];
    let rig = rig(1, deliveries);
    let (run, seen) = rig.call(REDELIVER, 0);
    assert_has(run.stdout, "2 webhook(s) sent again");
    assert_eq!(resent(&seen), ["2", "5"]);
    assert!(seen.iter().all(|seen| !seen.path().contains("hooks/90")), "that hook is another system's");
    assert_eq!(rig.rows(GAPS), [""; 0]);

    // One has arrived, and the other has left GitHub's list without.
    rig.import(&[webhook("first", time::now(), "created", &Alert::open(1))]);
    rig.github().deliveries.clear();
    assert_has(rig.call(REDELIVER, 0).0.stderr, "1 gap(s)");
    assert_eq!(rig.rows(GAPS), ["orgs/acme/hooks/91,second,0"]);
}

#[test]
fn an_outage_longer_than_github_remembers_is_recorded_once() {
    let rig = rig(10, vec![tried(1, "old", 73, 503), tried(2, "recent", 70, 503)]);
    for _ in 0..2 {
        assert_eq!(resent(&rig.call(REDELIVER, 0).1), ["2"]);
    }
    assert_eq!(rig.rows(GAPS), ["orgs/acme/hooks/91,,6", "orgs/acme/hooks/91,old,0"]);
}

#[test]
fn a_failed_redelivery_does_not_stop_the_walk() {
    let rig = Rig::new(&[(7, "acme/web", 1)]);
    rig.github().deliveries = vec![tried(1, "a", 2, 503), tried(2, "b", 1, 503)];
    assert_has(rig.call(REDELIVER, 1).0.stderr, "set `hooks` in [dependabot]");
    assert_eq!(rig.alerts(), ["7#1 open"]);

    rig.configure("[dependabot]\nhooks = [\"orgs/acme/hooks/91\"]");
    rig.services.hook(|_, seen| seen.path().ends_with("/1/attempts").then(|| Answer::error(422, "Not now")));
    let (run, seen) = rig.call(REDELIVER, 1);
    assert_has(run.stderr, "Not now");
    assert_eq!(resent(&seen), ["1", "2"]);
}

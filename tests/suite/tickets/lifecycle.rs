//! A ticket follows its alert, and what a person did to it stands.

use super::mock::Kind;
use super::{ALL, BOTH, Site, each, seen};
use crate::alerts::log::withdrawn;
use crate::support::assert_has;

#[test]
fn each_ticket_closes_for_the_true_reason() {
    each(ALL, |site| {
        let mut log = [1, 2, 3, 4, 42].map(|number| seen(number, "open", 1)).to_vec();
        log.extend([seen(5, "open", 1), seen(5, "fixed", 2), seen(6, "open", 1), seen(6, "missing", 2)]);
        assert_has(site.follow(&log), "5 created");

        let log =
            [seen(1, "fixed", 3), seen(2, "dismissed", 3), seen(3, "withdrawn", 3), seen(4, "missing", 3)];
        site.sandbox.import(&[&log[..], &[withdrawn("d-1", 3), withdrawn("d-1", 4)]].concat());
        assert_eq!(site.error_count(), "4");
        assert_has(site.tickets(), "4 closed");
        let gone = "not_planned [upstream_withdrawn] 1";
        assert_eq!(
            site.shown(),
            ["completed [fixed] 1", "not_planned [dismissed] 1", gone, "open [] 0", gone]
        );
        assert_eq!((site.statuses(), site.error_count()), (vec!["done".to_owned(); 5], "0".into()));
        let id = if site.kind == Kind::GitHub { "acme/security#3" } else { "SEC-3" };
        assert_eq!(
            site.sandbox.rows("select ticket_id from dependabot_alert_tombstone where alert_number = 3"),
            [id]
        );

        site.tracker.server.take_seen();
        assert_has(site.follow(&[seen(3, "open", 9)]), "nothing to change");
        assert!(site.tracker.server.take_seen().len() <= 2, "a login and a listing");
    });
}

#[test]
fn a_ticket_reopens_however_often_and_a_later_withdrawal_only_labels_it() {
    each(BOTH, |site| {
        let steps = [
            ("open", "open [] 0"),
            ("fixed", "completed [fixed] 1"),
            ("open", "open [] 1"),
            ("dismissed", "not_planned [dismissed] 2"),
            ("open", "open [] 2"),
            ("dismissed", "not_planned [dismissed] 3"),
            ("fixed", "completed [fixed] 3"),
            ("withdrawn", "completed [fixed upstream_withdrawn] 3"),
        ];
        for (day, (state, shown)) in (1..).zip(steps) {
            site.follow(&[seen(1, state, day)]);
            assert_eq!(site.shown(), [shown], "{state} on day {day}");
        }
        let outbox = "select concat_ws(' ', episode, desired_resolution, status) from ticket_outbox order by recorded_at";
        let wanted = [
            "0 open",
            "0 fixed",
            "1 open",
            "1 dismissed",
            "2 open",
            "2 dismissed",
            "2 fixed",
            "2 upstream_withdrawn",
        ];
        assert_eq!(site.sandbox.rows(outbox), wanted.map(|row| format!("{row} done")));
        assert_eq!(site.error_count(), "0");
    });
}

#[test]
fn a_fix_that_did_not_last_is_not_the_reason_of_a_later_withdrawal() {
    let site = Site::new(Kind::GitHub);
    site.follow(&[seen(1, "open", 1)]);
    site.follow(&[seen(1, "fixed", 2)]);
    site.follow(&[seen(1, "open", 3), seen(1, "withdrawn", 4)]);
    assert_eq!(site.shown(), ["not_planned [upstream_withdrawn] 2"]);
}

#[test]
fn what_a_person_closed_reopened_or_deleted_is_reported_and_left_alone() {
    each(BOTH, |site| {
        site.follow(&[1, 2, 3, 4].map(|number| seen(number, "open", 1)));
        site.follow(&[seen(3, "fixed", 2)]);
        let done = if site.kind == Kind::GitHub { "completed" } else { "Done" };
        site.board().issues[0].set_state(Some(done));
        site.board().issues[1].edit(|fields| fields.is_deleted = true);
        site.board().issues[2].set_state(None);
        site.board().issues[3].set_state(Some(done));
        let before = site.shown();

        let run = site.sandbox.run(&["tickets"]);
        assert_has(&run.stdout, "4 diverged");
        assert_has(&run.stderr, "is deleted or hidden, but acme/web#2 wants it open");
        assert_eq!((run.code, site.shown(), site.error_count()), (0, before, "4".into()));

        site.follow(&[seen(1, "fixed", 3), seen(2, "fixed", 3), seen(4, "dismissed", 3)]);
        assert_eq!(site.shown(), ["completed [fixed] 0", "open [] 0", "open [fixed] 1", "completed [] 0"]);
        assert_eq!(site.statuses(), ["done", "diverged", "diverged", "diverged"]);
    });
}

#[test]
fn many_tickets_are_adopted_by_marker_and_rechecked_through_one_listing() {
    each(ALL, |site| {
        let (place, done) =
            if site.kind == Kind::GitHub { ("acme/security", "completed") } else { ("SEC", "Done") };
        for number in 1..=230 {
            let body = serde_json::json!({"body": format!("<!-- vulnlake:7:{number} -->")});
            site.board().add(place, body, vec!["vulnlake".into(), format!("vulnlake-7-{number}")]);
            site.board().issues[number - 1].history[0].0 -= chrono::TimeDelta::days(1);
        }
        let log: Vec<_> = (1..=230).map(|number| seen(number, "open", 1)).collect();
        assert_has(site.follow(&log), ": 230 adopted\n");

        site.board().issues[0].set_state(Some(done));
        site.board().issues[1].edit(|fields| fields.is_deleted = true);
        site.tracker.server.take_seen();
        assert_has(site.tickets(), "1 diverged");
        assert!(site.tracker.server.take_seen().len() <= 3, "a login, a listing and the ticket that changed");
        assert_has(site.sandbox.ok(&["tickets", "--full"]), "2 diverged");
    });
}

#[test]
fn the_ticket_tables_pass_verify_and_outlast_compaction() {
    let site = Site::new(Kind::GitHub);
    site.follow(&[seen(1, "open", 1), seen(2, "open", 1)]);
    site.follow(&[seen(1, "fixed", 2)]);
    let attempts = "select status from ticket_attempt where alert_number = 1 order by lake_commit";
    site.sandbox.ok(&["compact"]);
    site.sandbox.ok(&["verify"]);
    assert_eq!(site.sandbox.rows(attempts), ["leased", "done", "leased", "done"]);
    assert_has(site.follow(&[seen(2, "fixed", 2)]), ": 1 closed\n");
}

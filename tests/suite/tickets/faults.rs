//! Lost replies, limits, odd workflows, and runs that race or are killed.

use std::thread::sleep;
use std::time::{Duration, Instant};

use super::mock::{Fault, Kind};
use super::{ALL, BOTH, Site, each, seen};
use crate::support::assert_has;

const HOUR: Duration = Duration::from_hours(1);

fn wait_until(is_true: impl Fn() -> bool) {
    let started = Instant::now();
    while !is_true() {
        assert!(started.elapsed() < Duration::from_mins(2), "it never happened");
        sleep(Duration::from_millis(5));
    }
}

#[test]
fn two_runs_at_once_against_a_slow_jira_make_one_issue() {
    let site = Site::new(Kind::Cloud);
    site.board().lag = HOUR;
    site.board().faults = Some(Box::new(|_| Some(Fault::Slow(Duration::from_millis(300)))));
    for (day, state, shown) in [(1, "open", "open [] 0"), (2, "fixed", "completed [fixed] 1")] {
        site.sandbox.import(&[seen(1, state, day)]);
        for mut run in [site.spawn(), site.spawn()] {
            assert!(run.wait().unwrap().success());
        }
        assert_eq!(site.shown(), [shown]);
    }
}

#[test]
fn a_run_killed_just_after_its_create_then_repeated_makes_one_issue() {
    each(BOTH, |site| {
        site.sandbox.import(&[seen(1, "open", 1)]);
        site.board().lag = HOUR;
        site.board().fail("issue", 1, Fault::Slow(HOUR));
        let mut run = site.spawn();
        wait_until(|| !site.board().issues.is_empty());
        run.kill().and_then(|()| run.wait()).unwrap();

        assert_has(site.tickets(), "1 waiting");
        site.board().lag = Duration::ZERO;
        assert_has(site.follow(&[seen(1, "withdrawn", 2)]), "1 closed, 1 adopted");
        assert_eq!(site.shown(), ["not_planned [upstream_withdrawn] 1"]);
    });
}

#[test]
fn after_a_lost_reply_the_ticket_is_adopted_even_without_its_labels() {
    let site = Site::new(Kind::GitHub);
    site.sandbox.import(&[seen(1, "open", 1)]);
    site.board().drops_labels = true;
    site.board().fail("issue", 1, Fault::LoseReply);
    assert_has(site.sandbox.fails(&["tickets"]), "the ticket of acme/web#1 is unconfirmed");
    assert_eq!(site.statuses(), ["unconfirmed"]);
    assert_has(site.tickets(), "1 adopted");
    assert_eq!((site.shown(), site.statuses()), (vec!["open [] 0".into()], vec!["done".into()]));
}

#[test]
fn a_create_that_never_arrived_is_repeated_only_after_the_lease_and_the_lag() {
    let site = Site::new(Kind::Cloud);
    site.configure("lease = \"6s\"\nsearch_lag = \"1h\"", "");
    site.sandbox.import(&[seen(1, "open", 1), seen(2, "open", 1)]);
    site.board().fail("issue", 2, Fault::Drop);
    site.sandbox.fails(&["tickets"]);
    sleep(Duration::from_secs(6));
    assert_has(site.tickets(), "2 waiting");
    site.configure("search_lag = \"1ms\"", "");
    assert_has(site.follow(&[seen(2, "fixed", 2)]), ": 1 created\n");
    assert_eq!((site.shown(), site.statuses()), (vec!["open [] 0".into()], vec!["done".into()]));
}

#[test]
fn lost_replies_while_closing_repeat_no_comment() {
    each(ALL, |site| {
        site.follow(&[seen(1, "open", 1)]);
        let is_lost =
            |path: &str| ["transitions", "comment", "comments"].iter().any(|end| path.ends_with(end));
        site.board().faults = Some(Box::new(move |seen| {
            (seen.method == "POST" && is_lost(seen.path())).then_some(Fault::LoseReply)
        }));
        site.follow(&[seen(1, "dismissed", 2)]);
        assert_eq!(site.shown(), ["not_planned [dismissed] 1"]);
    });
}

#[test]
fn a_short_limit_is_waited_out_but_nothing_is_sent_late_in_a_lease() {
    each(BOTH, |site| {
        site.sandbox.import(&[seen(1, "open", 1), seen(2, "open", 1)]);
        site.board().fail("issue", 1, Fault::Throttle(400));
        assert_has(site.sandbox.fails(&["tickets"]), "rate-limited");
        assert_eq!(site.statuses(), ["failed", "pending"]);

        site.board().fail("issue", 1, Fault::Throttle(1));
        site.tracker.server.take_seen();
        assert_has(site.tickets(), "2 created");
        let mut creates = site.tracker.server.take_seen();
        creates.retain(|seen| seen.method == "POST" && seen.path().contains("issue"));
        assert!(creates[1].at - creates[0].at >= Duration::from_secs(1));
    });
}

#[test]
fn an_expired_token_is_an_error_and_not_an_empty_tracker() {
    each(ALL, |site| {
        site.follow(&[seen(1, "open", 1)]);
        site.sandbox.import(&[seen(2, "open", 1)]);
        site.board().is_token_expired = site.kind != Kind::Cloud;
        site.board().expires_after_login = true;
        assert_has(site.sandbox.fails(&["tickets"]), "expired");
        assert_eq!(site.statuses(), ["done", "pending"]);
    });
}

#[test]
fn a_ticket_that_jira_created_despite_a_failed_login_is_not_created_again() {
    let site = Site::new(Kind::Cloud);
    site.sandbox.import(&[seen(1, "open", 1)]);
    site.board().lag = HOUR;
    site.board().fail("issue", 1, Fault::Anonymous);
    site.sandbox.run(&["tickets"]);
    site.tickets();
    assert_eq!(site.shown(), ["open [] 0"]);
}

#[test]
fn one_failing_ticket_does_not_stop_the_rest() {
    let site = Site::new(Kind::Cloud);
    site.follow(&[1, 2, 3].map(|number| seen(number, "open", 1)));
    site.board().without_transitions = vec![1, 2];
    site.board().fail("issue", 1, Fault::Refuse);
    site.sandbox.import(&[1, 2, 3].map(|number| seen(number, "dismissed", 2)));
    site.sandbox.import(&[seen(4, "open", 2), seen(5, "open", 2)]);
    assert_has(
        site.sandbox.fails(&["tickets"]),
        "SEC-1 of acme/web#1: Jira offers no transition that closes it",
    );
    assert_eq!(site.statuses(), ["failed", "failed", "done", "failed", "done"]);
    assert_eq!(site.error_count(), "2");

    site.board().without_transitions.clear();
    site.board().issues[1].set_state(Some("Duplicate"));
    site.tickets();
    assert_eq!(site.shown()[..2], ["not_planned [dismissed] 1", "Duplicate [] 0"]);
    assert_eq!(site.statuses(), ["done", "diverged", "done", "done", "done"]);
}

#[test]
fn where_the_resolution_is_not_on_the_screen_the_label_tells_the_reason() {
    let site = Site::new(Kind::Cloud);
    site.follow(&[1, 2, 3].map(|number| seen(number, "open", 1)));
    site.board().forced_resolution = Some(None);
    site.follow(&[seen(1, "withdrawn", 2)]);
    site.board().forced_resolution = Some(Some("Done"));
    site.follow(&[seen(2, "fixed", 2), seen(3, "withdrawn", 2)]);
    let shown = ["closed [upstream_withdrawn] 1", "completed [fixed] 1", "completed [upstream_withdrawn] 1"];
    assert_eq!(site.shown(), shown);
    assert_eq!(site.statuses(), ["done", "done", "diverged"], "Jira's reports would count the last as done");

    site.configure("", "resolutions = { dismissed = \"Done\", upstream_withdrawn = \"Done\" }");
    assert_has(site.tickets(), "nothing to change");
    assert_eq!(site.shown(), shown);
}

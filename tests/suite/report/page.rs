//! What the page says.

use chrono::{Days, Utc};
use itertools::Itertools;

use super::{lake, opened, report, with_pseudonyms};
use crate::support::records::osv;
use crate::support::{Sandbox, assert_has};

/// The words of some HTML, one blank apart.
fn words(html: &str) -> String {
    html.split('<')
        .flat_map(|part| part.split_once('>').map_or("", |(_, text)| text).split_whitespace())
        .join(" ")
}

fn section(html: &str, id: &str) -> String {
    words(html.split_once(&format!("<section id=\"{id}\"")).unwrap().1.split_once("</section>").unwrap().0)
}

fn day(days_ago: u64) -> String {
    (Utc::now() - Days::new(days_ago)).format("%-d %b %Y").to_string()
}

#[test]
fn the_figures_are_those_worked_out_by_hand() {
    let html = report(&lake(), &[]);
    for part in [
        "4 exposures are open. 1 is known to be exploited.",
        "Open 4 1 from the last 7 days",
        "Past due 1 2 more due in 7 days Fixed 2",
        "1 alert has been missing for over a week",
    ] {
        assert_has(words(&html), part);
    }
    let first = section(&html, "first");
    let order = first.split(' ').filter_map(|word| word.strip_prefix("CVE-2026-000")).join("");
    assert_eq!(order, "1234", "KEV, then a high EPSS, then severity");
    assert_has(first, "13 days late");

    let teams = section(&html, "teams");
    assert_has(&teams, &format!("{}: 2 critical, 1 high {}: 2 critical, 2 high", day(16), day(15)));
    assert_has(&teams, &format!("{}: none {}: 1 overdue", day(31), day(30)));
    assert_has(&teams, &format!("{}: 1 overdue {}: none", day(21), day(20)));
    assert_has(&teams, &format!("{}: none {}: 1 overdue", day(14), day(13)));
    assert_has(&teams, "1 critical 1 high 1 medium 1 low 4 1 1 13 days");
    assert_has(section(&html, "closed"), "fixed 2 dismissed 1 withdrawn 1");
    assert_has(section(&html, "resolve"), "high 2 25 days 37 days 50%");
    assert_has(section(&html, "suppressions"), "CVE-2026-0007 tea low acme/pay pay-oncall not used");
    assert_has(section(&html, "coverage"), "Repositories covered 0 of 2");
    let sync = section(&html, "sync");
    assert_has(&sync, "410 1 Missing candidates 1 Duplicate deliveries 0 Late snapshots ignored 1");
    assert_has(&sync, "acme/web #4 tea 9 days");
    assert_has(section(&html, "changes"), "created 1");

    for unsafe_text in ["<script", "<img", "Store <b>", "javascript:", "\u{202e}"] {
        assert!(!html.contains(unsafe_text), "{unsafe_text}");
    }
}

#[test]
fn a_team_and_a_period_narrow_it() {
    let sandbox = lake();
    let html = report(&sandbox, &["--team", "PAYMENTS", "--period", "10d"]);
    assert_has(words(&html), "Nothing is open in what can be seen.");
    assert_has(section(&html, "closed"), "fixed 1 dismissed 1 withdrawn 1");
    assert!(!words(&html).contains("acme/web"));
    let dates = format!("{}..{}", day(25), day(6));
    assert_has(
        section(&report(&sandbox, &["--period", &dates]), "closed"),
        "fixed 1 dismissed 0 withdrawn 0",
    );

    let refusal = |flags: &[&str]| sandbox.run(&[&["report", "--out", "no.html"], flags].concat()).stderr;
    assert_has(refusal(&["--team", "pay"]), "name one of Payments, Store <b>, unowned");
    assert_has(refusal(&["--period", "6m"]), "such as 30d or 6months");
    assert_has(refusal(&["--period", "9999years"]), "give a shorter one");
    assert_has(refusal(&["--period", "2999-01-01"]), "give an earlier first day");
    assert!(!sandbox.path("no.html").exists());
}

#[test]
fn as_of_shows_what_was_known_then() {
    let sandbox = Sandbox::new();
    sandbox.import(&[osv("GHSA-a", 1, &[])]);
    sandbox.import(&[opened((1, 1), "high", 1)]);
    assert_has(words(&report(&sandbox, &[])), "1 exposure is open. None is past due.");
    let then = words(&report(&sandbox, &["--as-of", "1"]));
    assert_has(&then, "Nothing is being watched yet.");
    assert_has(&then, "from commit 1 ");
}

#[test]
fn a_suppression_says_who_why_and_until_when() {
    let html = report(&Sandbox::with_sample_project(), &["--team", "platform"]);
    assert_has(
        section(&html, "suppressions"),
        "kiosk platform-oncall suppressed The kiosk unpacks only archives that we sign. 30 Jun 2099",
    );
}

#[test]
fn pseudonyms_leave_no_name() {
    let html = report(&with_pseudonyms(lake()), &[]);
    assert_has(section(&html, "first"), " p-");
    assert!(!html.contains("acme") && !html.contains("secret/"));
}

//! Importing the tickets that a team already has.

use serde_json::Value;

use super::mock::Kind;
use super::{BOTH, Site, each, seen};
use crate::support::assert_has;

#[test]
fn linked_tickets_are_looked_after_and_not_opened_again() {
    each(BOTH, |site| {
        let (place, name, link, done) = match site.kind {
            Kind::GitHub => {
                ("acme/security", "Acme/Security#", "https://github.com/acme/security/issues/", "completed")
            }
            _ => ("SEC", "sec-", "https://jira.example.com/browse/SEC-", "Done"),
        };
        (0..3).for_each(|_| _ = site.board().add(place, Value::Null, Vec::new()));
        site.board().issues[2].set_state(Some(done));
        site.sandbox.import(&[
            seen(1, "open", 1),
            seen(2, "withdrawn", 1),
            seen(3, "open", 1),
            seen(4, "open", 1),
        ]);
        let sheet = format!(
            "\u{feff}Our tickets\r\n\r\nTicket;Alert\r\n{name}1;ACME/web#1\r\n\
             {link}2;https://github.com/acme/web/security/dependabot/2\r\n{name}3;acme/web#3\r\n;acme/web#4\r\n"
        );
        site.sandbox.write("links.csv", sheet);
        assert_has(site.sandbox.ok(&["tickets", "import", "links.csv"]), "3 linked, 0 unchanged");
        site.tickets();
        assert_eq!(
            site.shown(),
            ["open [] 0", "not_planned [upstream_withdrawn] 1", "completed [] 0", "open [] 0"]
        );
        assert_eq!(site.statuses(), ["done", "done", "diverged", "done"]);
        assert_has(site.sandbox.ok(&["tickets", "import", "links.csv"]), "0 linked, 3 unchanged");
    });
}

#[test]
fn a_link_that_cannot_hold_is_named_by_its_line() {
    let site = Site::new(Kind::Cloud);
    site.sandbox.import(&[seen(1, "open", 1), seen(2, "open", 1)]);
    let sheet = "repository,alert_number,ticket_id\nacme/web,1,SEC-1\nacme/web,2,SEC-1\nacme/web,1,SEC-2\nacme/web,9,SEC-3\n";
    site.sandbox.write("links.csv", sheet);
    let errors = site.sandbox.fails(&["tickets", "import", "links.csv"]);
    assert_has(&errors, "links.csv: line 3: SEC-1 belongs to another alert");
    assert_has(&errors, "line 4: acme/web#1 is linked to SEC-1 further up");
    assert_has(&errors, "line 5: the lake has no alert acme/web#9");
    assert_eq!(
        site.sandbox.rows("select alert_number, ticket_id from ticket_outbox order by 1"),
        ["1,SEC-1", "2,"]
    );

    site.sandbox.write("links.csv", "alert,ticket\nacme/web#2,12\n");
    assert_has(
        site.sandbox.fails(&["tickets", "import", "links.csv"]),
        "links.csv: line 2: \"12\" is not a ticket",
    );
}

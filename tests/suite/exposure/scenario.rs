//! Three teams in January 2026. Every expected row follows from docs/exposure.md and the default days.
//!
//! | Alert | Repository | Story |
//! |---|---|---|
//! | 1 | pay-api | critical, created on the 1st, first seen on the 5th, open |
//! | 2 | pay-api | high, created on the 2nd, fixed on the 10th, reopened on the 20th |
//! | 3 | pay-api | critical, created on the 1st, withdrawn on the 15th |
//! | 4 | shop, renamed web-shop | medium and in KEV, created on the 3rd, open |
//! | 5 | web-shop | critical, created on the 2nd, fixed on the 12th |
//! | 6 | tools, unreadable | low, created on the 4th, missing since the 9th |
//! | 7 | legacy, archived | critical, created on the 1st, open |
//! | 8 | labs/demo, no owner | high, created on the 6th, dismissed on the 8th |

use vulnlake::alert::repository::{REPOSITORY, Sighting};
use vulnlake::time;

use super::{Alert, date, lake_of};
use crate::support::records::{day, kev};
use crate::support::{Sandbox, assert_has, block_on};

const OWNERS: &str = "repository,team\nacme/*,platform\nacme/pay-*,payments\nacme/web-*,web\n";
const PAY: (i64, &str) = (1, "acme/pay-api");
const SHOP: (i64, &str) = (2, "acme/web-shop");
const TOOLS: (i64, &str) = (3, "acme/tools");
const LEGACY: (i64, &str) = (4, "acme/legacy");

/// What `sync dependabot` would have recorded on the 21st.
fn record_repositories(sandbox: &Sandbox) {
    let at = time::parse(&day(21)).unwrap();
    let sighting = |(repository_id, name): (i64, &str), is_archived, reason: Option<&str>| Sighting {
        repository_id,
        repository_name: name.into(),
        is_archived,
        is_private: Some(true),
        unreadable_reason: reason.map(String::from),
        target: "acme".into(),
        last_walk_at: reason.is_none().then_some(at),
        observed_at: at,
    };
    let rows = [
        sighting(PAY, false, None),
        sighting(SHOP, false, None),
        sighting(TOOLS, false, Some("alerts are disabled")),
        sighting(LEGACY, true, None),
    ];
    block_on(async || {
        let transaction = lake_of(sandbox).begin("sync").await.unwrap();
        transaction.put(&REPOSITORY, rows).unwrap();
        assert!(transaction.commit().await.unwrap().is_settled());
    });
}

fn january() -> Sandbox {
    let (reopened, withdrawn) = (Alert::new(PAY, 2, "high", 2), Alert::new(PAY, 3, "critical", 1));
    let (late, missing) = (Alert::new(SHOP, 5, "critical", 2), Alert::new(TOOLS, 6, "low", 4));
    let dismissed = Alert::new((5, "labs/demo"), 8, "high", 6);
    let sandbox = Sandbox::new();
    sandbox.write("owners.csv", OWNERS);
    sandbox.ok(&["import", "owners.csv"]);
    sandbox.import(&[Alert::new((2, "acme/shop"), 4, "medium", 3).is("open", 3)]);
    sandbox.import(&[
        Alert::new(PAY, 1, "critical", 1).is("open", 5),
        reopened.is("open", 5),
        reopened.is("fixed", 10),
        reopened.is("open", 20),
        withdrawn.is("open", 5),
        withdrawn.answered("api_410", 15),
        late.is("fixed", 12),
        missing.is("open", 5),
        missing.answered("api_404", 9),
        Alert::new(LEGACY, 7, "critical", 1).is("open", 5),
        dismissed.is("open", 6),
        dismissed.is("dismissed", 8),
    ]);
    sandbox.import(&[kev(21, &["CVE-2026-0004"])]);
    record_repositories(&sandbox);
    sandbox
}

fn exposure() -> String {
    let (opened, due) = (date("opened_at"), date("due_at"));
    format!(
        "select alert_number, repository_name, team, {opened}, {due}, is_kev, is_missing from exposure order by 1"
    )
}

const OPEN: [&str; 4] = [
    "1,acme/pay-api,payments,01-01,01-08,false,false",
    "2,acme/pay-api,payments,01-20,02-19,false,false",
    "4,acme/web-shop,web,01-03,01-10,true,false",
    "6,acme/tools,platform,01-04,07-03,false,true",
];

#[test]
fn what_is_open_has_a_team_and_a_due_date_and_is_published() {
    let sandbox = january();
    assert_eq!(sandbox.rows(&exposure()), OPEN);
    assert_eq!(sandbox.run(&["sql", "--fail-if-rows", "select 1 from exposure where is_overdue"]).code, 3);
    sandbox.ok(&["compact"]);
    assert_eq!(sandbox.rows(&exposure()), OPEN);
    for view in ["owner", "sla", "repository", "exposure", "sla_breach", "time_to_resolve", "exposure_daily"]
    {
        assert!(sandbox.path(&format!("lake/published/{view}/data.parquet")).exists(), "{view}");
    }
}

#[test]
fn coverage_names_what_cannot_be_seen() {
    let sandbox = january();
    assert_eq!(
        sandbox.rows("select repository_name, team, coverage, unreadable_reason from repository order by 1"),
        [
            "acme/legacy,platform,archived,",
            "acme/pay-api,payments,covered,",
            "acme/tools,platform,unreadable,alerts are disabled",
            "acme/web-shop,web,covered,",
            "labs/demo,unowned,not_walked,",
        ]
    );
    assert_has(sandbox.ok(&["status"]), "2 of 4 repositories covered");
}

#[test]
fn a_rename_and_a_new_sheet_move_an_alert_and_the_past_stays() {
    let sandbox = january();
    sandbox.write("owners.csv", format!("{OWNERS}acme/web-shop,payments\n"));
    assert_has(sandbox.ok(&["import", "owners.csv"]), "Commit 6: 0 new, 1 changed");
    let sql = "select repository_name, team from exposure where alert_number = 4";
    let at = |commit| sandbox.ok(&["sql", "--format", "csv", "--as-of", commit, sql]);
    assert_has(at("2"), "acme/shop,platform");
    assert_has(at("3"), "acme/web-shop,web");
    assert_has(at("6"), "acme/web-shop,payments");
}

#[test]
fn a_withdrawn_alert_is_neither_a_breach_nor_a_fix() {
    let sandbox = january();
    assert_eq!(
        sandbox.rows("select alert_number, status from sla_breach where due_at < '2026-02-01' order by 1"),
        ["1,open", "4,open", "5,fixed"]
    );
    assert_eq!(
        sandbox.rows(
            "select alert_number, team, days_to_resolve, is_within_sla from time_to_resolve order by 1"
        ),
        ["2,payments,8.0,true", "5,web,10.0,false"]
    );
}

#[test]
fn daily_counts_follow_each_opening_and_closing() {
    let sql = "select team, severity, string_agg(cast(open_count as text), '' order by day)
               from exposure_daily where day <= '2026-01-21' or day = current_date group by 1, 2 order by 1, 2";
    // A digit a day, from the pair's first day to the 21st, and one for today.
    assert_eq!(
        january().rows(sql),
        [
            "payments,critical,2222222222222211111111",
            "payments,high,111111110000000000111",
            "platform,low,1111111111111111111",
            "unowned,high,11000000000000000",
            "web,critical,111111111100000000000",
            "web,medium,11111111111111111111",
        ]
    );
}

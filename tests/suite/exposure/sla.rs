//! The clock, and where the days to fix come from.

use serde_json::json;

use super::{Alert, date};
use crate::support::records::{day, with};
use crate::support::{MemoryLake, Sandbox, assert_has};

const HIGH: Alert = Alert { repository: (1, "acme/web"), number: 1, severity: "high", created: 1 };

fn clocks(lake: &MemoryLake, view: &str) -> Vec<String> {
    lake.rows(&format!("select {}, {} from {view} order by 1", date("opened_at"), date("due_at")))
}

#[test]
fn a_changed_severity_moves_the_due_date_but_not_the_start() {
    let lake = MemoryLake::new();
    lake.import(&[HIGH.is("open", 2), Alert { severity: "critical", ..HIGH }.is("open", 20)]);
    assert_eq!(clocks(&lake, "exposure"), ["01-01 01-08"]);
}

#[test]
fn reopening_starts_a_new_clock_and_keeps_the_old_breach() {
    let (lake, alert) = (MemoryLake::new(), Alert { severity: "critical", ..HIGH });
    lake.import(&[alert.is("open", 1), alert.is("dismissed", 10), alert.is("open", 12)]);
    lake.import(&[alert.answered("list_absent", 13), alert.is("open", 14)]);
    assert_eq!(clocks(&lake, "sla_breach"), ["01-01 01-08", "01-12 01-19"]);
    // A withdrawal says that the alert was never right.
    lake.import(&[alert.answered("api_410", 25)]);
    assert_eq!(clocks(&lake, "sla_breach"), [""; 0]);
}

#[test]
fn a_fix_stays_on_time_when_the_alert_vanishes_or_kev_lists_it_later() {
    let lake = MemoryLake::new();
    lake.import(&[HIGH.is("open", 1), HIGH.is("fixed", 15), HIGH.answered("list_absent", 16)]);
    let entry = with(json!({"cveID": HIGH.cve()}), json!({"dateAdded": "2026-01-20"}));
    lake.import(&[json!({"dateReleased": day(20), "vulnerabilities": [entry]})]);
    assert_eq!(clocks(&lake, "time_to_resolve"), ["01-01 01-31"]);
    assert_eq!(clocks(&lake, "exposure"), [""; 0]);
}

#[test]
fn the_config_applies_at_once_and_publishing_records_it() {
    let sandbox = Sandbox::new();
    sandbox.import(&[HIGH.is("open", 1)]);
    let policy = "select high, low, source from sla";
    assert_eq!(sandbox.rows(policy), ["30,180,default"]);

    sandbox.write("vulnlake.toml", "[sla]\nhigh = 10\n");
    assert_eq!(sandbox.rows(&format!("select {} from exposure", date("due_at"))), ["01-11"]);
    assert_has(sandbox.ok(&["publish"]), "Published commit 2");
    assert_has(sandbox.ok(&["publish"]), "Published commit 2");

    sandbox.write("vulnlake.toml", "[sla]\nhigh = 5\n");
    sandbox.write("owners.csv", "repository,team\n*,web\n");
    sandbox.ok(&["import", "owners.csv"]);
    assert_eq!(sandbox.rows(policy), ["5,180,config"]);
    assert_has(sandbox.ok(&["sql", "--format", "csv", "--as-of", "2", policy]), "10,180,lake");
    sandbox.write("vulnlake.toml", "");
    assert_eq!(sandbox.rows(policy), ["10,180,lake"]);

    for wrong in ["high = -1", "urgent = 1"] {
        sandbox.write("vulnlake.toml", format!("[sla]\n{wrong}\n"));
        assert_has(sandbox.fails(&["status"]), "vulnlake.toml, line 2");
    }
}

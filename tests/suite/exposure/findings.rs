//! Findings as exposure, alone and together with alerts.

use serde_json::json;

use super::{Alert, date};
use crate::support::records::{osv, with};
use crate::support::{Sandbox, assert_has};

const ALERT: Alert = Alert { repository: (1, "acme/web"), number: 1, severity: "high", created: 1 };

/// Its advisory, which is that of [`ALERT`], affects `left` below 2.0.0.
fn lake() -> Sandbox {
    let range = json!({"type": "SEMVER", "events": [{"introduced": "0"}, {"fixed": "2.0.0"}]});
    let affected =
        json!({"affected": [{"package": {"ecosystem": "npm", "name": "left"}, "ranges": [range]}]});
    let sandbox = Sandbox::new();
    sandbox.import(&[with(osv("GHSA-2222-3333-0001", 1, &[&ALERT.cve()]), affected), ALERT.is("open", 1)]);
    sandbox.write("owners.csv", "repository,team\n*,anyone\nacme/web,web\nbatch,data\n");
    sandbox.ok(&["import", "owners.csv"]);
    sandbox
}

fn ship(sandbox: &Sandbox, version: &str, project: &str, repository: Option<&str>) {
    sandbox.write("purls.txt", format!("pkg:npm/left@{version}\n"));
    let tie = repository.into_iter().flat_map(|name| ["--repository", name]);
    sandbox
        .ok(&Vec::from_iter(["inventory", "add", "purls.txt", "--project", project].into_iter().chain(tie)));
}

const TODAY: &str =
    "select team, open_count from exposure_daily where day = current_date and open_count > 0 order by 1";

#[test]
fn an_alert_and_a_finding_of_one_repository_are_one_row() {
    let sandbox = lake();
    ship(&sandbox, "1.0.0", "site", Some("Acme/Web"));
    ship(&sandbox, "1.0.0", "batch", None);
    let open =
        "select repository_name, project, team, seen_by, alert_number, version, fixed_version, sla_days
                from exposure order by project";
    let batch = ",batch,data,finding,,1.0.0,2.0.0,90";
    assert_eq!(sandbox.rows(open), [batch, "acme/web,site,web,both,1,1.0.0,2.0.0,30"]);
    assert_eq!(sandbox.rows(&format!("select {} from sla_breach", date("opened_at"))), ["01-01"]);
    assert_eq!(sandbox.rows(TODAY), ["data,1", "web,1"]);
    assert_eq!(sandbox.rows("select sbom_age_days from repository"), ["0"]);

    sandbox.import(&[ALERT.is("dismissed", 5)]);
    assert_eq!(sandbox.rows(open), [batch, "acme/web,site,web,finding,,1.0.0,2.0.0,90"]);
    assert_eq!(sandbox.rows(TODAY), ["data,1", "web,1"]);
}

#[test]
fn another_affected_version_is_no_fix_and_keeps_the_clock() {
    let sandbox = lake();
    let is_first = |view| {
        let first = "(select min(first_seen_at) from finding)";
        sandbox.rows(&format!("select opened_at = {first} from {view} where project = 'batch'"))
    };
    ship(&sandbox, "1.0.0", "batch", None);
    ship(&sandbox, "1.1.0", "batch", None);
    assert_eq!(is_first("exposure"), ["true"]);
    assert_eq!(is_first("time_to_resolve"), [""; 0]);

    ship(&sandbox, "2.0.0", "batch", None);
    ship(&sandbox, "1.0.0", "batch", None);
    assert_eq!(is_first("exposure"), ["false"]);
    sandbox.ok(&["inventory", "remove", "batch"]);
    assert_eq!(is_first("time_to_resolve"), ["true"]);
}

#[test]
fn a_fix_that_both_saw_counts_once() {
    let sandbox = lake();
    ship(&sandbox, "1.0.0", "site", Some("Acme/Web"));
    let (mut fixed, now) = (ALERT.is("fixed", 2), json!(vulnlake::time::now()));
    (fixed["observed_at"], fixed["body"]["updated_at"]) = (now.clone(), now);
    sandbox.import(&[fixed]);
    ship(&sandbox, "2.0.0", "site", Some("Acme/Web"));
    assert_eq!(sandbox.rows("select seen_by, project, team from time_to_resolve"), ["both,site,web"]);
    assert_eq!(sandbox.rows(TODAY), [""; 0]);
}

#[test]
fn a_project_is_tied_only_to_a_repository_that_the_lake_knows() {
    let add = ["inventory", "add", "-", "--project", "site", "--repository", "acme/wbe"];
    assert_has(lake().fails(&add), "the lake knows no repository acme/wbe");
}

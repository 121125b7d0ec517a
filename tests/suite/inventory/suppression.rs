//! VEX statements and ignore lists, for scans and for tracked projects.

use std::time::Duration;

use serde_json::{Value, json};
use vulnlake::time;

use super::{history, lake_of, left_below, scanned, track};
use crate::support::Sandbox;
use crate::support::records::day;

const CVE: &str = "CVE-2030-0001";
const GHSA: &str = "GHSA-2222-2222-2222";

/// A lake with one advisory, and `bom.json` for an app that ships two affected versions.
fn sandbox() -> Sandbox {
    let sandbox = lake_of(&[left_below("2.0.0", GHSA, 1, &[CVE])]);
    sandbox.write("bom.json", bom().to_string());
    sandbox
}

fn bom() -> Value {
    json!({
        "bomFormat": "CycloneDX",
        "metadata": {"component": {"bom-ref": "app", "purl": "pkg:oci/shop@1.4"}},
        "components": [{"bom-ref": "old", "purl": "pkg:npm/left@1.0.0"}, {"purl": "pkg:npm/left@1.5.0"}],
    })
}

fn statement(status: &str, stated: u32, product: Value) -> Value {
    json!({
        "vulnerability": {"name": GHSA.to_lowercase()}, "status": status, "timestamp": day(stated),
        "justification": "vulnerable_code_not_in_execute_path", "products": [product],
    })
}

fn openvex(statements: &[Value]) -> String {
    json!({"author": "Security", "statements": statements}).to_string()
}

fn ignore(id: &str, expires: &str) -> String {
    format!("[[ignore]]\nid = '{id}'\npackage = 'pkg:npm/left'\nreason = 'accepted'\nexpires = '{expires}'\n")
}

/// The statuses of versions 1.0.0 and 1.5.0 under a file of statements.
fn statuses(sandbox: &Sandbox, statements: &str) -> String {
    sandbox.write("statements", statements);
    let rows = scanned(sandbox, &["bom.json", "--vex", "statements"], &["version", "status"]);
    rows.iter().map(|row| &row[6..]).collect::<Vec<_>>().join(" ")
}

#[test]
fn openvex_covers_what_it_names_and_no_more() {
    let sandbox = sandbox();
    let part_of = |product| json!({"@id": product, "subcomponents": [{"@id": "pkg:npm/left@1.5.0"}]});
    for (product, expected) in [
        (json!({"@id": "pkg:npm/left@1.0.0"}), "suppressed open"),
        (json!("pkg:npm/left"), "suppressed suppressed"),
        (json!({"identifiers": {"purl": "pkg:oci/shop"}}), "suppressed suppressed"),
        (part_of("pkg:oci/shop@1.4"), "open suppressed"),
        (part_of("pkg:oci/shop@1.3"), "open open"),
        (part_of("pkg:oci/billing"), "open open"),
        (json!("pkg:pypi/left"), "open open"),
    ] {
        assert_eq!(
            statuses(&sandbox, &openvex(&[statement("not_affected", 1, product.clone())])),
            expected,
            "{product}"
        );
    }
}

#[test]
fn the_latest_statement_stands_wherever_it_is_in_the_file() {
    let sandbox = sandbox();
    let lifted = statement("affected", 2, json!("pkg:npm/left@1.5.0"));
    let statements = [lifted, statement("not_affected", 1, json!("pkg:npm/left"))];
    assert_eq!(statuses(&sandbox, &openvex(&statements)), "suppressed open");
}

#[test]
fn cyclonedx_vex_works_beside_the_sbom_inside_it_and_as_xml() {
    let sandbox = sandbox();
    let analysed = |state, reference| json!([{"id": CVE, "analysis": {"state": state}, "affects": [{"ref": reference}]}]);
    let beside = |state, reference| {
        json!({"bomFormat": "CycloneDX", "vulnerabilities": analysed(state, reference)}).to_string()
    };
    assert_eq!(statuses(&sandbox, &beside("false_positive", "urn:cdx:0-0/1#old")), "suppressed open");
    assert_eq!(statuses(&sandbox, &beside("in_triage", "old")), "open open");
    let xml = format!(
        "<bom><vulnerabilities><vulnerability><id>{CVE}</id><analysis><state>not_affected</state></analysis><affects>\
         <target><ref>pkg:npm/left</ref><versions><version><version>1.5.0</version></version></versions></target>\
         </affects></vulnerability></vulnerabilities></bom>"
    );
    assert_eq!(statuses(&sandbox, &xml), "open suppressed");

    let mut inside = bom();
    inside["vulnerabilities"] = analysed("not_affected", "app");
    sandbox.write("bom.json", inside.to_string());
    assert_eq!(scanned(&sandbox, &["bom.json"], &["status"]), ["suppressed", "suppressed"]);
}

#[test]
fn an_ignored_finding_is_counted_and_passes_fail_on_until_it_expires() {
    let sandbox = sandbox();
    for (expires, code, counts) in
        [("2999-01-01", 0, "0 open, 2 suppressed"), ("2020-01-01", 3, "0 suppressed")]
    {
        sandbox.write("ignore.toml", ignore(CVE, expires));
        let run = sandbox.run(&["scan", "bom.json", "--ignore", "ignore.toml", "--fail-on", "low"]);
        assert!(run.code == code && run.stderr.contains(counts) && run.stdout.contains(CVE), "{run:?}");
    }
}

#[test]
fn a_tracked_statement_outlives_the_sbom_until_its_file_is_replaced() {
    let sandbox = sandbox();
    sandbox.write("vex.json", openvex(&[statement("not_affected", 1, json!("pkg:npm/left"))]));
    track(&sandbox, "other", "pkg:npm/left@1.0.0");
    sandbox.ok(&["inventory", "add", "bom.json", "--project", "web", "--vex", "vex.json"]);
    track(&sandbox, "web", "pkg:npm/left@1.6.0");
    let live = "select project, status, suppressed_by, suppressed_reason from finding where closed_at is null order by 1";
    assert_eq!(
        sandbox.rows(live),
        ["other,open,,", "web,suppressed,Security,vulnerable_code_not_in_execute_path"]
    );
    assert_eq!(sandbox.rows("select project, author, file_name from suppression"), ["web,Security,vex.json"]);

    let suppress = ["inventory", "suppress", "vex.json", "--project", "web"];
    assert!(sandbox.ok(&suppress).starts_with("Nothing to commit"));
    sandbox.write("vex.json", openvex(&[]));
    sandbox.ok(&suppress);
    assert_eq!(sandbox.rows(live), ["other,open,,", "web,open,,"]);
    assert_eq!(history(&sandbox).last().unwrap(), "suppressed,open,lifted");
}

#[test]
fn a_statement_for_all_projects_follows_an_alias_that_comes_later() {
    let sandbox = lake_of(&[left_below("2.0.0", GHSA, 1, &[])]);
    sandbox.write("ignore.toml", ignore(CVE, "2999-01-01"));
    sandbox.ok(&["inventory", "suppress", "ignore.toml", "--all-projects", "--by", "Security"]);
    track(&sandbox, "web", "pkg:npm/left@1.0.0");
    sandbox.import(&[left_below("2.0.0", GHSA, 2, &[CVE])]);
    let suppressed = sandbox.rows("select status, suppressed_by, suppressed_until from finding");
    assert_eq!(suppressed, ["suppressed,Security,2999-01-02T00:00:00Z"]);
    sandbox.ok(&["inventory", "suppress", "--all-projects", "--replace"]);
    assert_eq!(history(&sandbox), [",open,matched", "open,suppressed,suppressed", "suppressed,open,lifted"]);
}

#[test]
fn a_suppression_expires_without_a_commit() {
    let sandbox = sandbox();
    track(&sandbox, "web", "pkg:npm/left@1.0.0");
    // On a slow machine an entry can expire before it is stored. Then the next one lasts longer.
    let stored = (1..6).map(|step| time::now() + Duration::from_secs(1 << step)).find(|expires| {
        sandbox.write("ignore.toml", ignore(GHSA, &expires.to_rfc3339()));
        sandbox.ok(&["inventory", "suppress", "ignore.toml", "--project", "web"]).contains("1 suppressed")
    });
    std::thread::sleep((stored.unwrap() - time::now()).to_std().unwrap_or_default());
    assert_eq!(sandbox.rows("select status from finding"), ["open"]);
    let expired = [",open,matched", "open,suppressed,suppressed", "suppressed,open,expired"];
    assert_eq!(history(&sandbox), expired);
    track(&sandbox, "web", "pkg:npm/left@2.0.0");
    assert_eq!(history(&sandbox), [&expired[..], &["open,fixed,package_changed"]].concat());
}

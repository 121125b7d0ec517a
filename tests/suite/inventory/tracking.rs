//! The findings of tracked projects, as advisories and projects change.

use itertools::Itertools;
use serde_json::{Value, json};

use super::{entry, history, lake_of, left_below, track};
use crate::support::Sandbox;
use crate::support::records::{day, nvd, osv, with};

const CVE: &str = "CVE-2030-0001";
const GHSA: &str = "GHSA-2222-2222-2222";

fn findings(sandbox: &Sandbox) -> Vec<String> {
    sandbox.rows("select project, version, canonical_id, status from finding order by 1, 2, 3")
}

#[test]
fn a_withdrawal_ends_the_finding_and_keeps_the_advisory() {
    let affected =
        json!({"affected": [entry("Maven", "io.lettuce:lettuce-core", "introduced=0 fixed=6.5.1.RELEASE")]});
    let sandbox = lake_of(&[with(osv(GHSA, 1, &[]), affected.clone())]);
    track(&sandbox, "web", "pkg:maven/io.lettuce/lettuce-core@6.4.2.RELEASE");
    assert_eq!(sandbox.rows("select status, fixed_version from finding"), ["open,6.5.1.RELEASE"]);
    sandbox.import(&[with(with(osv(GHSA, 2, &[]), affected.clone()), json!({"withdrawn": day(2)}))]);
    assert_eq!(sandbox.rows("select status, closed_at > opened_at from finding"), ["withdrawn,true"]);
    assert_eq!(
        sandbox.rows("select change_type from advisory_change order by changed_at"),
        ["created", "withdrawn"]
    );

    sandbox.import(&[with(osv(GHSA, 3, &[]), affected)]);
    assert_eq!(sandbox.rows("select status, opened_at > first_seen_at from finding"), ["open,true"]);
    assert_eq!(
        history(&sandbox),
        [",open,matched", "open,withdrawn,no_longer_affected", "withdrawn,open,matched"]
    );
}

#[test]
fn a_withdrawal_that_drops_aliases_and_packages_still_ends_the_one_finding() {
    for (others, canonical_id) in [(vec![], GHSA), (vec![nvd(CVE, 1)], CVE)] {
        let sandbox = lake_of(&[vec![left_below("2.0.0", GHSA, 1, &[CVE])], others].concat());
        track(&sandbox, "web", "pkg:npm/left@1.0.0");
        sandbox.import(&[with(osv(GHSA, 2, &[]), json!({"withdrawn": day(2)}))]);
        assert_eq!(findings(&sandbox), [format!("web,1.0.0,{canonical_id},withdrawn")]);
        assert_eq!(history(&sandbox), [",open,matched", "open,withdrawn,no_longer_affected"]);
    }
}

#[test]
fn a_finding_stays_open_while_any_record_covers_the_version() {
    let sandbox = lake_of(&[left_below("2.0.0", GHSA, 1, &[CVE]), left_below("2.0.0", "TEST-1", 1, &[CVE])]);
    track(&sandbox, "web", "pkg:npm/left@1.0.0");
    assert_eq!(
        sandbox.rows("select source, source_id from finding_match order by 2"),
        [&format!("osv,{GHSA}"), "osv,TEST-1"]
    );
    sandbox.import(&[with(osv(GHSA, 2, &[]), json!({"withdrawn": day(2)}))]);
    sandbox.import(&[left_below("nightly", "TEST-1", 2, &[CVE])]);
    assert_eq!(findings(&sandbox), [format!("web,1.0.0,{CVE},open")]);
    sandbox.import(&[left_below("1.0.0", "TEST-1", 3, &[CVE])]);
    assert_eq!(findings(&sandbox), [format!("web,1.0.0,{CVE},withdrawn")]);
}

#[test]
fn a_project_is_known_before_any_advisory_and_matched_when_one_comes() {
    let sandbox = Sandbox::new();
    track(&sandbox, "web", "pkg:npm/left@1.0.0 pkg:npm/right@%5E1.0.0");
    track(&sandbox, "api", "pkg:npm/left@3.0.0");
    let components =
        "select project, package_name, version, unchecked_reason from inventory_component order by 1, 2";
    assert_eq!(
        sandbox.rows(components),
        ["api,left,3.0.0,", "web,left,1.0.0,", "web,right,^1.0.0,no exact version"]
    );
    sandbox.import(&[left_below("2.0.0", GHSA, 1, &[])]);
    assert_eq!(findings(&sandbox), [format!("web,1.0.0,{GHSA},open")]);

    // Neither a new stamp nor the same SBOM writes a finding again.
    sandbox.import(&[left_below("2.0.0", GHSA, 2, &[])]);
    assert!(track(&sandbox, "api", "pkg:npm/left@3.0.0").starts_with("Nothing to commit"));
    assert_eq!(sandbox.rows("select count(*) from versions.finding_state"), ["1"]);
}

#[test]
fn a_project_that_moves_on_fixes_its_finding_and_keeps_its_old_sboms() {
    let sandbox = lake_of(&[left_below("2.0.0", GHSA, 1, &[])]);
    track(&sandbox, "web", "pkg:npm/left@1.0.0");
    track(&sandbox, "web", "pkg:npm/left@1.5.0");
    assert_eq!(findings(&sandbox), [format!("web,1.0.0,{GHSA},fixed"), format!("web,1.5.0,{GHSA},open")]);
    sandbox.ok(&["inventory", "remove", "web"]);
    sandbox.import(&[with(osv(GHSA, 2, &[]), json!({"withdrawn": day(2)}))]);
    let reasons = sandbox.rows("select status, closed_reason from finding order by version");
    assert_eq!(reasons, ["fixed,package_changed", "fixed,project_removed"]);
    assert_eq!(sandbox.rows("select count(*) from inventory_component"), ["0"]);
    let sboms = sandbox.rows("select action, raw_text from inventory_sbom order by lake_commit");
    assert_eq!(sboms, ["added,pkg:npm/left@1.0.0", "added,pkg:npm/left@1.5.0", "removed,"]);
    assert!(sandbox.run(&["inventory", "remove", "wbe"]).stderr.contains("no project `wbe` is tracked"));
}

#[test]
fn losing_the_version_is_no_fix() {
    let sandbox = lake_of(&[left_below("2.0.0", GHSA, 1, &[])]);
    track(&sandbox, "web", "pkg:npm/left@1.0.0");
    track(&sandbox, "web", "pkg:npm/left@%5E1.0.0");
    assert_eq!(findings(&sandbox), [format!("web,1.0.0,{GHSA},open")]);
    sandbox.import(&[left_below("1.0.0", GHSA, 2, &[])]);
    assert_eq!(findings(&sandbox), [format!("web,1.0.0,{GHSA},withdrawn")]);
}

#[test]
fn an_sbom_that_says_too_little_is_no_fix() {
    let sandbox = lake_of(&[left_below("2.0.0", GHSA, 1, &[])]);
    track(&sandbox, "web", "pkg:npm/left@1.0.0");
    let add = |components: Value| {
        sandbox.write("bom.json", json!({"bomFormat": "CycloneDX", "components": components}).to_string());
        sandbox.ok(&["inventory", "add", "bom.json", "--project", "web"]);
        sandbox.rows("select status from finding")
    };
    let (bare, other) = (json!({"name": "Left", "version": "1.0.0"}), json!({"purl": "pkg:npm/right@1.0.0"}));
    assert_eq!(add(json!([])), ["open"]);
    assert_eq!(add(json!([bare, other])), ["open"]);
    assert_eq!(add(json!([bare, {"purl": "pkg:npm/left@2.0.0"}])), ["fixed"]);
}

#[test]
fn a_distro_package_keeps_its_finding_when_its_purl_says_less() {
    let affected = json!({"affected": [entry("Debian:12", "openssl", "introduced=0 fixed=3.0.2-1")]});
    let sandbox = lake_of(&[with(osv("DSA-1", 1, &[]), affected)]);
    let purl = |qualifiers: &str| format!("pkg:deb/debian/libssl3@3.0.1-1?{qualifiers}");
    let (full, no_source) = (purl("distro=debian-12&upstream=openssl"), purl("distro=debian-12"));
    for purls in [&format!("{no_source} {full}"), &purl("upstream=openssl"), &no_source, &full] {
        track(&sandbox, "web", &format!("{purls} pkg:npm/right@1.0.0"));
        assert_eq!(history(&sandbox), [",open,matched"], "{purls}");
    }
}

#[test]
fn a_split_finding_takes_the_clock_of_its_parents_last_opening() {
    let sandbox = lake_of(&[left_below("2.0.0", GHSA, 1, &[CVE])]);
    for version in ["1.0.0", "2.0.0", "1.0.0"] {
        track(&sandbox, "web", &format!("pkg:npm/left@{version}"));
    }
    sandbox.import(&[left_below("2.0.0", GHSA, 2, &[CVE, "CVE-1970-7777"])]);
    assert_eq!(sandbox.rows("select count(*), count(distinct opened_at) from exposure"), ["2,1"]);
}

#[test]
fn identity_and_first_sighting_survive_a_merge_and_a_split() {
    let sandbox = lake_of(&[left_below("2.0.0", GHSA, 1, &[])]);
    track(&sandbox, "web", "pkg:npm/left@1.0.0");
    let identity = |id: &str| {
        sandbox.rows(&format!("select finding_id, first_seen_at from finding where canonical_id = '{id}'"))
    };
    let original = identity(GHSA);
    sandbox.import(&[left_below("2.0.0", "TEST-1", 1, &[CVE])]);
    sandbox.import(&[left_below("2.0.0", GHSA, 2, &[CVE])]);
    assert_eq!((findings(&sandbox).len(), identity(CVE)), (1, original.clone()));

    sandbox.import(&[left_below("2.0.0", "TEST-1", 2, &[])]);
    assert_eq!(identity(CVE), original);
    assert_eq!(
        sandbox.rows("select count(distinct finding_id), count(distinct first_seen_at) from finding"),
        ["2,1"]
    );
    assert_eq!(history(&sandbox), [",open,matched", ",open,matched", "open,merged,merged", ",open,split"]);
}

#[test]
fn a_link_from_a_record_without_packages_renames_open_and_ended_findings() {
    let sandbox = lake_of(&[left_below("2.0.0", "TEST-1", 1, &[])]);
    track(&sandbox, "web", "pkg:npm/left@1.0.0");
    track(&sandbox, "web", "pkg:npm/left@1.1.0");
    sandbox.import(&[osv(GHSA, 1, &["TEST-1"])]);
    assert_eq!(findings(&sandbox), [format!("web,1.0.0,{GHSA},fixed"), format!("web,1.1.0,{GHSA},open")]);
    assert_eq!(history(&sandbox).len(), 3);
}

#[test]
fn a_bundle_gives_a_finding_for_each_of_its_advisories() {
    let sandbox = lake_of(&[left_below("2.0.0", "TEST-1", 1, &[CVE, "CVE-2030-0002"])]);
    track(&sandbox, "web", "pkg:npm/left@1.0.0");
    assert_eq!(findings(&sandbox), [&format!("web,1.0.0,{CVE},open"), "web,1.0.0,CVE-2030-0002,open"]);
}

#[test]
fn many_sboms_are_added_at_once_and_a_broken_one_costs_only_itself() {
    let sandbox = lake_of(&[left_below("2.0.0", GHSA, 1, &[])]);
    sandbox.write("web.cdx.json", json!({"components": [{"purl": "pkg:npm/left@1.0.0"}]}).to_string());
    sandbox.write("api.txt", "pkg:npm/left@1.0.0");
    sandbox.write("cut.json", "{");
    let run = sandbox.run(&["inventory", "add", "--name-by-file", "web.cdx.json", "cut.json", "api.txt"]);
    assert!(run.code == 1 && run.stderr.contains("cannot read cut.json"), "{run:?}");
    assert_eq!(sandbox.rows("select project from finding order by 1"), ["api", "web"]);
    assert_eq!(sandbox.run(&["inventory", "add", "web.cdx.json", "api.txt", "--project", "web"]).code, 1);
}

#[test]
fn an_import_that_races_with_additions_misses_no_project() {
    let sandbox = Sandbox::new();
    sandbox.write("purls.txt", "pkg:npm/left@1.0.0");
    sandbox.write("record.json", left_below("2.0.0", GHSA, 1, &[]).to_string());
    let add = |project| vec!["inventory", "add", "purls.txt", "--project", project];
    std::thread::scope(|threads| {
        for args in [add("a"), add("b"), vec!["import", "record.json"], add("c"), add("a")] {
            let sandbox = &sandbox;
            threads.spawn(move || sandbox.ok(&args));
        }
    });
    assert_eq!(sandbox.rows("select project from finding order by 1"), ["a", "b", "c"]);
}

#[test]
fn show_says_who_ships_a_package_and_who_has_an_advisory() {
    let sandbox = lake_of(&[left_below("2.0.0", GHSA, 1, &[CVE])]);
    track(
        &sandbox,
        "web",
        "pkg:npm/left@1.0.0 pkg:deb/debian/perl-base@5.36.0-7?distro=debian-12&upstream=perl",
    );
    track(&sandbox, "api", "pkg:npm/left@3.0.0 pkg:pypi/left@1.0.0");
    let shipped = |purl| {
        let rows: Vec<Value> =
            serde_json::from_str(&sandbox.ok(&["show", purl, "--format", "json"])).unwrap();
        rows.iter().map(|row| json!([row["project"], row["findings"][0]["canonical_id"]])).collect::<Value>()
    };
    assert_eq!(shipped("pkg:npm/Left"), json!([["api", null], ["web", CVE]]));
    assert_eq!(shipped("pkg:npm/left@3.0.0"), json!([["api", null]]));
    assert_eq!(shipped("pkg:deb/debian/perl"), json!([["web", null]]));
    assert!(sandbox.ok(&["show", "pkg:npm/left"]).contains(&format!("1 open: {CVE}")));

    let alert =
        json!({"number": 4, "state": "open", "updated_at": day(1), "security_advisory": {"ghsa_id": GHSA}});
    let repository = json!({"id": 7, "full_name": "acme/web"});
    sandbox.import(&[
        json!({"kind": "api_200", "observed_at": day(1), "repository": repository, "alert_number": 4, "body": alert}),
    ]);
    let page = sandbox.ok(&["show", CVE]);
    assert!(
        page.contains("Projects\n  web  pkg:npm/left@1.0.0  open")
            && page.contains("Alerts\n  acme/web#4  open"),
        "{page}"
    );
}

/// A lake in which findings have opened, ended, merged and been suppressed.
fn eventful_lake() -> Sandbox {
    let sandbox = lake_of(&[left_below("2.0.0", GHSA, 1, &[]), left_below("3.0.0", "TEST-1", 1, &[CVE])]);
    track(&sandbox, "web", "pkg:npm/left@1.0.0");
    track(&sandbox, "api", "pkg:npm/left@1.0.0");
    track(&sandbox, "web", "pkg:npm/left@2.5.0");
    sandbox
        .write("ignore.toml", format!("[[ignore]]\nid = '{CVE}'\nreason = 'unused'\nexpires = 2999-01-01"));
    sandbox.ok(&["inventory", "suppress", "ignore.toml", "--project", "api"]);
    sandbox.import(&[left_below("2.0.0", GHSA, 2, &[CVE])]);
    sandbox
}

#[test]
fn findings_verify_publish_and_answer_for_the_past_through_compaction() {
    let sandbox = eventful_lake();
    let expected = findings(&sandbox);
    assert_eq!(
        expected,
        ["api,1.0.0,{},suppressed", "web,1.0.0,{},fixed", "web,2.5.0,{},open"]
            .map(|row| row.replace("{}", CVE))
    );
    for _ in 0..2 {
        sandbox.ok(&["verify"]);
        let past = sandbox.ok(&[
            "sql",
            "-f",
            "csv",
            "--as-of",
            "2",
            "select project, canonical_id, status from finding order by 2",
        ]);
        assert_eq!(past, format!("project,canonical_id,status\nweb,{CVE},open\nweb,{GHSA},open\n"));
        sandbox.ok(&["compact"]);
        assert_eq!(findings(&sandbox), expected);
    }
    for table in ["finding", "finding_history", "inventory_component"] {
        assert!(sandbox.path(&format!("lake/published/{table}/data.parquet")).exists(), "{table}");
    }
    sandbox.import(&[left_below("2.5.0", "TEST-1", 2, &[CVE])]);
    assert_eq!(findings(&sandbox)[2], format!("web,2.5.0,{CVE},withdrawn"));
    sandbox.ok(&["verify"]);
}

#[test]
fn reprocess_rebuilds_components_and_rules_from_the_evidence() {
    let sandbox = eventful_lake();
    let tables = || {
        ["finding", "inventory_component", "inventory_project", "suppression"]
            .map(|table| sandbox.rows(&format!("select * from {table}")).into_iter().sorted().collect_vec())
    };
    let expected = tables();
    for table in ["component", "project", "vex_rule"] {
        std::fs::remove_dir_all(sandbox.path(&format!("lake/inventory/tables/{table}"))).unwrap();
        assert_eq!(sandbox.run(&["verify"]).code, 1);
        sandbox.ok(&["reprocess"]);
        assert_eq!(tables(), expected, "{table}");
        sandbox.ok(&["verify"]);
    }

    // Rebuilding advisories must not lift a suppression whose rule is still to be rebuilt.
    let told = history(&sandbox);
    for folder in ["inventory/tables/vex_rule", "advisory/tables/member"] {
        std::fs::remove_dir_all(sandbox.path(&format!("lake/{folder}"))).unwrap();
    }
    sandbox.ok(&["reprocess"]);
    assert_eq!((history(&sandbox), tables()), (told, expected));
}

#[test]
fn pseudonyms_hide_the_reason_for_a_suppression() {
    let sandbox = eventful_lake().with_env("VULNLAKE_PSEUDONYM_KEY", "a key that is long enough");
    sandbox.write("vulnlake.toml", "[publish]\npseudonyms = true\n");
    sandbox.ok(&["publish"]);
    for table in ["finding", "suppression"] {
        let rows = json!(crate::upkeep::publish::rows(&sandbox, table)).to_string();
        assert!(rows.contains("_reason\":\"p-") && !rows.contains("unused"), "{rows}");
    }
}

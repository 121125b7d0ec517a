//! `scan`, run as a user runs it.

use itertools::Itertools;
use serde_json::{Value, json};

use super::{entry, lake_of, left_below, scanned, track};
use crate::support::records::{day, nvd, osv, with};
use crate::support::{Sandbox, corpus};

/// Scans `purls` against one record with these entries, and gives each finding's purl and fix.
fn found(entries: &[Value], purls: &[&str]) -> Vec<String> {
    let sandbox = lake_of(&[with(osv("TEST-1", 1, &[]), json!({"affected": entries}))]);
    sandbox.write("purls.txt", purls.join("\n"));
    scanned(&sandbox, &["purls.txt"], &["package_name", "version", "fixed_version"])
}

fn found_among(entry: Value, package: &str, versions: &str) -> Vec<String> {
    let purls = versions.split(' ').map(|version| package.replace("{}", version)).collect_vec();
    let found = found(&[entry], &purls.iter().map(String::as_str).collect_vec());
    found.iter().map(|row| row.split_once(' ').unwrap().1.into()).collect()
}

#[test]
fn zero_is_below_a_pseudo_version() {
    let fix = "0.0.0-20200124225646-8b5121be2f68";
    let entry = entry("Go", "golang.org/x/crypto", &format!("introduced=0 fixed={fix}"));
    let found =
        found_among(entry, "pkg:golang/golang.org/x/crypto@{}", "v0.0.0-20190101000000-aaaaaaaaaaaa v0.53.0");
    assert_eq!(found, [format!("v0.0.0-20190101000000-aaaaaaaaaaaa {fix}")]);
}

#[test]
fn one_range_holds_many_spans_each_with_its_own_fix() {
    let events = "introduced=0 fixed=1.4.13 introduced=1.5.0 fixed=1.5.10 introduced=1.6.0 fixed=1.6.1";
    let found = found_among(
        entry("npm", "left", events),
        "pkg:npm/left@{}",
        "1.4.12 1.4.13 1.5.9 1.5.10 1.6.0 1.6.1",
    );
    assert_eq!(found, ["1.4.12 1.4.13", "1.5.9 1.5.10", "1.6.0 1.6.1"]);
}

#[test]
fn the_last_affected_version_is_affected_and_has_no_fix() {
    let entry = entry("Maven", "com.google.guava:guava", "introduced=0 last_affected=29.0");
    assert_eq!(found_among(entry, "pkg:maven/com.google.guava/guava@{}", "29.0 30.0-jre"), ["29.0 -"]);
}

#[test]
fn an_open_range_holds_every_version() {
    let found =
        found_among(entry("npm", "bats-file", "introduced=0"), "pkg:npm/bats-file@{}", "0.0.0-a 99.0.0 next");
    assert_eq!(found, ["0.0.0-a -", "99.0.0 -", "next -"]);
}

#[test]
fn a_distro_package_matches_its_own_release_and_its_source() {
    let entries = [
        entry("Debian:12", "expat", "introduced=0 fixed=2.5.0-1+deb12u1"),
        entry("Debian:13", "expat", "introduced=0 fixed=2.6.2-2"),
        entry("Debian:13", "perl", "introduced=0"),
        entry("Ubuntu:22.04:LTS", "zlib", "introduced=0 fixed=1:1.2.11-3"),
        entry("Ubuntu:Pro:FIPS:22.04:LTS", "expat", "introduced=0"),
    ];
    let purls = [
        "pkg:deb/debian/expat@2.5.0-1+deb12u1?distro=debian-12",
        "pkg:deb/debian/expat@2.5.0-1?distro=debian-12",
        "pkg:deb/debian/perl-base@5.40.1-6?distro=debian-13&upstream=perl",
        "pkg:deb/ubuntu/zlib1g@1.2.11-2?distro=ubuntu-22.04&epoch=1&upstream=zlib",
        "pkg:deb/ubuntu/zlib1g@1.2.11-3?distro=ubuntu-22.04&epoch=1&upstream=zlib",
        "pkg:deb/ubuntu/expat@2.4.7-1?distro=ubuntu-22.04",
    ];
    let expected = ["expat 2.5.0-1 2.5.0-1+deb12u1", "perl-base 5.40.1-6 -", "zlib1g 1:1.2.11-2 1:1.2.11-3"];
    assert_eq!(found(&entries, &purls), expected);
}

#[test]
fn names_match_as_their_registry_compares_them() {
    let names =
        [("PyPI", "pyyaml"), ("PyPI", "zope-interface"), ("NuGet", "Moment.js"), ("npm", "@hapi/hoek")];
    let entries = names.map(|(ecosystem, name)| entry(ecosystem, name, "introduced=0"));
    let purls = [
        "pkg:pypi/PyYAML@5.1",
        "pkg:pypi/zope.interface@5.0",
        "pkg:nuget/moment.js@2.9.0",
        "pkg:npm/%40hapi/hoek@8.0.0",
        "pkg:npm/@hapi/hoek@8.0.0",
        "pkg:npm/hoek@8.0.0",
    ];
    let expected = ["@hapi/hoek 8.0.0 -", "moment.js 2.9.0 -", "pyyaml 5.1 -", "zope-interface 5.0 -"];
    assert_eq!(found(&entries, &purls), expected);
}

#[test]
fn nested_components_match_in_any_version_of_cyclonedx() {
    let affected = json!({"affected": [entry("crates.io", "rustls", "introduced=0.23.13 fixed=0.23.18")]});
    let sandbox = lake_of(&[with(osv("TEST-1", 1, &[]), affected)]);
    for version in ["1.6", "1.7", "2.0"] {
        let components =
            json!([{"purl": "pkg:cargo/app@1.0.0", "components": [{"purl": "pkg:cargo/rustls@0.23.13"}]}]);
        let sbom = json!({"bomFormat": "CycloneDX", "specVersion": version, "components": components});
        sandbox.write("bom.json", sbom.to_string());
        assert_eq!(
            scanned(&sandbox, &["bom.json"], &["purl", "fixed_version"]),
            ["pkg:cargo/rustls@0.23.13 0.23.18"]
        );
    }
}

#[test]
fn a_range_for_a_version_is_named_as_not_checked() {
    let sandbox = lake_of(&[left_below("9.0.0", "TEST-1", 1, &[])]);
    for purl in ["pkg:npm/left", "pkg:npm/left@%5E8.0.1"] {
        let package =
            |version, purl| json!({"versionInfo": version, "externalRefs": [{"referenceLocator": purl}]});
        let packages = [package("^8.0.1", purl), package("1.0.0", "pkg:npm/right@1.0.0")];
        sandbox.write(
            "export.json",
            json!({"sbom": {"spdxVersion": "SPDX-2.3", "packages": packages}}).to_string(),
        );
        let run = sandbox.run(&["scan", "export.json", "--fail-on", "low"]);
        assert_eq!((run.code, run.stdout.as_str()), (0, ""));
        assert!(
            run.stderr.contains(&format!("1 not checked: no exact version\n  {purl}\n")),
            "{}",
            run.stderr
        );
        assert_eq!(sandbox.run(&["scan", "export.json", "--fail-on-unchecked"]).code, 3);
    }
}

#[test]
fn aliases_make_one_finding_with_a_fix_that_satisfies_every_record() {
    let github = json!({
        "ghsa_id": "GHSA-2222-2222-2222", "cve_id": "CVE-2030-0001", "updated_at": day(1), "severity": "high",
        "vulnerabilities": [{
            "package": {"ecosystem": "npm", "name": "left"},
            "vulnerable_version_range": ">= 1.0.0, < 1.2.0", "first_patched_version": "1.2.0",
        }],
    });
    let withdrawn = with(left_below("5.0.0", "TEST-2", 1, &[]), json!({"withdrawn": day(1)}));
    let sandbox = lake_of(&[github, left_below("1.3.0", "TEST-1", 1, &["CVE-2030-0001"]), withdrawn]);
    sandbox.write(
        "epss.csv",
        "#model_version:v1,score_date:2026-01-01T00:00:00Z\ncve,epss,percentile\nCVE-2030-0001,0.25,0.9\n",
    );
    sandbox.ok(&["import", "epss.csv"]);
    let columns = ["canonical_id", "severity", "fixed_version"];
    assert_eq!(scanned(&sandbox, &["pkg:npm/left@1.1.0"], &columns), ["CVE-2030-0001 high 1.3.0"]);
    assert!(sandbox.ok(&["scan", "pkg:npm/left@1.1.0"]).contains("25.0%"));

    track(&sandbox, "pkg:npm/left@1.1.0", "pkg:npm/left@1.1.0");
    let untracked = "null as finding_id, null as first_seen_at, null as opened_at";
    let tracked = sandbox.ok(&["sql", "-f", "csv", &format!("select * replace ({untracked}) from finding")]);
    assert_eq!(sandbox.ok(&["scan", "-f", "csv", "pkg:npm/left@1.1.0"]), tracked);
}

fn rated(id: &str, name: &str, severity: Option<&str>) -> Value {
    let affected = [entry("npm", name, "introduced=0")];
    with(osv(id, 1, &[]), json!({"affected": affected, "database_specific": {"severity": severity}}))
}

#[test]
fn neither_unscored_findings_nor_malware_slip_through_fail_on() {
    let sandbox = lake_of(&[
        rated("GHSA-2222-2222-2222", "mild", Some("MODERATE")),
        rated("GHSA-3333-3333-3333", "grave", Some("CRITICAL")),
        rated("TEST-1", "unscored", None),
        rated("MAL-2030-1", "evil", None),
    ]);
    let code = |name: &str, flags: &[&str]| {
        sandbox.run(&[&["scan", &format!("pkg:npm/{name}@1.0.0"), "--fail-on"], flags].concat()).code
    };
    assert_eq!([code("mild", &["high"]), code("mild", &["Medium"]), code("grave", &["high"])], [0, 3, 3]);
    assert_eq!(
        [code("unscored", &["critical"]), code("unscored", &["critical", "--allow-unscored"])],
        [3, 0]
    );
    assert_eq!(code("evil", &["critical", "--allow-unscored"]), 3);

    sandbox.write(
        "all.txt",
        ["unscored", "mild", "evil", "grave"].map(|name| format!("pkg:npm/{name}@1.0.0\n")).concat(),
    );
    let run = sandbox.run(&["scan", "all.txt"]);
    assert!(["evil", "grave", "mild", "unscored"].map(|name| run.stdout.find(name).unwrap()).is_sorted());
    assert!(run.stderr.contains("4 open (1 malware, 1 critical, 1 medium, 1 unscored), 0 suppressed"));
}

#[test]
fn what_the_lake_cannot_judge_is_said_and_a_scan_of_nothing_fails() {
    let spanning = [entry("npm", "both", "introduced=0"), entry("PyPI", "both", "introduced=0")];
    let sandbox = lake_of(&[
        left_below("nightly", "TEST-1", 1, &[]),
        with(osv("TEST-2", 1, &[]), json!({"affected": spanning})),
        with(osv("TEST-3", 1, &[]), json!({"affected": [entry("Debian:12", "perl", "introduced=0")]})),
        nvd("CVE-2030-0001", 1),
    ]);
    for (purl, code, reason) in [
        ("pkg:pypi/flask@2.0.0", 1, "ecosystem or release not in the lake"),
        ("pkg:deb/debian/perl@5.32.1-4?distro=debian-11", 1, "ecosystem or release not in the lake"),
        ("pkg:npm/right@main", 1, "version cannot be ordered"),
        ("pkg:npm/left@1.0.0", 0, "an advisory's range cannot be ordered\n  pkg:npm/left@1.0.0 (TEST-1)"),
    ] {
        let run = sandbox.run(&["scan", purl]);
        assert!(run.code == code && run.stderr.contains(reason), "{run:?}");
    }
    sandbox.write("broken.json", "{\"components\": [");
    let run = sandbox.run(&["scan", "broken.json", "pkg:npm/both@1.0.0"]);
    assert!(run.code == 1 && run.stderr.contains("cannot read broken.json") && run.stdout.contains("TEST-2"));
}

#[test]
fn the_age_is_the_datas_and_not_the_imports() {
    let sandbox = lake_of(&[left_below("1.0.0", "TEST-1", 2, &[])]);
    let scan = ["scan", "pkg:npm/left@1.0.0", "--fail-if-older-than", "48h"];
    let run = sandbox.run(&scan);
    assert!(run.code == 3 && run.stderr.contains(&format!("old ({})", day(2))), "{run:?}");
    sandbox
        .import(&[with(left_below("1.0.0", "TEST-2", 1, &[]), json!({"modified": vulnlake::time::now()}))]);
    sandbox.ok(&scan);
}

#[test]
fn sarif_has_results_rules_and_what_was_not_checked() {
    let summary = json!({"summary": "Read [this](https://example.invalid)\u{1b}[2J"});
    let sandbox = lake_of(&[with(rated("GHSA-2222-2222-2222", "left", Some("HIGH")), summary)]);
    sandbox.write("my list.txt", "pkg:npm/left@1.0.0\npkg:npm/right");
    let log: Value =
        serde_json::from_str(&sandbox.ok(&["scan", "my list.txt", "--format", "sarif"])).unwrap();
    let run = &log["runs"][0];
    let (rule, result) = (&run["tool"]["driver"]["rules"][0], &run["results"][0]);
    assert_eq!((&result["ruleId"], &result["level"]), (&rule["id"], &json!("error")));
    assert_eq!(result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"], "my%20list.txt");
    assert_eq!(rule["properties"]["security-severity"], "8.0");
    assert!(rule["shortDescription"]["text"].as_str().unwrap().starts_with(r"Read \[this\]"));
    let notice = &run["invocations"][0]["toolExecutionNotifications"][0]["message"]["text"];
    assert_eq!(notice, "pkg:npm/right was not checked: no exact version");
    assert!(!sandbox.ok(&["scan", "my list.txt"]).contains('\u{1b}'));
}

#[test]
fn every_sbom_of_the_corpus_scans_but_the_one_with_stray_text() {
    let Some(folder) = corpus("sbom") else { return };
    let ecosystems = ["npm", "PyPI", "Go", "Maven", "Packagist", "crates.io", "Ubuntu:22.04:LTS"];
    let record = |ecosystem| {
        with(osv(ecosystem, 1, &[]), json!({"affected": [entry(ecosystem, "x", "introduced=0")]}))
    };
    let sandbox: Sandbox = lake_of(&ecosystems.map(record));
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path().display().to_string());
    let failed = paths.map(|path| sandbox.run(&["scan", &path])).filter(|run| run.code != 0).collect_vec();
    let [failed] = &failed[..] else { panic!("{failed:?}") };
    assert!(failed.stderr.contains("psreadline") && failed.stderr.contains("trailing characters at line"));
}

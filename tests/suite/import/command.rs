//! `vulnlake import`, as a user runs it.

use std::fs::File;

use serde_json::json;
use vulnlake::digest::sha256_hex;
use vulnlake::input::Input;

use crate::support::pack::zip;
use crate::support::records::{epss, nvd, osv, with};
use crate::support::{MemoryLake, Run, SAMPLE, Sandbox, assert_has, lines};

#[test]
fn the_sample_imports_once() {
    let sandbox = Sandbox::new();
    let run = sandbox.run(&["import", SAMPLE]);
    assert_eq!(run.stdout, "Commit 1: 293 new, 0 changed, 0 reverted, 0 unchanged, 1 older, 0 set aside\n");
    assert_eq!((run.code, &*run.stderr), (0, ""));
    assert_has(
        sandbox.ok(&["import", SAMPLE]),
        "Nothing to commit: 0 new, 0 changed, 0 reverted, 294 unchanged",
    );
    for source in ["nvd", "ghsa", "osv", "cvelist"] {
        assert!(sandbox.path(&format!("lake/advisory/evidence/revision/source={source}")).is_dir());
    }
}

#[test]
fn paths_are_read_as_given_and_folders_in_path_order() {
    let sandbox = Sandbox::new();
    let body = |summary: &str| with(osv("GHSA-a", 1, &[]), json!({"summary": summary})).to_string();
    for name in ["z.json", "in/b/1.json", "in/c.ndjson", "in/a.json"] {
        sandbox.write(name, body(name));
    }
    sandbox.write("piped", zip(&[("2.json", body("piped 2")), ("1.json", body("piped 1"))]));
    sandbox.write("in/README.md", "# Advisories\n");
    sandbox.write("in/.git/HEAD.json", body("hidden"));
    let run = Run::of(
        sandbox.command(&["import", "z.json", "-", "in"]).stdin(File::open(sandbox.path("piped")).unwrap()),
    );
    assert_eq!(run.code, 0, "{run:?}");
    assert_has(&run.stderr, "skipped in/README.md");
    assert_has(&run.stderr, "skipped in/.git");
    assert_eq!(
        sandbox.rows("select raw_json ->> 'summary' from advisory_source_record order by position"),
        ["z.json", "piped 2", "piped 1", "in/a.json", "in/b/1.json", "in/c.ndjson"]
    );
}

#[test]
fn a_bad_record_is_set_aside_and_the_rest_goes_in() {
    let sandbox = Sandbox::new();
    let bad = with(osv("GHSA-a", 2, &[]), json!({"affected": "all"}));
    let text = lines(&[osv("GHSA-a", 1, &[]), bad.clone(), osv("GHSA-b", 1, &[])]);
    sandbox.write("x.ndjson", [text.as_bytes(), b"not \xff JSON\n"].concat());
    let run = sandbox.run(&["import", "x.ndjson"]);
    assert_eq!(run.code, 1);
    assert_has(run.stdout, "Commit 1: 2 new, 0 changed, 0 reverted, 0 unchanged, 0 older, 2 set aside");
    assert_has(&run.stderr, "x.ndjson, line 2: set aside GHSA-a: invalid type");
    assert_has(&run.stderr, "x.ndjson, line 4: set aside a record: the record is not UTF-8");
    let kept = "select raw_hash, encode(raw_bytes, 'hex') from parse_error
                inner join advisory_source_record using (raw_hash) order by position";
    assert_eq!(
        sandbox.rows(kept),
        [
            format!("{},", sha256_hex(bad.to_string().as_bytes())),
            format!("{},{}", sha256_hex(b"not \xff JSON"), hex::encode(b"not \xff JSON"))
        ]
    );
    assert_has(sandbox.ok(&["status"]), "Set aside");
}

#[test]
fn an_unreadable_input_commits_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("good.json", osv("GHSA-a", 1, &[]).to_string());
    sandbox.write("dumps/cut.json", r#"{"id": "GHSA-b", "modified": "2026-"#);
    sandbox.write("README.md", "# Advisories\n");
    for (path, cause) in [
        ("dumps", "dumps/cut.json, line 1: the JSON is cut short"),
        ("absent.json", "cannot read absent.json"),
        ("README.md", "README.md holds nothing that import reads"),
    ] {
        assert_has(sandbox.fails(&["import", "good.json", path]), cause);
    }
    assert_has(sandbox.fails(&["status"]), "there is no lake");
}

#[test]
fn racing_imports_all_land() {
    let sandbox = Sandbox::new();
    std::thread::scope(|scope| {
        for id in ["GHSA-a", "GHSA-b", "GHSA-c"] {
            sandbox.write(id, lines(&[nvd("CVE-2026-0001", 1), osv(id, 1, &["CVE-2026-0001"])]));
            let sandbox = &sandbox;
            scope.spawn(move || sandbox.ok(&["import", id]));
        }
    });
    assert_eq!(sandbox.rows("select count(*), max(lake_commit) from advisory_source_record"), ["4,3"]);
    assert_eq!(
        sandbox.rows("select array_to_string(aliases, ' ') from advisory_canonical"),
        ["GHSA-a GHSA-b GHSA-c"]
    );
}

#[test]
fn a_commit_writes_only_the_advisories_that_it_touches() {
    let lake = MemoryLake::new();
    lake.read(vec![Input::path(SAMPLE)]).unwrap();
    let scores = epss(1, &["CVE-1970-0002,0.75"]).replace("2026-", "2027-");
    assert_eq!(lake.read(vec![Input::bytes("epss.csv", scores)]).unwrap().commit, Some(2));
    lake.import(&[osv("GHSA-new", 1, &["CVE-1970-0002"])]);
    assert_eq!(
        lake.rows("select lake_commit, canonical_id from versions.canonical where lake_commit > 1"),
        ["3 CVE-1970-0002"]
    );
    assert_eq!(
        lake.rows("select canonical_id, epss_score from advisory_canonical where epss_score is not null"),
        ["CVE-1970-0002 0.75"]
    );
}

//! `reprocess`, on lakes that a faulty parser wrote and on lakes that lost a file.

use anyhow::{Result, bail};
use serde_json::{Value, json};
use vulnlake::advisory::tables::{CHANGE, RECORD, REVISION, Revision};
use vulnlake::advisory::{PARSER_VERSION, Parsed, Source};
use vulnlake::job::reprocess::{Options, Parser, Remedy, remedy, reprocess};
use vulnlake::upstream::tables::{ATTEMPT, AttemptRow, HOLD, Hold};
use vulnlake::{digest, time};

use super::{answers, block_on, files, head, lake, record, sbom, stored_rows};
use crate::support::Sandbox;
use crate::support::records::{day, kev, nvd, with};

/// Refuses one good record, loses the links and packages of another, and shouts every summary.
pub fn faulty(source: Option<Source>, text: &str) -> Result<(Source, Parsed<'_>)> {
    let (source, mut parsed) = Source::parse_known(source, text)?;
    match &*parsed.record.source_id {
        "GHSA-2" | "CVE-2026-0009" => bail!("an imagined fault"),
        "GHSA-3" => {
            (parsed.record.aliases, parsed.affected, parsed.record.affected_print) = Default::default()
        }
        _ => {}
    }
    parsed.record.summary = parsed.record.summary.map(|summary| summary.to_uppercase().into());
    Ok((source, parsed))
}

fn documents() -> Vec<Value> {
    vec![record(1, 1), record(2, 1), record(3, 1), nvd("CVE-2026-0008", 1), nvd("CVE-2026-0009", 1)]
}

fn reprocess_with(sandbox: &Sandbox, parser: Parser) {
    block_on(async || reprocess(&lake(sandbox), Options { parser, ..Options::default() }).await).unwrap();
}

/// Commit 1 holds the evidence alone, and commit 2 all that the faulty parser makes of it.
fn faulty_lake() -> Sandbox {
    let sandbox = Sandbox::new();
    let texts: Vec<String> = documents().iter().map(Value::to_string).collect();
    let rows = texts.iter().zip(0..).map(|(text, position)| Revision {
        version: position,
        position,
        source: if text.contains("vulnStatus") { "nvd" } else { "osv" },
        source_id: None,
        modified_at: None,
        fetched_at: time::now(),
        produced_at: None,
        digest: digest::sha256(text.as_bytes()),
        raw_json: Some(text),
        raw_bytes: None,
    });
    block_on(async || {
        let transaction = lake(&sandbox).begin("import").await.unwrap();
        transaction.put(&REVISION, rows).unwrap();
        assert!(transaction.commit().await.unwrap().is_settled());
    });
    reprocess_with(&sandbox, Parser { version: PARSER_VERSION - 1, parse: faulty });
    sandbox
}

fn track(sandbox: &Sandbox) {
    sandbox.write("bom.json", sbom(&[1, 2, 3]).to_string());
    sandbox.ok(&["inventory", "add", "bom.json", "--project", "web"]);
}

fn current(sandbox: &Sandbox) -> [Vec<String>; 5] {
    let tables = ["advisory_canonical", "advisory_affected", "advisory_member", "kev", "inventory_component"];
    tables.map(|table| {
        let mut rows = sandbox.rows(&format!("select * from {table}"));
        rows.sort();
        rows
    })
}

#[test]
fn a_parser_fix_lands_as_one_commit_and_leaves_history_alone() {
    let sandbox = faulty_lake();
    track(&sandbox);
    assert!(sandbox.ok(&["status"]).contains("older parser"));
    assert_eq!(sandbox.rows("select source_id from parse_error order by 1"), ["CVE-2026-0009", "GHSA-2"]);
    assert_eq!(sandbox.rows("select canonical_id from finding"), ["CVE-2026-0001"]);
    let (before, on_disk) = (answers(&lake(&sandbox), 3), files(&sandbox.path("lake")));

    let said = sandbox.ok(&["reprocess", "--dry-run"]);
    for part in [
        "advisory_record summary: 2",
        r#""FLAW 1, DAY 1" -> "Flaw 1, day 1""#,
        "parse_error (removed): 2",
        "finding (added): 2",
    ] {
        assert!(said.contains(part), "{said}");
    }
    let run = sandbox.run(&["verify"]);
    assert!(run.code == 1 && run.stdout.contains("advisory_record aliases: 1"), "{}", run.stdout);
    assert!(files(&sandbox.path("lake")) == on_disk);

    sandbox.ok(&["reprocess"]);
    assert_eq!(
        sandbox.rows("select canonical_id, change_type, cause, successor_id from advisory_change where lake_commit > 3 order by 1"),
        [
            "CVE-2026-0001,updated,reprocess,",
            "CVE-2026-0002,created,reprocess,",
            "CVE-2026-0003,created,reprocess,",
            "CVE-2026-0009,created,reprocess,",
            "GHSA-3,superseded,reprocess,CVE-2026-0003",
        ]
    );
    let fresh = Sandbox::new();
    fresh.import(&documents());
    track(&fresh);
    assert_eq!(current(&sandbox), current(&fresh));
    assert_eq!(sandbox.rows("select count(*) from finding where status = 'open' union all select 3 + count(*) from parse_error"), ["3", "3"]);
    assert_eq!(answers(&lake(&sandbox), 3), before);
    assert!(!sandbox.ok(&["status"]).contains("older parser"));
    assert!(sandbox.ok(&["reprocess"]).contains("nothing differs"));
    assert_eq!(head(&sandbox).number, 4);
    sandbox.ok(&["verify"]);
}

#[test]
fn one_source_can_be_reprocessed_alone() {
    let sandbox = faulty_lake();
    sandbox.ok(&["reprocess", "nvd"]);
    assert_eq!(sandbox.rows("select source_id from parse_error"), ["GHSA-2"]);
    assert_eq!(
        sandbox.rows("select summary from advisory_record where source_id = 'GHSA-1'"),
        ["\"FLAW 1, DAY 1\""]
    );
    let status: Value = serde_json::from_str(&sandbox.ok(&["status", "-f", "json"])).unwrap();
    assert_eq!(status["parsers"]["outdated"], json!([{"source": "osv", "record_count": 3}]));
}

#[test]
fn after_a_newer_parser_an_older_one_writes_no_derived_row() {
    let sandbox = Sandbox::new();
    sandbox.import(&documents());
    reprocess_with(&sandbox, Parser { version: PARSER_VERSION + 1, ..Parser::default() });
    sandbox.write("new.json", record(1, 2).to_string());
    sandbox.write("bom.json", sbom(&[1]).to_string());
    for command in
        [&["import", "new.json"][..], &["reprocess"], &["inventory", "add", "bom.json", "--project", "web"]]
    {
        let run = sandbox.run(command);
        assert!(run.code == 1 && run.stderr.contains("upgrade vulnlake"), "{}", run.stderr);
    }
    assert_eq!(
        (head(&sandbox).number, sandbox.rows("select count(*) from advisory_change")),
        (2, vec!["5".into()])
    );
}

/// Revisions that return, arrive late or do not parse, a second KEV catalog, and a project.
fn eventful_lake() -> Sandbox {
    let sandbox = Sandbox::with_sample();
    let (same_stamp, bad) = (
        with(record(1, 2), json!({"summary": "Other"})),
        |id| json!({"id": id, "modified": day(2), "aliases": 7}),
    );
    sandbox.write(
        "bad.ndjson",
        crate::support::lines(&[
            record(1, 2),
            record(2, 1),
            bad("GHSA-2"),
            bad("GHSA-5"),
            json!({"what": 1}),
        ]),
    );
    assert_eq!(sandbox.run(&["import", "bad.ndjson"]).code, 1);
    track(&sandbox);
    sandbox.import(&[same_stamp, record(2, 3)]);
    sandbox.import(&[record(1, 2), record(1, 1)]);
    sandbox.import(&[kev(9, &["CVE-2026-0001"])]);
    sandbox.write("bom.json", sbom(&[2, 3]).to_string());
    sandbox.ok(&["inventory", "add", "bom.json", "--project", "web"]);
    sandbox
}

#[test]
fn with_nothing_to_fix_nothing_changes() {
    let sandbox = eventful_lake();
    for _ in 0..2 {
        let before = files(&sandbox.path("lake"));
        assert!(sandbox.ok(&["reprocess"]).contains("nothing differs"));
        assert!(files(&sandbox.path("lake")) == before);
        sandbox.ok(&["compact", "--no-publish"]);
    }
}

#[test]
fn a_lost_file_of_each_derived_table_is_rebuilt() {
    let sandbox = eventful_lake();
    let (before, first) = (current(&sandbox), head(&sandbox));
    let findings = || sandbox.rows("select canonical_id, status from finding order by 1");
    let found = findings();
    let mut tables: Vec<&str> = first
        .all_files()
        .filter(|file| remedy(file) == Remedy::Rebuild)
        .map(|file| file.table.as_str())
        .collect();
    tables.dedup();
    assert!(tables.len() >= 10, "{tables:?}");
    for table in tables {
        let path = &first.all_files().filter(|file| file.table == table).last().unwrap().path;
        std::fs::remove_file(sandbox.path("lake").join(path)).unwrap();
        assert!(sandbox.ok(&["reprocess"]).contains(path));
    }
    assert_eq!((current(&sandbox), findings()), (before, found));
    sandbox.ok(&["compact", "--no-publish"]);
    sandbox.ok(&["verify"]);
}

#[test]
fn the_past_that_a_lost_file_held_is_refused_and_not_guessed() {
    let sandbox = Sandbox::new();
    (1..=3).for_each(|day| drop(sandbox.import(&[record(1, day)])));
    let first = stored_rows(&lake(&sandbox), 1);
    let second = |table| sandbox.path("lake").join(&head(&sandbox).files(table).nth(1).unwrap().path);
    std::fs::write(second(&RECORD), "damaged").unwrap();
    sandbox.ok(&["reprocess"]);
    let run = sandbox.run(&["sql", "--as-of", "2", "select * from advisory_record"]);
    assert!(run.code == 1 && run.stderr.contains("from commit 4 on"), "{}", run.stderr);
    assert_eq!(stored_rows(&lake(&sandbox), 1), first);

    std::fs::remove_file(second(&CHANGE)).unwrap();
    assert!(sandbox.run(&["reprocess"]).stderr.contains("--abandon-history"));
    sandbox.ok(&["reprocess", "--abandon-history"]);
    assert!(sandbox.ok(&["verify"]).contains("change lost a file"));
}

#[test]
fn a_record_that_now_parses_releases_its_watermark() {
    let (sandbox, at) = (faulty_lake(), |number| time::parse(&day(number)).unwrap());
    let (attempt_id, source, part) = (String::from("first"), String::from("nvd"), String::from("all"));
    let raw_hash = digest::sha256_hex(nvd("CVE-2026-0009", 1).to_string().as_bytes());
    let hold = Hold {
        attempt_id: attempt_id.clone(),
        source: source.clone(),
        part: part.clone(),
        held_at: Some(at(1)),
        raw_hash,
    };
    let attempt = AttemptRow {
        attempt_id,
        run_started_at: at(5),
        source,
        parts: vec![part.clone()],
        part,
        kind: "load".into(),
        window_start: None,
        window_end: at(5),
        covered_from: None,
        covered_to: Some(at(5)),
        status: "succeeded".into(),
        error: None,
        replaces: Vec::new(),
        stored_count: 2,
        quota_remaining: None,
        started_at: at(5),
        finished_at: at(5),
    };
    block_on(async || {
        let transaction = lake(&sandbox).begin("sync").await.unwrap();
        transaction.put(&ATTEMPT, [attempt]).and(transaction.put(&HOLD, [hold])).unwrap();
        assert!(transaction.commit().await.unwrap().is_settled());
    });
    assert_eq!(sandbox.rows("select last_successful_window_end from watermark"), [day(1)]);
    sandbox.ok(&["reprocess", "nvd"]);
    assert_eq!(sandbox.rows("select last_successful_window_end from watermark"), [day(5)]);
}

//! `sql`, `show` and `status`, through the binary.

use std::fs::File;
use std::io::Read;
use std::process::Stdio;

use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use serde_json::{Value, json};
use vulnlake::input::Input;

use crate::support::records::{osv, with};
use crate::support::{MemoryLake, Run, SAMPLE, Sandbox, assert_has};

fn parsed(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

#[test]
fn every_format_gives_the_same_rows() {
    let sandbox = Sandbox::with_sample().with_env("TZ", "Asia/Tokyo");
    let sql = "select canonical_id, cvss_score, sources, published_at from advisory_canonical
               where canonical_id in ('CVE-1970-0002', 'MAL-1970-1') order by 1";
    let print = |format| sandbox.ok(&["sql", "--format", format, sql]);
    let rows = json!([
        {"canonical_id": "CVE-1970-0002", "cvss_score": 7.5, "sources": ["nvd", "osv"], "published_at": "2026-04-13T10:15:00Z"},
        {"canonical_id": "MAL-1970-1", "cvss_score": null, "sources": ["osv"], "published_at": "2026-05-25T12:00:00Z"},
    ]);
    assert_eq!(parsed(&print("json")), rows);
    assert_eq!(print("ndjson").lines().map(parsed).collect::<Value>(), rows);
    assert_eq!(
        print("csv"),
        r#"canonical_id,cvss_score,sources,published_at
CVE-1970-0002,7.5,"[""nvd"",""osv""]",2026-04-13T10:15:00Z
MAL-1970-1,,"[""osv""]",2026-05-25T12:00:00Z
"#
    );
    assert_has(print("table"), "CVE-1970-0002 ┆        7.5 ┆ [nvd, osv] ┆ 2026-04-13T10:15:00Z");

    let file = sandbox.command(&["sql", "--format", "parquet", sql]).output().unwrap().stdout;
    let batches = ParquetRecordBatchReader::try_new(bytes::Bytes::from(file), 10).unwrap();
    let batches: Vec<_> = batches.map(Result::unwrap).collect();
    assert_eq!(json!(vulnlake::query::output::deserialize::<Value>(&batches).unwrap()), rows);

    let none = |format| sandbox.ok(&["sql", "--format", format, "select cve_id from kev where false"]);
    assert_eq!(["csv", "json", "ndjson"].map(none), ["cve_id\n", "[]\n", ""]);
}

#[test]
fn sql_cannot_change_the_lake_or_reach_outside_it() {
    let sandbox = Sandbox::with_sample();
    sandbox.write("private.csv", "a\n1\n");
    let lake = MemoryLake(vulnlake::lake::Lake::open(sandbox.path("lake").to_str().unwrap()).unwrap());
    let (private, out) = (sandbox.path("private.csv"), sandbox.path("out.csv"));
    let (private, out) = (private.display(), out.display());
    for statement in [
        "create table t as select 1",
        "select 1 as a into t",
        "create view v as select 1",
        "drop view kev",
        "insert into stored.record_retraction values (1, 1)",
        "delete from stored.record",
        "update stored.record set status = 'withdrawn'",
        "set datafusion.execution.batch_size = 1",
        "copy (select 1) to 'lake://main/_log/x.csv'",
        &format!("explain analyze copy (select 1) to '{out}'"),
        &format!("create external table t stored as csv location '{private}'"),
    ] {
        assert_has(lake.query(statement).unwrap_err(), "read-only");
    }
    assert_has(lake.query(&format!("select * from '{private}'")).unwrap_err(), "not found");
    assert_has(sandbox.fails(&["sql", "delete from stored.record"]), "read-only");
    assert!(!sandbox.path("out.csv").exists() && !sandbox.path("lake/_log/x.csv").exists());
}

#[test]
fn sql_has_the_information_schema_and_json_functions() {
    let lake = MemoryLake::new();
    lake.read(vec![Input::path(SAMPLE)]).unwrap();
    assert_eq!(
        lake.rows("select column_name from information_schema.columns where table_name = 'advisory_member' order by ordinal_position"),
        ["canonical_id", "source", "source_id"]
    );
    let sql = "select raw_json ->> 'vulnStatus', json_get_str(raw_json, 'descriptions', 0, 'lang'), json_length(raw_json, 'weaknesses')
               from advisory_source_record where source = 'nvd' and source_id = 'CVE-1970-0002'";
    assert_eq!(lake.rows(sql), ["Analyzed en 1"]);
}

#[test]
fn upstream_text_stays_text() {
    let sandbox = Sandbox::new();
    let summaries = ["=1+1", "@SUM(A1)", "-cmd|x", "+1 more", "\u{1b}]0;title\u{7}\u{9b}31m\u{202e}\0"];
    let record = |(index, summary)| with(osv(&format!("A-{index}"), 1, &[]), json!({"summary": summary}));
    sandbox.import(&Vec::from_iter(summaries.iter().enumerate().map(record)));
    let sql = "select summary from advisory_canonical order by canonical_id";
    assert_eq!(sandbox.rows(sql)[..4], ["'=1+1", "'@SUM(A1)", "'-cmd|x", "+1 more"]);
    assert_eq!(
        parsed(&sandbox.ok(&["sql", "--format", "json", sql])),
        json!(summaries.map(|text| json!({"summary": text})))
    );
    for shown in
        [sandbox.ok(&["sql", sql]), sandbox.ok(&["show", "A-4"]), sandbox.fails(&["show", "\u{1b}]0;title"])]
    {
        assert!(!shown.contains(['\u{1b}', '\u{7}', '\u{9b}', '\u{202e}', '\0']), "{shown:?}");
        assert_has(shown, r"\u{1b}]0;title");
    }
}

#[test]
#[ignore = "needs util-linux's script, for a terminal"]
fn csv_is_made_safe_on_a_terminal() {
    let sandbox = Sandbox::with_sample();
    let line =
        format!("'{}' sql --format csv \"select chr(27) || '[2J' as a\"", env!("CARGO_BIN_EXE_vulnlake"));
    let mut script = std::process::Command::new("script");
    script.args(["-qec", &line, "/dev/null"]).current_dir(sandbox.path("")).env_clear().stdin(Stdio::null());
    assert_eq!(Run::of(&mut script).stdout, "a\r\n\\u{1b}[2J\r\n");
}

#[test]
fn sql_streams_and_stops_when_its_reader_does() {
    let sandbox = Sandbox::with_sample();
    let endless = "select value from generate_series(1, 1000000000000)";
    for (flag, code) in [("--memory-limit=64", 0), ("--fail-if-rows", 3)] {
        let mut child = sandbox
            .command(&["sql", "--format", "csv", flag, endless])
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut start = [0; 10];
        child.stdout.take().unwrap().read_exact(&mut start).unwrap();
        assert_eq!(&start, b"value\n1\n2\n");
        assert_eq!(child.wait().unwrap().code(), Some(code));
    }
}

#[test]
fn columns_that_share_a_name_are_told_apart() {
    let sql =
        "select k.cve_id, vendor, e.cve_id from kev as k cross join epss as e order by e.cve_id desc limit 1";
    assert_eq!(
        parsed(&Sandbox::with_sample().ok(&["sql", "--format", "ndjson", sql])),
        json!({"k.cve_id": "CVE-1970-0001", "vendor": "Example", "e.cve_id": "CVE-1970-0003"})
    );
}

#[test]
fn a_json_arrow_binds_before_a_comparison() {
    let lake = MemoryLake::new();
    let of = |columns: &str| format!(r#"select {columns} from (values ('{{"a": "b"}}', 1)) as t(j, n)"#);
    let tests = "j ->> 'a' = 'b', 'b' = j ->> 'a', j ->> 'a' || 'x', j ->> 'z' is null, j ->> 'a' in ('b')";
    assert_eq!(lake.rows(&of(tests)), ["true true bx true true"]);
    assert_eq!(lake.rows(&of("* exclude (j), (j ->> 'a') = 'b'")), ["1 true"]);
    assert_has(lake.query(&of("* exclude (j), j ->> 'a' = 'b'")).unwrap_err(), "put brackets");
}

#[test]
fn a_long_chain_is_refused_and_a_long_list_is_not() {
    let lake = MemoryLake::new();
    let links = [" + 1", " or true", " union all select 1", " ilike 'a'", " xor true", ".b"];
    for (start, link) in
        links.map(|link| ("select a", link)).into_iter().chain([("select 1 from kev", ", kev")])
    {
        assert_has(lake.query(&format!("{start}{}", link.repeat(20_000))).unwrap_err(), "the limit is 2000");
    }
    let rows = format!("select count(t.a) from (values {}(1, null)) as t(a, b)", "(1, null), ".repeat(2500));
    assert_eq!(lake.rows(&rows), ["2501"]);
    assert_eq!(lake.rows(&format!("select 'a' in ({}'a')", "'b or c', ".repeat(3000))), ["true"]);
}

#[test]
fn a_librarys_error_comes_with_advice() {
    let sandbox = Sandbox::with_sample();
    let window = "select max(value) over (partition by value % 7) from generate_series(1, 3000000)";
    let join =
        format!("select count(*) from ({window}) as a(n) join generate_series(1, 3000000) on n = value");
    assert_has(sandbox.fails(&["sql", "--memory-limit", "1", &join]), "raise --memory-limit");
    for file in std::fs::read_dir(sandbox.path("lake/advisory/tables/canonical")).unwrap() {
        std::fs::write(file.unwrap().path(), "cut short").unwrap();
    }
    assert_has(sandbox.fails(&["show", "CVE-1970-0001"]), "`vulnlake verify` says which");
}

#[test]
fn exit_codes_tell_what_happened() {
    let sandbox = Sandbox::with_sample();
    let code = |args: &[&str]| sandbox.run(args).code;
    assert_eq!(code(&["sql", "--fail-if-rows", "select * from parse_error"]), 0);
    assert_eq!(code(&["sql", "select * from no_such_table"]), 1);
    assert_eq!(code(&["sql", "--format", "xml", "select 1"]), 2);
    assert_eq!(code(&["sql", "--fail-if-rows", "select * from kev"]), 3);

    sandbox.write("query.sql", "\u{feff}-- Saved on Windows.\r\nselect cve_id from kev;\r\n");
    let run = Run::of(
        sandbox.command(&["sql", "--format", "csv"]).stdin(File::open(sandbox.path("query.sql")).unwrap()),
    );
    assert_eq!((run.code, &*run.stdout), (0, "cve_id\nCVE-1970-0001\n"));
}

#[test]
fn a_reader_never_creates_a_lake() {
    let sandbox = Sandbox::new();
    for args in [&["sql", "select 1"][..], &["show", "CVE-1970-0001"], &["status"]] {
        assert_has(sandbox.fails(args), "there is no lake at ./lake");
    }
    assert!(!sandbox.path("lake").exists());
}

#[test]
fn an_unknown_config_key_is_an_error() {
    let sandbox = Sandbox::new();
    sandbox.write("vulnlake.toml", "\u{feff}[github]\r\ntoken = \"hunter2\"\r\n");
    let error = sandbox.fails(&["status"]);
    assert_has(&error, "vulnlake.toml, line 2: unknown field `token`");
    assert!(!error.contains("hunter2"));
}

#[test]
fn show_tells_an_advisory_by_any_id_in_any_case() {
    let sandbox = Sandbox::with_sample();
    let shown = sandbox.ok(&["show", "CVE-1970-0001"]);
    for part in [
        "CVE-1970-0001  example-teapot runs code from a brew request",
        "critical 9.8, from nvd CVE-1970-0001, scored by nvd@nist.gov",
        "known exploited, added 2026-03-16",
        "0.91842 on 2026-06-01",
        "GHSA-xmp1-tea1-0001, PYSEC-1970-1",
        ">= 0, < 1.9.7; >= 2.0.0, < 2.4.1",
        "gives description, severity",
        "commit 1  created",
    ] {
        assert_has(&shown, part);
    }
    for id in [" cve-1970-0001", "ghsa-XMP1-TEA1-0001", "pysec-1970-1"] {
        assert_eq!(sandbox.ok(&["show", id]), shown);
    }
    let bundle = parsed(&sandbox.ok(&["show", "--format", "json", "go-1970-0001"]));
    assert_eq!([&bundle[0]["canonical_id"], &bundle[1]["canonical_id"]], ["CVE-1970-0002", "CVE-1970-0003"]);
    assert_has(sandbox.fails(&["show", "x' or '1' = '1"]), "the lake has no advisory");
}

#[test]
fn show_follows_an_id_that_has_no_record_or_was_superseded() {
    let sandbox = Sandbox::new();
    sandbox.import(&[osv("GHSA-a", 1, &["CVE-2026-0001", "BIT-tea-1"])]);
    sandbox.import(&[osv("GHSA-a", 2, &["CVE-2026-0002", "BIT-tea-1"])]);
    for id in ["bit-TEA-1", "cve-2026-0001"] {
        assert!(sandbox.ok(&["show", id]).starts_with("CVE-2026-0002"));
    }
}

#[test]
fn status_counts_what_the_lake_holds() {
    let sandbox = Sandbox::with_sample();
    assert_has(sandbox.ok(&["status"]), "4 records  newest 2026-05-18T08:30:00Z");
    let status = parsed(&sandbox.ok(&["status", "--format", "json"]));
    assert_eq!(status["lake"]["commit"], 1);
    assert_eq!(status["advisories"], json!({"active": 4, "rejected": 1}));
    let sources = status["sources"].as_array().unwrap().iter();
    assert_eq!(
        sources.map(|row| json!([row["source"], row["record_count"]])).collect::<Value>(),
        json!([["cvelist", 1], ["epss", 3], ["ghsa", 2], ["kev", 1], ["nvd", 4], ["osv", 4]])
    );
}

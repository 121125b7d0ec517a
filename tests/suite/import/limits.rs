//! The stated limits, and large input within them.

use itertools::Itertools;
use vulnlake::input::MAX_RECORD_BYTES;
use zip::CompressionMethod;
use zip::write::SimpleFileOptions;

use super::{refusal, texts};
use crate::support::pack::{gzip, zip_with};
use crate::support::records::osv;
use crate::support::{MemoryLake, Sandbox, assert_has};

fn record_with(value: &str) -> String {
    format!(r#"{{"id": "A-1", "modified": "2026-01-01T00:00:00Z", "extra": {value}}}"#)
}

#[test]
fn a_record_nested_too_deeply_is_set_aside() {
    let nested = |depth| record_with(&("[".repeat(depth) + &"]".repeat(depth))) + "\n";
    let input = vulnlake::input::Input::bytes("x.ndjson", nested(500) + &nested(100_000));
    let report = MemoryLake::new().read(vec![input]).unwrap();
    assert_eq!((report.total().new, report.total().set_aside), (1, 1));
    assert_has(&report.set_aside[0].error, "more than 512 levels");
    assert_has(refusal("x.json", "[".repeat(100_000)), "more than 512 levels");
}

#[test]
fn packing_has_a_greatest_depth() {
    let packed = (0..4).fold(record_with("1").into_bytes(), |bytes, _| gzip(bytes));
    assert_eq!(texts("x.gz", packed.clone()).len(), 1);
    assert_has(refusal("x.gz", gzip(packed)), "x.gz: it is packed more than 4 levels deep");
}

#[test]
#[ignore = "slow"]
fn a_record_has_a_greatest_size_and_a_stream_has_none() {
    let record = |bytes| record_with(&format!("\"{}\"", "x".repeat(bytes)));
    assert_has(
        refusal("x.json", record(MAX_RECORD_BYTES + (2 << 20))),
        "x.json, line 1: a record is larger than the limit of 64 MiB",
    );
    assert_eq!(texts("x.json", record(1 << 19).repeat(140)).len(), 140);
    let after_a_broken_line = format!("{}\n", record(1 << 19)).repeat(140);
    assert_eq!(
        texts("x.ndjson", format!("{}\n{{\"affected\": [\n{after_a_broken_line}", record(1))).len(),
        142
    );
}

#[test]
#[ignore = "slow"]
fn a_bomb_is_refused() {
    let megabyte = gzip(record_with(&format!("\"{}\"", "x".repeat(1 << 20))) + "\n");
    assert_has(refusal("x.json.gz", gzip(megabyte.repeat(1000))), "unpacks to more than the limit");
}

#[test]
#[ignore = "slow"]
fn a_zip_may_have_more_entries_than_sixteen_bits_count() {
    let entry = |number| (format!("{number}.json"), osv(&format!("A-{number}"), 1, &[]).to_string());
    let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    assert_eq!(texts("all.zip", zip_with(stored, &(0..66_000).map(entry).collect_vec())).len(), 66_000);
}

#[test]
fn a_script_or_config_is_text_of_a_bounded_size() {
    let sandbox = Sandbox::with_sample();
    sandbox.write("old.sql", "-- Lines end with CR.\rselect 1 as a;\rselect 1 +;\r");
    let run = sandbox.run(&["sql", "--format", "csv", "--file", "old.sql"]);
    assert_eq!(run.stdout, "a\n1\n");
    assert_has(run.stderr, "old.sql, line 3: sql parser error: Expected");
    sandbox.write("latin", b"\n'caf\xe9'");
    sandbox.write("large", " ".repeat((16 << 20) + 1));
    for flag in ["--file", "--config"] {
        assert_has(sandbox.fails(&["sql", flag, "latin"]), "latin: line 2: the text is not UTF-8");
        assert_has(sandbox.fails(&["sql", flag, "large"]), "large: it is larger than the limit of 16 MiB");
    }
}

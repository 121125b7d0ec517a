//! The published files.

use std::fs::File;

use arrow::datatypes::DataType;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder as Reader;
use serde_json::Value;
use vulnlake::job::publish::{PublishConfig, publish};
use vulnlake::query::output;

use super::{answers, block_on, files, lake, record, session_at};
use crate::support::{Minio, Sandbox};

fn open(sandbox: &Sandbox, table: &str) -> Reader<File> {
    Reader::try_new(File::open(sandbox.path(&format!("lake/published/{table}/data.parquet"))).unwrap())
        .unwrap()
}

pub fn rows(sandbox: &Sandbox, table: &str) -> Vec<Value> {
    output::deserialize(&open(sandbox, table).build().unwrap().collect::<Result<Vec<_>, _>>().unwrap())
        .unwrap()
}

fn commit_of(sandbox: &Sandbox, table: &str) -> String {
    let reader = open(sandbox, table);
    let pairs = reader.metadata().file_metadata().key_value_metadata().unwrap();
    pairs.iter().find(|pair| pair.key == "lake_commit").unwrap().value.clone().unwrap()
}

pub fn manifest(sandbox: &Sandbox) -> Value {
    serde_json::from_slice(&std::fs::read(sandbox.path("lake/published/manifest.json")).unwrap()).unwrap()
}

#[test]
fn the_files_hold_the_tables_in_plain_types_and_no_payload() {
    let sandbox = Sandbox::with_sample();
    sandbox.ok(&["publish"]);
    let (manifest, answers) = (manifest(&sandbox), answers(&lake(&sandbox), 1));
    let tables = manifest["tables"].as_object().unwrap();
    assert!(tables.contains_key("advisory_canonical") && !tables.contains_key("advisory_source_record"));
    let ddl = [sandbox.ok(&["publish", "--ddl", "athena"]), sandbox.ok(&["publish", "--ddl", "trino"])];
    for (table, entry) in tables {
        let mut published: Vec<String> = rows(&sandbox, table).iter().map(Value::to_string).collect();
        published.sort();
        assert_eq!(published, answers[table.as_str()], "{table}");
        assert_eq!(
            (entry["rows"].as_u64(), commit_of(&sandbox, table)),
            (Some(published.len() as u64), "1".into())
        );
        for field in open(&sandbox, table).schema().flattened_fields() {
            let is_odd = field.data_type().is_unsigned_integer()
                || matches!(field.data_type(), DataType::Null | DataType::Utf8View);
            assert!(!is_odd && field.name() != "raw_json", "{table}: {field}");
        }
        assert!(ddl.iter().all(|ddl| ddl.contains(&format!("/lake/published/{table}/'"))));
    }
    assert!(ddl[0].contains("`aliases` array<string>,") && ddl[1].contains("\"aliases\" array(varchar),"));
}

#[test]
fn a_file_is_replaced_only_when_its_rows_change_and_never_by_an_older_commit() {
    let sandbox = Sandbox::new();
    sandbox.import(&[record(1, 1)]);
    sandbox.ok(&["publish"]);
    sandbox.import(&[record(1, 2)]);
    sandbox.ok(&["publish"]);
    let commits = ["advisory_canonical", "advisory_member", "kev"].map(|table| commit_of(&sandbox, table));
    assert_eq!((commits, &manifest(&sandbox)["lake_commit"]), (["2", "1", "1"].map(String::from), &2.into()));

    // Each file guards itself, as it must when a newer run has not reached its manifest yet.
    std::fs::remove_file(sandbox.path("lake/published/manifest.json")).unwrap();
    let (before, lake) = (files(&sandbox.path("lake/published")), lake(&sandbox));
    let late = block_on(async || {
        publish(&lake, &session_at(&lake, 1).await, &PublishConfig::default(), false).await
    });
    assert!(late.unwrap().is_overtaken);
    assert!(files(&sandbox.path("lake/published")) == before);
}

#[test]
fn a_damaged_file_is_written_again_and_an_excluded_one_is_taken_away() {
    let sandbox = Sandbox::new();
    sandbox.import(&[record(1, 1)]);
    sandbox.ok(&["publish"]);
    sandbox.write("lake/published/advisory_record/data.parquet", "not Parquet at all");
    sandbox.write("vulnlake.toml", "[publish]\nexclude = [\"advisory_cpe\"]\n");
    assert!(sandbox.ok(&["publish"]).contains("1 written"));
    assert_eq!(rows(&sandbox, "advisory_record").len(), 1);
    assert!(!sandbox.path("lake/published/advisory_cpe/data.parquet").exists());
    // A killed run leaves a file that no manifest lists.
    sandbox.write("lake/published/advisory_cpe/data.parquet", "left behind");
    sandbox.ok(&["publish"]);
    assert!(!sandbox.path("lake/published/advisory_cpe/data.parquet").exists());
}

#[test]
#[ignore = "needs minio"]
fn publishing_replaces_files_on_s3() {
    let server = Minio::start();
    let sandbox = Sandbox::on_s3(&server);
    for day in 1..=2 {
        sandbox.import(&[record(1, day)]);
        assert!(sandbox.ok(&["compact"]).contains("advisory_canonical"));
    }
    assert!(sandbox.ok(&["publish"]).contains(": 0 written"));
}

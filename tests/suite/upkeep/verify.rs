//! `verify` finds each kind of damage and tampering, and names it.

use std::fs;
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch, StringArray};
use vulnlake::advisory::tables::{CHANGE, RECORD, REVISION};
use vulnlake::lake::{Table, entry_path};

use super::{block_on, head, lake, record, without_grace};
use crate::support::Sandbox;

fn lake_of(days: u32) -> Sandbox {
    let sandbox = without_grace(Sandbox::new());
    (1..=days).for_each(|day| drop(sandbox.import(&[record(1, day), record(day, day)])));
    sandbox
}

#[track_caller]
fn assert_names(sandbox: &Sandbox, args: &[&str], problem: &str) {
    let run = sandbox.run(&[&["verify"], args].concat());
    assert!(run.code == 1 && (run.stdout.clone() + &run.stderr).contains(problem), "{run:?}");
}

fn entry(sandbox: &Sandbox, number: u64) -> std::path::PathBuf {
    sandbox.path(&format!("lake/{}", entry_path(number)))
}

/// Does what someone with write access could: a "merge" that alters a column on the way.
fn forge(
    sandbox: &Sandbox,
    table: &'static Table,
    column: &str,
    from: &str,
    to: &str,
    past_since: Option<u64>,
) {
    block_on(async || {
        let lake = lake(sandbox);
        let mut transaction = lake.begin("compact").await.unwrap();
        let mut writer = transaction.stage().writer(table).merging(past_since);
        for file in transaction.base().current_files(table) {
            for batch in lake.rows(table, file, &[]).await.unwrap() {
                let (schema, mut columns, _) = batch.unwrap().into_parts();
                let texts = &mut columns[schema.index_of(column).unwrap()];
                let altered: StringArray =
                    texts.as_string::<i32>().iter().map(|text| Some(text?.replace(from, to))).collect();
                *texts = Arc::new(altered);
                writer.write(&RecordBatch::try_new(schema, columns).unwrap()).unwrap();
            }
            transaction.replace(file);
        }
        writer.finish().unwrap();
        assert!(transaction.commit().await.unwrap().is_settled());
    });
}

#[test]
fn a_missing_or_altered_file_is_named_with_its_remedy() {
    let sandbox = lake_of(2);
    assert!(sandbox.ok(&["verify"]).contains("3 raw bodies"));
    let [evidence, derived] =
        [&REVISION, &RECORD].map(|table| head(&sandbox).files(table).next().unwrap().path.clone());
    fs::remove_file(sandbox.path("lake").join(&derived)).unwrap();
    fs::write(sandbox.path("lake").join(&evidence), "other bytes").unwrap();
    assert_names(&sandbox, &[], &format!("{derived} is missing; restore it from a backup, or rebuild"));
    assert_names(&sandbox, &[], &format!("{evidence} does not have the hash"));
    assert!(sandbox.run(&["reprocess"]).stderr.contains(&evidence));
}

#[test]
fn damage_to_the_log_is_found_behind_a_checkpoint() {
    let sandbox = lake_of(3);
    sandbox.ok(&["compact", "--no-publish"]);
    let bytes = fs::read_to_string(entry(&sandbox, 2)).unwrap();
    fs::write(entry(&sandbox, 2), bytes.replace("\"import\"", "\"sync\"")).unwrap();
    assert_names(&sandbox, &[], entry_path(2).as_ref());
    fs::remove_file(entry(&sandbox, 2)).unwrap();
    assert_names(&sandbox, &[], "it is missing");
    fs::write(entry(&sandbox, 2), &bytes).unwrap();

    fs::write(entry(&sandbox, 90), &bytes).unwrap();
    assert_names(&sandbox, &[], "goes on to commit 90");
    fs::remove_file(entry(&sandbox, 90)).unwrap();

    let checkpoint = fs::read_to_string(sandbox.path("lake/_log/checkpoint.json")).unwrap();
    sandbox.write("lake/_log/checkpoint.json", checkpoint.replace("\"changed_at\":3", "\"changed_at\":2"));
    assert_names(&sandbox, &[], "checkpoint.json does not say what the log does");
}

#[test]
fn an_expected_hash_outlives_compaction_but_not_a_shortened_log() {
    let sandbox = lake_of(3);
    let early = head(&sandbox).hash.clone();
    assert!(sandbox.ok(&["status"]).contains(&early));
    assert!(sandbox.ok(&["verify", "--expect", &early]).contains("History up to commit 3 is unchanged"));
    sandbox.ok(&["compact", "--no-publish"]);
    let sealed = head(&sandbox);
    sandbox.import(&[record(1, 4)]);
    sandbox.ok(&["compact", "--no-publish"]);
    let said = sandbox.ok(&["verify", "--expect", &sealed.hash.to_uppercase()]);
    assert!(said.contains(&format!("History up to commit {} is unchanged", sealed.number)), "{said}");
    assert!(sandbox.ok(&["verify", "--expect", &early]).contains("The log up to commit 3 is unchanged"));

    let sandbox = lake_of(3);
    let hash = head(&sandbox).hash.clone();
    fs::remove_file(entry(&sandbox, 3)).unwrap();
    sandbox.ok(&["verify"]);
    assert_names(&sandbox, &["--expect", &hash], "no commit has the hash");
    assert_eq!(sandbox.run(&["verify", "--expect", "abc"]).code, 2);
}

#[test]
fn a_merge_that_alters_rows_is_caught() {
    let sandbox = lake_of(2);
    sandbox.ok(&["compact", "--no-publish"]);
    let hash = head(&sandbox).hash.clone();
    forge(&sandbox, &CHANGE, "change_type", "updated", "withdrawn", None);
    assert_names(
        &sandbox,
        &["--expect", &hash],
        "the rows of change up to commit 2 are not those that were sealed",
    );
    forge(&sandbox, &REVISION, "raw_json", "day 1", "day 7", Some(2));
    assert_names(&sandbox, &[], "has a body whose SHA-256 is not its recorded");
    assert_names(&sandbox, &[], "the rows of revision that are filed as past");
}

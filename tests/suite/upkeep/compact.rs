//! Merging and expiry.

use std::fs;

use chrono::TimeDelta;
use uuid::{NoContext, Timestamp, Uuid};
use vulnlake::advisory::tables::{RECORD, RECORD_RETRACTION, REVISION};
use vulnlake::job::compact::merge_small_files;
use vulnlake::time;

use super::{answers, block_on, files, head, lake, record, stored_rows, without_grace};
use crate::support::{Sandbox, assert_has};

const COMPACT: &[&str] = &["compact", "--no-publish"];

fn three_days(sandbox: Sandbox) -> Sandbox {
    for day in 1..=3 {
        sandbox.import(&[record(1, day), record(day + 1, day)]);
    }
    sandbox
}

#[test]
fn no_answer_changes_and_past_rows_leave_the_current_files() {
    let sandbox = without_grace(Sandbox::with_sample());
    let mut known = vec![(1, stored_rows(&lake(&sandbox), 1))];
    let first = answers(&lake(&sandbox), 1);
    // Enough rounds for the files of past rows to be merged too.
    for day in 1..=6 {
        sandbox.import(&[record(1, day), record(2, day), record(day + 2, day)]);
        let commit = head(&sandbox).number;
        known.push((commit, stored_rows(&lake(&sandbox), commit)));
        sandbox.ok(COMPACT);
    }
    for (commit, rows) in known {
        assert_eq!(stored_rows(&lake(&sandbox), commit), rows, "as of {commit}");
    }
    assert_eq!(answers(&lake(&sandbox), 1), first);

    let head = head(&sandbox);
    let current: Vec<u64> = head.current_files(&RECORD).map(|file| file.rows).collect();
    assert_eq!(sandbox.rows("select count(*) from advisory_record"), [current[0].to_string()]);
    assert_eq!((current.len(), head.current_files(&RECORD_RETRACTION).count()), (1, 0));
    assert!(head.files(&RECORD).count() < 5);
    let on_disk = files(&sandbox.path("lake"))
        .into_keys()
        .filter(|path| path.extension().is_some_and(|end| end == "parquet"));
    assert_eq!(on_disk.count(), head.all_files().count());
}

#[test]
fn evidence_keeps_its_source_and_log_order() {
    let sandbox = three_days(Sandbox::new());
    sandbox.ok(COMPACT);
    let head = head(&sandbox);
    let paths: Vec<_> = head.files(&REVISION).map(|file| &file.path).collect();
    assert!(paths.len() == 1 && paths[0].contains("/source=osv/date="), "{paths:?}");
    let stored = sandbox.rows("select lake_commit, position from advisory_source_record");
    assert_eq!(stored, ["1,0", "1,1", "2,0", "2,1", "3,0", "3,1"]);
}

#[test]
fn a_dry_run_and_a_second_run_write_nothing() {
    let sandbox = three_days(without_grace(Sandbox::new()));
    let before = files(&sandbox.path("lake"));
    let said = sandbox.ok(&["compact", "--dry-run"]);
    assert!(said.contains("Would merge") && said.contains("Would publish"), "{said}");
    assert!(files(&sandbox.path("lake")) == before);

    sandbox.ok(&["compact"]);
    let before = files(&sandbox.path("lake"));
    assert!(sandbox.ok(&["compact"]).contains("Nothing to merge"));
    assert!(files(&sandbox.path("lake")) == before);
}

fn name_from(hours_ago: i64) -> Uuid {
    let seconds = (time::now() - TimeDelta::hours(hours_ago)).timestamp().cast_unsigned();
    Uuid::new_v7(Timestamp::from_unix(NoContext, seconds, 0))
}

#[test]
fn only_old_files_of_the_product_are_deleted() {
    let sandbox = Sandbox::new();
    // A lake that began ten days ago.
    let entry = serde_json::json!({
        "format": 1, "number": 1, "id": "first", "parent": "", "time": time::now() - TimeDelta::days(10), "job": "test",
    });
    sandbox.write(&format!("lake/{}", vulnlake::lake::entry_path(1)), entry.to_string());
    let sandbox = three_days(sandbox);
    let table = "lake/advisory/tables/record";
    let gone = [
        format!("{table}/{}.parquet", name_from(30).simple()),
        format!("{table}/.{}.partial", name_from(30).simple()),
        format!("lake/_log/.{}.partial", name_from(30).simple()),
    ];
    let kept = [
        format!("{table}/{}.parquet", name_from(11).simple()),
        format!("{table}/.{}.partial", name_from(1).simple()),
        format!("{table}/{}.parquet", name_from(24 * 20).simple()),
        format!("{table}/{}.parquet", name_from(30).hyphenated()),
        format!("{table}/mine.parquet"),
        format!("{table}/mine.partial"),
        format!("lake/advisory/backup/{}.parquet", name_from(30).simple()),
    ];
    gone.iter().chain(&kept).for_each(|path| sandbox.write(path, "x"));
    let replaced = head(&sandbox);
    sandbox.ok(COMPACT);
    assert!(replaced.all_files().all(|file| sandbox.path("lake").join(&file.path).exists()));
    assert!(gone.iter().all(|path| !sandbox.path(path).exists()));

    let sandbox = without_grace(sandbox);
    sandbox.ok(COMPACT);
    assert!(!replaced.files(&RECORD).any(|file| sandbox.path("lake").join(&file.path).exists()));
    assert!(kept.iter().all(|path| sandbox.path(path).exists()));
}

#[test]
fn a_log_with_a_long_gap_is_not_compacted() {
    let sandbox = Sandbox::new();
    let mut checkpoint = Vec::new();
    for commit in 1..=17 {
        sandbox.write("owners.csv", format!("repository,team\n*,team-{commit}\n"));
        sandbox.ok(&["import", "owners.csv"]);
        if commit == 8 {
            checkpoint = std::fs::read(sandbox.path("lake/_log/checkpoint.json")).unwrap();
        }
    }
    sandbox.write("lake/_log/checkpoint.json", checkpoint);
    for commit in 9..=16 {
        std::fs::remove_file(sandbox.path(&format!("lake/_log/{commit:020}.json"))).unwrap();
    }
    assert_has(sandbox.fails(&["compact"]), "09.json: it is missing, and the log goes on to commit 17");
}

#[test]
fn damage_is_not_merged_and_stops_deletion() {
    let sandbox = three_days(Sandbox::new());
    let path = head(&sandbox).files(&REVISION).next().unwrap().path.clone();
    let (place, before) = (sandbox.path("lake").join(&path), files(&sandbox.path("lake")));
    let mut bytes = before[&place].clone();
    bytes[20] ^= 1;
    fs::write(&place, bytes).unwrap();
    let run = sandbox.run(COMPACT);
    assert!(run.code == 1 && run.stderr.contains(&path), "{}", run.stderr);
    fs::write(&place, &before[&place]).unwrap();
    assert!(files(&sandbox.path("lake")) == before);

    sandbox.ok(COMPACT);
    fs::remove_file(sandbox.path("lake").join(&head(&sandbox).files(&REVISION).next().unwrap().path))
        .unwrap();
    let sandbox = without_grace(sandbox);
    assert!(sandbox.run(COMPACT).stderr.contains("nothing was deleted"));
    assert!(place.exists());
}

#[test]
fn of_two_merges_one_stands_and_no_writer_loses() {
    let sandbox = three_days(Sandbox::new());
    let (lake, before) = (lake(&sandbox), head(&sandbox));
    block_on(async || {
        let mut writer = lake.begin("test").await.unwrap();
        assert_eq!(writer.base().files(&REVISION).count(), 3);
        writer.set_property("seen", "3");
        assert_eq!(merge_small_files(&lake, before.clone(), &REVISION).await.unwrap(), 3);
        assert_eq!(merge_small_files(&lake, before.clone(), &REVISION).await.unwrap(), 0);
        assert_eq!(writer.commit().await.unwrap().number(), Some(5));
    });
    assert_eq!(sandbox.rows("select count(*) from advisory_source_record"), ["6"]);
    assert_eq!(files(&sandbox.path("lake/advisory/evidence/revision")).len(), 4);
}

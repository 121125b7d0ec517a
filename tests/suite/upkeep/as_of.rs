//! `--as-of` and the table of commits.

use super::{block_on, lake, record};
use crate::support::Sandbox;

fn two_days() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.import(&[record(1, 1)]);
    sandbox.import(&[record(1, 2), record(2, 2)]);
    sandbox
}

fn as_of(sandbox: &Sandbox, moment: &str, sql: &str) -> Vec<String> {
    sandbox.ok(&["sql", "-f", "csv", "--as-of", moment, sql]).lines().skip(1).map(String::from).collect()
}

#[test]
fn a_commit_or_a_time_gives_what_the_lake_said_then() {
    let sandbox = two_days();
    let log = sandbox
        .rows("select lake_commit, job, counts ->> 'new', counts ->> 'changed' from commit_log order by 1");
    assert_eq!(log, ["1,import,1,", "2,import,1,1"]);
    let times = sandbox.rows("select committed_at from commit_log order by lake_commit");
    let sql = "select count(*), now() from advisory_canonical";
    for moment in ["1", &times[0]] {
        assert_eq!(as_of(&sandbox, moment, sql), [format!("1,{}", times[0])]);
    }
    for moment in ["2", &times[1], &times[1][..10], "2999-01-01 00:00"] {
        assert_eq!(as_of(&sandbox, moment, sql), [format!("2,{}", times[1])]);
    }
    assert!(sandbox.ok(&["show", "GHSA-1", "--as-of", "1"]).contains("Flaw 1, day 1"));
    assert_eq!(sandbox.run(&["show", "GHSA-2", "--as-of", "1"]).code, 1);
}

#[test]
fn a_moment_that_the_lake_lacks_is_refused() {
    let sandbox = two_days();
    for (moment, code, cause) in [
        ("3", 1, "commits 1 to 2"),
        ("0", 1, "no commit 0"),
        ("2020-01-01", 1, "its first commit"),
        ("yesterday", 2, "give a commit number"),
    ] {
        let run = sandbox.run(&["sql", "--as-of", moment, "select 1"]);
        assert_eq!((run.code, run.stderr.contains(cause)), (code, true), "{}", run.stderr);
    }
}

#[test]
fn after_compaction_the_commit_log_reads_no_old_entry() {
    let sandbox = two_days();
    block_on(async || {
        let lake = lake(&sandbox);
        for number in 0..40 {
            let mut transaction = lake.begin("test").await.unwrap();
            transaction.set_property("number", &number.to_string());
            assert!(transaction.commit().await.unwrap().is_settled());
        }
    });
    let sql = "select * from commit_log order by lake_commit";
    let before = as_of(&sandbox, "30", sql);
    sandbox.ok(&["compact", "--no-publish"]);
    for number in 2..30 {
        std::fs::remove_file(sandbox.path(&format!("lake/{}", vulnlake::lake::entry_path(number)))).unwrap();
    }
    assert_eq!((before.len(), &before), (30, &as_of(&sandbox, "30", sql)));
    assert_eq!(
        sandbox.rows("select count(*) = max(lake_commit), count(*) > 42 from commit_log"),
        ["true,true"]
    );
}

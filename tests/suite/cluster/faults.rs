//! Whatever goes wrong in a cluster, the answer is right or the error is clear.

use std::thread;
use std::time::Duration;

use super::nodes::Cluster;
use crate::support::{Minio, SAMPLE, Sandbox, assert_has};

const COUNT: &str = "select count(*) from advisory_record";

#[test]
fn a_scheduler_with_no_executor_says_so() {
    let run = Cluster::scheduler().run(&Sandbox::with_sample(), &[COUNT]);
    assert_eq!((run.code, run.stdout.as_str()), (1, ""));
    assert_has(run.stderr, "it has no executor");
}

#[test]
fn executors_on_another_lake_give_an_error_and_not_its_rows() {
    let (ours, theirs) = (Sandbox::with_sample(), Sandbox::with_sample());
    let run = Cluster::on(&theirs).run(&ours, &[COUNT]);
    assert_eq!((run.code, run.stdout.as_str()), (1, ""));
    assert_has(&run.stderr, "could not run the statement");
    assert_has(&run.stderr, "advisory/tables/record/");
}

#[test]
#[ignore = "needs minio"]
fn the_clients_credentials_do_not_travel() {
    let server = Minio::start();
    let client = Sandbox::on_s3(&server);
    client.ok(&["import", SAMPLE]);
    // The scheduler has none, and each executor its own.
    let cluster = Cluster::on(&client);
    assert_eq!(cluster.run(&client, &[COUNT]).code, 0);
    let settings = client.ok(&["sql", "--cluster", &cluster.url, "--format", "csv", "show all"]);
    assert_has(&settings, "ballista.");
    for (_, value) in &server.env()[..3] {
        assert!(!settings.contains(value), "{value} is among the settings that a job carries");
    }
}

#[test]
#[ignore = "needs minio"]
fn a_killed_executor_changes_no_answer() {
    let server = Minio::start();
    let sandbox = Sandbox::on_s3(&server);
    sandbox.ok(&["import", SAMPLE]);
    let slow = "select lifecycle, count(distinct md5(concat(value, alert_number, repository_id))) as digests
                from dependabot_alert_projection cross join generate_series(1, 3000) group by 1 order by 1";
    let right = sandbox.ok(&["sql", "--format", "csv", slow]);
    for survivors in [1, 0] {
        let mut cluster = Cluster::on(&sandbox);
        let doomed = cluster.executors.split_off(survivors);
        let run = thread::scope(|scope| {
            let query = scope.spawn(|| cluster.run(&sandbox, &[slow]));
            // Shuffle files show that the statement has begun.
            let entries = || walkdir::WalkDir::new(sandbox.path(".")).into_iter().flatten();
            let has_begun = || entries().any(|entry| entry.file_type().is_file());
            while !has_begun() && !query.is_finished() {
                thread::sleep(Duration::from_millis(5));
            }
            assert!(!query.is_finished(), "the statement ended before any executor was killed");
            drop(doomed);
            query.join().unwrap()
        });
        if survivors > 0 {
            assert_eq!((run.code, &run.stdout), (0, &right), "{}", run.stderr);
        } else {
            assert_eq!((run.code, run.stdout.as_str()), (1, ""));
            assert_has(run.stderr, "could not run the statement");
        }
        drop(cluster);
        for folder in std::fs::read_dir(sandbox.path(".")).unwrap() {
            std::fs::remove_dir_all(folder.unwrap().path()).unwrap();
        }
    }
}

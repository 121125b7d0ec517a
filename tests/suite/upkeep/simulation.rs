//! Real processes that import, take webhooks, compact and reprocess at once, and are killed or run
//! out of room. The seed fixes what is asked of them; the scheduler decides how they interleave.

use std::collections::BTreeSet;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use vulnlake::digest::sha256_hex;
use vulnlake::job::reprocess::{Options, Parser, reprocess};
use vulnlake::lake::Lake;

use super::reprocess::faulty;
use super::{answers, block_on, head, lake, payload, record, sbom, stored_rows};
use crate::alerts::server::{Server, deliver};
use crate::support::{Minio, Run, Sandbox, lines};

const STATES: [&str; 6] = ["open", "fixed", "dismissed", "reopened", "open", "withdrawn"];

/// Runs a command, and kills it if it outlasts `life`. Returns whether it finished, which it must do well.
fn survives(sandbox: &Sandbox, args: &[&str], life: Option<Duration>) -> bool {
    let mut child = sandbox.command(args).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let started = Instant::now();
    while child.try_wait().unwrap().is_none() {
        if life.is_some_and(|life| started.elapsed() > life) {
            child.kill().unwrap();
        }
        thread::sleep(Duration::from_millis(2));
    }
    let output = child.wait_with_output().unwrap();
    let has_failed =
        output.status.code().is_some_and(|code| code != 0) || (life.is_none() && !output.status.success());
    assert!(!has_failed, "{args:?}: {}", String::from_utf8_lossy(&output.stderr));
    output.status.success()
}

/// Delivers to a receiver until it is killed, and returns the ids that it acknowledged.
fn deliveries(sandbox: &Sandbox, seed: u64) -> Vec<String> {
    let mut random = StdRng::seed_from_u64(seed);
    let server = Server::start(sandbox);
    let (last, mut acknowledged) = (random.random_range(10..25), Vec::new());
    for index in 0..=last {
        let body = payload(
            random.random_range(1..30),
            STATES[random.random_range(0..STATES.len())],
            random.random_range(1..28),
        );
        let (id, pause) = (format!("{seed}-{index}"), Duration::from_millis(random.random_range(0..20)));
        thread::scope(|scope| {
            let delivery = scope.spawn(|| {
                deliver(&server.address, "dependabot_alert", &id, body.to_string().as_bytes(), &[])
            });
            thread::sleep(pause);
            if index == last {
                server.signal("KILL");
            }
            acknowledged
                .extend(delivery.join().unwrap().is_ok_and(|status| status == 200).then(|| id.clone()));
        });
    }
    acknowledged
}

fn simulate(sandbox: Sandbox, lake: &Lake, rounds: u32) {
    let seed = std::env::var("VULNLAKE_SEED").map_or(1, |seed| seed.parse().unwrap());
    let (sandbox, mut random) = (&sandbox, StdRng::seed_from_u64(seed));
    sandbox.write("no-grace.toml", "[compact]\ngrace = \"0s\"\n");
    sandbox.write("bom.json", sbom(&[1, 2, 3, 4]).to_string());
    sandbox.ok(&["inventory", "add", "bom.json", "--project", "web"]);
    // Kills should fall inside a command however slow the machine is.
    let started = Instant::now();
    sandbox.import(&(1..12).map(|number| record(number, 1)).collect::<Vec<_>>());
    let pace = started.elapsed();

    let (mut hashes, mut delivered, mut known) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
    for round in 0..rounds {
        let parser = Parser { parse: faulty, ..Parser::default() };
        block_on(async || reprocess(lake, Options { parser, ..Options::default() }).await).unwrap();
        let mut jobs: Vec<(Vec<&str>, Vec<String>)> =
            [&["compact"][..], &["compact", "--no-publish"], &["reprocess"]]
                .map(|args| (args.to_vec(), Vec::new()))
                .into();
        for file in ["a.ndjson", "b.ndjson"] {
            let records: Vec<_> = (0..4)
                .map(|_| record(random.random_range(1..16), random.random_range(1..6) + round))
                .collect();
            sandbox.write(file, lines(&records));
            jobs.push((
                vec!["import", file],
                records.iter().map(|one| sha256_hex(one.to_string().as_bytes())).collect(),
            ));
        }
        thread::scope(|scope| {
            let seed = random.random();
            let receiver = scope.spawn(move || deliveries(sandbox, seed));
            let start = |(args, hashes): (Vec<&'static str>, Vec<String>)| {
                let delay = pace.mul_f64(random.random_range(0.0..2.0));
                let life = random.random_bool(0.5).then(|| pace.mul_f64(random.random_range(0.1..6.0)));
                scope.spawn(move || {
                    thread::sleep(delay);
                    if survives(sandbox, &args, life) { hashes } else { Vec::new() }
                })
            };
            let running: Vec<_> = jobs.into_iter().map(start).collect();
            hashes.extend(running.into_iter().flat_map(|job| job.join().unwrap()));
            delivered.extend(receiver.join().unwrap());
        });
        let newest = block_on(async || lake.head().await).unwrap().number;
        for commit in [random.random_range(1..=newest), newest] {
            known.push((
                commit,
                stored_rows(lake, commit),
                (commit == newest && round < 2).then(|| answers(lake, commit)),
            ));
        }
        if round % 2 == 1 {
            sandbox.ok(&["compact", "--no-publish", "--config", "no-grace.toml"]);
        }
    }

    sandbox.ok(&["reprocess"]);
    sandbox.ok(&["compact", "--config", "no-grace.toml"]);
    sandbox.ok(&["verify"]);
    for (acknowledged, sql) in [
        (hashes, "select raw_hash from advisory_source_record"),
        (delivered, "select delivery_id from webhook_inbox"),
    ] {
        let stored = BTreeSet::from_iter(sandbox.rows(sql));
        assert!(!acknowledged.is_empty() && acknowledged.is_subset(&stored), "seed {seed}: {sql}");
    }
    for (commit, rows, views) in known {
        assert_eq!(stored_rows(lake, commit), rows, "seed {seed}, as of {commit}");
        assert!(views.is_none_or(|views| views == answers(lake, commit)), "seed {seed}, as of {commit}");
    }
}

#[test]
fn nothing_acknowledged_is_lost_in_a_folder() {
    let sandbox = Sandbox::new();
    let lake = lake(&sandbox);
    simulate(sandbox, &lake, 5);
}

#[test]
#[ignore = "needs minio"]
fn nothing_acknowledged_is_lost_on_s3() {
    let server = Minio::start();
    let prefix = server.new_prefix();
    let location = format!("s3://{prefix}");
    let lake = Lake::on(server.store_at(&prefix), &location);
    simulate(Sandbox::on_s3(&server).with_env("VULNLAKE_LAKE", &location), &lake, 4);
}

/// A limit on file size fails a write midway as a full disk does, and needs no privilege.
#[cfg(unix)]
#[test]
fn running_out_of_room_gives_a_clear_error_and_a_sound_lake() {
    let sandbox = Sandbox::new();
    (1..=2).for_each(|day| drop(sandbox.import(&[record(1, day), record(2, day)])));
    sandbox.write("more.ndjson", lines(&[record(1, 3)]));
    let before = stored_rows(&lake(&sandbox), 2);
    for job in ["import more.ndjson", "compact --no-publish", "publish"] {
        let mut failures = 0;
        // From no room at all, through room for some of the files, to room for all.
        for blocks in [0, 1, 4, 8, 12, 1 << 20] {
            let script = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" {job}");
            let mut shell = Command::new("/bin/sh");
            let run = Run::of(
                shell
                    .args(["-c", &script, env!("CARGO_BIN_EXE_vulnlake")])
                    .current_dir(sandbox.path(""))
                    .env_clear(),
            );
            if run.code != 0 {
                failures += 1;
                assert!(
                    run.code == 1 && run.stderr.contains("cannot write") && run.stderr.contains("too large"),
                    "{run:?}"
                );
            }
        }
        assert!((2..6).contains(&failures), "{job}: {failures}");
        sandbox.ok(&["verify"]);
    }
    assert_eq!(stored_rows(&lake(&sandbox), 2), before);
    assert_eq!(head(&sandbox).changed_at("revision"), 3);
}

//! What psql sees: the catalog, the login, and the limits.

use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::json;
use vulnlake::query::catalog;

use super::{client, sample, start, start_both};
use crate::alerts::server::Server;
use crate::support::{ENDLESS_QUERY, Run, Sandbox, assert_has};

fn psql(server: &Server, commands: &[&str]) -> Command {
    let mut psql = client("psql", server);
    psql.args(["--no-psqlrc", "--no-password", "--no-align", "--tuples-only", "--set=ON_ERROR_STOP=1"]);
    psql.args(commands.iter().flat_map(|command| ["--command", command]));
    psql
}

#[track_caller]
fn ok(server: &Server, command: &str) -> String {
    let run = Run::of(&mut psql(server, &[command]));
    assert_eq!((run.code, run.stderr.as_str()), (0, ""), "{command}");
    run.stdout.trim_end().into()
}

#[track_caller]
fn fails(psql: &mut Command) -> String {
    let run = Run::of(psql);
    assert_ne!(run.code, 0, "{psql:?}: {}", run.stdout);
    run.stderr
}

#[test]
#[ignore = "needs psql"]
fn it_lists_describes_and_reads_every_table() {
    let sandbox = sample();
    let server = start(&sandbox, &[]);
    let listed = ok(&server, "\\d");
    for name in catalog::public_names() {
        assert_has(&listed, &format!("public|{name}|table"));
        ok(&server, &format!("select * from {name}"));
    }
    let described = ok(&server, "\\d advisory_canonical");
    assert_has(&described, "is_kev|boolean");
    assert_has(&described, "published_at|timestamp with time zone");
    assert_has(
        ok(&server, "\\d+ advisory_canonical"),
        catalog::describe_column("advisory_canonical", "is_kev").unwrap(),
    );
    assert_has(ok(&server, "\\dt+ kev"), &catalog::describe("kev").unwrap());
    assert_has(ok(&server, "\\dn"), "public");
    let column = "select data_type from information_schema.columns \
                  where table_name = 'advisory_canonical' and column_name = 'canonical_id'";
    assert_eq!(ok(&server, column), "text");

    let ids = "select canonical_id from advisory_canonical order by 1";
    assert_eq!(ok(&server, ids), sandbox.rows(ids).join("\n"));
    // The library's rewrites for catalog queries would make this column NULL.
    let correlated = "select (select count(*) from advisory_member m where m.canonical_id = advisory_canonical.canonical_id) \
                      from advisory_canonical order by canonical_id";
    assert_eq!(ok(&server, correlated), sandbox.rows(correlated).join("\n"));
}

#[test]
#[ignore = "needs psql"]
fn nothing_is_written_or_read_outside_the_lake() {
    let sandbox = sample();
    sandbox.write("outside.csv", "a\n1\n");
    let server = start(&sandbox, &[]);
    for statement in [
        "create table t (a int)",
        "create external table t (a int) location 'outside.csv'",
        "select 1 as a into t",
        "select oid into t from pg_class",
        "drop table kev",
        "delete from stored.kev_entry",
        "explain analyze insert into stored.kev_entry select * from stored.kev_entry",
        "explain analyze delete from pg_catalog.pg_class",
        "declare c cursor for select 1 as a into t",
        "copy (select 1) to 'copied.csv'",
    ] {
        assert_has(fails(&mut psql(&server, &[statement])), "read-only");
    }
    assert!(!sandbox.path("copied.csv").exists());
    assert_has(fails(&mut psql(&server, &["select * from 'outside.csv'"])), "not found");
    assert_has(
        fails(&mut psql(&server, &["set datafusion.runtime.memory_limit = '1T'"])),
        "cannot be changed",
    );
    assert_has(fails(&mut psql(&server, &["set time zone 'Asia/Tokyo'"])), "always UTC");
    let chain = format!("select 1{}", " + 1".repeat(3000));
    assert_has(fails(&mut psql(&server, &[&chain])), "the limit is 2000");
}

#[test]
#[ignore = "needs psql"]
fn time_and_memory_are_limited() {
    let sandbox = sample();
    let server = start(&sandbox, &["--statement-timeout", "2s"]);
    assert_has(fails(&mut psql(&server, &["set statement_timeout = '1h'", ENDLESS_QUERY])), "timeout (2s)");
    // This one is sending rows when its time ends.
    let rows = "select * from generate_series(1, 1000000000000)";
    assert_has(fails(&mut psql(&server, &["set statement_timeout = 300", rows])), "timeout (300ms)");

    let server = start(&sandbox, &["--memory-limit", "1"]);
    let join =
        "select count(*) from generate_series(1, 3000000) a join generate_series(1, 3000000) b using (value)";
    assert_has(fails(&mut psql(&server, &[join])), "Resources exhausted");
    assert_eq!(ok(&server, "select 1"), "1");
}

#[test]
#[ignore = "needs psql"]
fn a_message_past_the_limit_ends_only_its_own_connection() {
    let sandbox = sample();
    let server = start(&sandbox, &[]);
    let length_of = |mebibytes: usize| {
        sandbox.write("long.sql", format!("select length('{}')", "a".repeat(mebibytes << 20)));
        Run::of(psql(&server, &[]).arg("--file").arg(sandbox.path("long.sql")))
    };
    assert_ne!(length_of(17).code, 0);
    assert_eq!(length_of(1).stdout, "1048576\n");
}

/// Waits until the server is, or is not, using the CPU.
#[track_caller]
fn wait_until_busy(server: &Server, is_busy: bool) {
    let ticks = || -> u64 {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", server.process.id())).unwrap();
        stat.split(' ').skip(13).take(2).map(|field| field.parse::<u64>().unwrap()).sum()
    };
    let was_busy = || {
        let before = ticks();
        std::thread::sleep(Duration::from_millis(500));
        ticks() > before
    };
    // Three in a row outlast a login, and a moment without a core.
    assert!((0..40).any(|_| (0..3).all(|_| was_busy() == is_busy)), "busy should become {is_busy}");
}

#[test]
#[ignore = "needs psql"]
fn a_query_stops_when_its_client_goes() {
    let sandbox = sample();
    let server = start(&sandbox, &["--statement-timeout", "1h"]);
    let mut client = psql(&server, &[ENDLESS_QUERY]).spawn().unwrap();
    wait_until_busy(&server, true);
    client.kill().unwrap();
    client.wait().unwrap();
    wait_until_busy(&server, false);
    assert_eq!(ok(&server, "select 1"), "1");
}

#[test]
#[ignore = "needs psql and openssl"]
fn a_client_needs_the_password_and_tls_if_there_is_a_certificate() {
    let sandbox = sample();
    let mut openssl = Command::new("openssl");
    openssl.args("req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test".split(' '));
    openssl.args(["-addext", "subjectAltName=IP:127.0.0.1"]).current_dir(sandbox.path(""));
    assert_eq!(Run::of(&mut openssl).code, 0);
    let server = start(&sandbox, &["--postgres-cert", "cert.pem", "--postgres-key", "key.pem"]);

    let mut secure = psql(&server, &["select 1"]);
    secure.env("PGSSLMODE", "verify-full").env("PGSSLROOTCERT", sandbox.path("cert.pem"));
    let run = Run::of(secure.env("PGCHANNELBINDING", "require"));
    assert_eq!(run.stdout, "1\n", "{}", run.stderr);
    assert_has(fails(secure.env("PGPASSWORD", "mistyped")), "authentication failed for user \"analyst\"");
    assert_has(fails(psql(&server, &["select 1"]).env("PGSSLMODE", "disable")), "needs TLS");
    let log = server.stop();
    assert_has(&log, "a Postgres login failed");
    assert!(!log.contains("mistyped") && !log.contains(super::PASSWORD), "{log}");
}

#[test]
#[ignore = "needs psql"]
fn deliveries_are_committed_while_queries_keep_every_core_busy() {
    let sandbox = Sandbox::new();
    let server = start_both(&sandbox);
    let busy = (0..4).map(|_| psql(&server, &[ENDLESS_QUERY]).stderr(Stdio::null()).spawn().unwrap());
    let mut busy: Vec<_> = busy.collect();
    for delivery in 1..=3 {
        assert_eq!(server.deliver(&delivery.to_string(), &json!({ "action": "created" })), 200);
        assert_eq!(ok(&server, "select count(*) from alert_observation"), delivery.to_string());
    }
    assert!(busy.iter_mut().all(|psql| psql.try_wait().unwrap().is_none()));
    server.stop();
    assert!(busy.iter_mut().all(|psql| !psql.wait().unwrap().success()));
}

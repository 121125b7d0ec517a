//! `serve --postgres`, through real clients. `.ci/run` installs them.

mod psql;

use std::process::Command;

use crate::alerts::server::{SECRET, Server};
use crate::support::{Run, Sandbox, assert_has};

const PASSWORD: &str = "a test password";

fn sample() -> Sandbox {
    Sandbox::with_sample().with_env("VULNLAKE_SQL_PASSWORD", PASSWORD)
}

fn start(sandbox: &Sandbox, flags: &[&str]) -> Server {
    Server::of(sandbox.command(&["serve", "--postgres", "127.0.0.1:0"]).args(flags), "postgres")
}

/// A client that can find only `server`, with none of the caller's settings.
fn client(program: &str, server: &Server) -> Command {
    let (host, port) = server.postgres.as_ref().unwrap().split_once(':').unwrap();
    let mut command = Command::new(program);
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("PYTHONDONTWRITEBYTECODE", "1");
    command.envs([("PGHOST", host), ("PGPORT", port), ("PGUSER", "analyst"), ("PGDATABASE", "vulnlake")]);
    command.envs([("PGPASSWORD", PASSWORD), ("PGGSSENCMODE", "disable")]);
    command
}

/// Runs a file of `tests/clients`, which may write to the lake through `$VULNLAKE`.
fn script(program: &str, flags: &[&str], name: &str) {
    let sandbox = sample();
    let server = start(&sandbox, &[]);
    let mut client = client(program, &server);
    client.args(flags).arg(format!("{}/tests/clients/{name}", env!("CARGO_MANIFEST_DIR")));
    let run = Run::of(client.current_dir(sandbox.path("")).env("VULNLAKE", env!("CARGO_BIN_EXE_vulnlake")));
    assert_eq!(run.code, 0, "{}{}", run.stdout, run.stderr);
}

#[test]
#[ignore = "needs psycopg"]
fn psycopg_prepares_binds_and_cancels() {
    script("python3", &[], "with_psycopg.py");
}

#[test]
#[ignore = "needs psycopg and SQLAlchemy"]
fn sqlalchemy_reflects_every_table() {
    script("python3", &[], "with_sqlalchemy.py");
}

#[test]
#[ignore = "needs psycopg"]
fn the_queries_of_bi_tools_are_answered() {
    script("python3", &[], "bi_tools.py");
}

#[test]
#[ignore = "needs a JDK, and Debian's libpostgresql-jdbc-java"]
fn jdbc_describes_prepares_fetches_and_cancels() {
    script("java", &["--class-path", "/usr/share/java/postgresql.jar"], "WithJdbc.java");
}

#[test]
fn it_starts_only_with_a_password_a_lake_and_tls_off_loopback() {
    let serve = |sandbox: &Sandbox, more: &[&str]| sandbox.fails(&[&["serve", "--postgres"], more].concat());
    assert_has(serve(&Sandbox::new(), &["127.0.0.1:0"]), "set VULNLAKE_SQL_PASSWORD");
    let sandbox = Sandbox::new().with_env("VULNLAKE_SQL_PASSWORD", PASSWORD);
    assert_has(serve(&sandbox, &["127.0.0.1:0"]), "no lake");
    assert_has(serve(&sandbox, &["0.0.0.0:0"]), "needs TLS");
    sandbox.write("empty.pem", "");
    let flags = ["127.0.0.1:0", "--postgres-cert", "empty.pem", "--postgres-key", "empty.pem"];
    assert_has(serve(&sandbox, &flags), "cannot read a PEM certificate from empty.pem");
}

#[test]
fn alone_it_needs_no_webhook_secret_and_stops_cleanly() {
    let log = start(&sample(), &[]).stop();
    assert!(!log.contains("http://"), "{log}");
}

/// The receiver and the Postgres listener in one process, on a lake that does not exist yet.
fn start_both(sandbox: &Sandbox) -> Server {
    let mut serve = sandbox.command(&["serve", "--listen", "127.0.0.1:0", "--postgres", "127.0.0.1:0"]);
    Server::of(serve.envs([("VULNLAKE_WEBHOOK_SECRET", SECRET), ("VULNLAKE_SQL_PASSWORD", PASSWORD)]), "http")
}

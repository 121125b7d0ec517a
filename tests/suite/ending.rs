//! How commands end when their reader leaves or a signal comes, and what they show on the way.
#![cfg(unix)]

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant, SystemTime};

use serde_json::json;
use walkdir::WalkDir;

use crate::support::pack::zip;
use crate::support::records::{osv, with};
use crate::support::{Run, Sandbox, assert_has};

const SPILLING_QUERY: &str =
    "select value % 1000000007, count(*) from generate_series(1, 1000000000000) group by 1";

/// Its temporary folder is `./tmp`.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::with_sample_project();
    let folder = sandbox.path("tmp");
    fs::create_dir(&folder).unwrap();
    sandbox.with_env("TMPDIR", folder.to_str().unwrap())
}

fn wait_until(mut is_reached: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_reached() {
        assert!(start.elapsed() < Duration::from_secs(300));
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn has_temporary_file(sandbox: &Sandbox) -> bool {
    WalkDir::new(sandbox.path("tmp")).into_iter().flatten().any(|entry| entry.file_type().is_file())
}

fn is_tidy(sandbox: &Sandbox) -> bool {
    fs::read_dir(sandbox.path("tmp")).unwrap().next().is_none()
}

/// Signals `child` once it has a temporary file. It must die of that, silently, and leave nothing.
#[track_caller]
fn stop(sandbox: &Sandbox, mut child: Child, signal: i32) {
    wait_until(|| has_temporary_file(sandbox) || child.try_wait().unwrap().is_some());
    Command::new("sh").args(["-c", &format!("kill -{signal} {}", child.id())]).status().unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.signal(), &*String::from_utf8_lossy(&output.stderr)), (Some(signal), ""));
    assert!(is_tidy(sandbox));
}

#[test]
fn a_signal_ends_an_import_and_leaves_the_lake_as_it_was() {
    let sandbox = sandbox();
    sandbox.write("new.json", osv("A-1", 1, &[]).to_string());
    for signal in [2, 15] {
        let mut import = sandbox.command(&["import", "new.json", "-"]);
        let mut child = import.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut open_pipe = child.stdin.take().unwrap();
        open_pipe.write_all(&zip(&[("a.json", "{}")])).unwrap();
        stop(&sandbox, child, signal);
    }
    sandbox.ok(&["verify"]);
    assert_has(sandbox.ok(&["import", "new.json"]), "Commit 3: 1 new");
}

#[test]
fn ctrl_c_ends_a_query_without_its_spills() {
    let sandbox = sandbox();
    let mut query = sandbox.command(&["sql", "--memory-limit=64", SPILLING_QUERY]);
    stop(&sandbox, query.stderr(Stdio::piped()).spawn().unwrap(), 2);
}

#[test]
fn what_a_killed_command_left_is_removed_but_not_what_a_running_one_has() {
    let sandbox = sandbox();
    let [killed, running] = ["killed", "running"].map(|name| {
        sandbox.write(&format!("tmp/vulnlake-scratch-{name}/download"), "");
        let folder = sandbox.path(&format!("tmp/vulnlake-scratch-{name}"));
        File::open(&folder).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        folder
    });
    let lock = File::open(&running).unwrap();
    lock.lock().unwrap();
    let mut waiting = sandbox.command(&["sql"]).stdin(Stdio::piped()).spawn().unwrap();
    wait_until(|| !killed.exists());
    assert!(waiting.wait().unwrap().success() && running.join("download").exists());
}

#[test]
fn a_closed_pipe_changes_no_exit_code() {
    let sandbox = sandbox();
    sandbox.write("bad.ndjson", format!("{}\nnot a record\n", osv("A-1", 1, &[])));
    sandbox.write("purls.txt", "pkg:pypi/example-teapot@2.3.0");
    for (line, code) in [
        ("import bad.ndjson", 1),
        ("inventory add purls.txt --project web", 0),
        ("scan purls.txt --fail-on low", 3),
        ("scan purls.txt --fail-on low --format csv", 3),
        ("scan purls.txt --format sarif", 0),
        ("show CVE-1970-0001", 0),
        ("show pkg:pypi/example-teapot --format json", 0),
        ("status --fail-stale 1s --source nvd", 3),
        ("sql select(1) --format json", 0),
        ("sql select(1) --format parquet", 0),
        ("sql \\d", 0),
        ("reprocess --dry-run", 0),
        ("compact --dry-run", 0),
        ("completions bash", 0),
        ("--help", 0),
    ] {
        let (reader, closed) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = sandbox.command(&Vec::from_iter(line.split(' ')));
        command.env("VULNLAKE_LOG", "debug").stdout(closed.try_clone().unwrap()).stderr(closed);
        assert_eq!(Run::of(&mut command).code, code, "{line}");
        assert!(is_tidy(&sandbox), "{line}");
    }
}

#[test]
fn text_from_any_file_stays_text_in_every_command() {
    const TEXT: &str = "=A1\u{1b}[2J\u{9b}\u{202e}";
    let sandbox = Sandbox::new();
    let range =
        json!({"type": "SEMVER", "events": [{"introduced": "0"}, {"fixed": format!("2.0.0+{TEXT}")}]});
    let affected = json!([{"package": {"ecosystem": "npm", "name": "left"}, "ranges": [range]}]);
    let record = with(osv("A-1", 1, &[]), json!({"summary": TEXT, "details": TEXT, "affected": affected}));
    let body =
        json!({"number": 1, "state": "dismissed", "dismissed_comment": TEXT, "updated_at": "2026-01-01"});
    let repository = json!({"id": 1, "full_name": "acme/web"});
    let alert = json!({"kind": "api_200", "observed_at": "2026-01-01", "repository": repository, "alert_number": 1, "body": body});
    sandbox.import(&[record, alert]);
    let components =
        json!([{"purl": "pkg:npm/left@1.0.0"}, {"name": TEXT}, {"purl": format!("pkg:npm/right@{TEXT}")}]);
    sandbox.write("bom.json", json!({"components": components}).to_string());
    sandbox.write("bad.json", json!({"id": TEXT, "modified": TEXT}).to_string());
    sandbox.write("owners.csv", format!("repository,team\n*,{TEXT}"));
    sandbox.write(&format!("in/{TEXT}"), "");
    for line in [
        "import bad.json owners.csv",
        "import in",
        "inventory add bom.json --project web",
        "scan bom.json",
        "show A-1",
        "show acme/web#1",
        "show pkg:npm/right",
    ] {
        let Run { stdout, stderr, .. } = sandbox.run(&Vec::from_iter(line.split(' ')));
        let shown = stdout + &stderr;
        assert!(!shown.contains(['\u{1b}', '\u{9b}', '\u{202e}']), "{line}: {shown:?}");
        assert_has(shown, r"=A1\u{1b}");
    }
    assert_has(sandbox.ok(&["scan", "bom.json", "--format", "csv"]), ",'=A1");
    assert_eq!(sandbox.rows("select team, summary from exposure"), [format!("'{TEXT},'{TEXT}")]);
}

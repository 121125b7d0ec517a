//! What holds for all sources together: defaults, failing alone, racing, `--full` and `status`.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};
use vulnlake::time;

use super::{Rig, add, edit, paths};
use crate::support::{Minio, Sandbox};
use crate::upstream::mock::{Answer, MockServer};
use crate::upstream::services::hours_ago;

const CVE: &str = "CVE-2021-0001";
const GHSA: &str = "GHSA-2222-2222-2222";

fn fill(rig: Rig) -> Rig {
    let mut world = rig.services.world();
    add(&mut world.nvd, CVE, "", hours_ago(9000));
    add(&mut world.nvd, "CVE-2021-0002", "", hours_ago(2));
    add(&mut world.ghsa, GHSA, "reviewed", hours_ago(9000));
    add(&mut world.osv, "A-1", "npm", hours_ago(9000));
    add(&mut world.cvelist, CVE, "", hours_ago(9000));
    world.publish_feeds(hours_ago(1));
    world.export_osv();
    world.commit_cve(CVE, hours_ago(500));
    world.release_baseline(hours_ago(24));
    world.publish_kev("2026-02-01", &[CVE]);
    world.publish_epss("2026-02-01", CVE, 0.25);
    drop(world);
    rig
}

fn rig() -> Rig {
    fill(Rig::new("osv.ecosystems = ['npm']"))
}

#[test]
fn a_bare_sync_skips_github_without_a_token_and_sources_fail_alone() {
    let rig = rig();
    rig.services.hook(|_, seen| seen.path().starts_with("/epss").then(|| Answer::status(500)));
    let (run, _) = rig.sync("", 1);
    let lines: Vec<_> = run.stdout.lines().map(|line| line.split([',', ';']).next().unwrap()).collect();
    assert_eq!(
        lines,
        ["nvd: 2 new", "ghsa: skipped", "osv: 1 new", "cvelist: 1 new", "kev: 1 new", "epss: FAILED"]
    );
    assert!(run.stdout.contains("GITHUB_TOKEN is not set"));
    assert_eq!(rig.rows("select source from watermark order by 1"), ["cvelist", "kev", "nvd", "osv"]);
    assert!(rig.rows("select * from schema_drift").is_empty());
}

#[test]
fn a_sync_with_nothing_new_writes_only_its_attempts_and_asks_little() {
    let rig = rig().with_env("GITHUB_TOKEN", "good-token");
    rig.sync("", 0);
    let files = || {
        let entries =
            walkdir::WalkDir::new(rig.path("lake/advisory")).sort_by_file_name().into_iter().flatten();
        entries.map(walkdir::DirEntry::into_path).collect::<Vec<_>>()
    };
    let before = files();
    assert_eq!(rig.sync("", 0).1.len(), 1 + 2 + 2 + 1 + 1 + 2);
    assert_eq!(files(), before);
}

fn racing_syncs_store_nothing_twice(sandbox: Sandbox) {
    let rig =
        fill(Rig::in_sandbox(sandbox, "osv.ecosystems = ['npm']")).with_env("GITHUB_TOKEN", "good-token");
    let racers = [(); 3].map(|()| rig.command(&["sync"]).stdout(Stdio::null()).spawn().unwrap());
    assert_eq!(racers.map(|mut racer| racer.wait().unwrap().code()), [Some(0); 3]);
    assert_eq!((rig.revision_count(), rig.rows("select * from watermark").len()), (5, 6));
    assert_eq!(rig.rows("select count(*) from advisory_change where change_type = 'created'"), ["4"]);
}

#[test]
fn racing_syncs_store_nothing_twice_in_a_folder() {
    racing_syncs_store_nothing_twice(Sandbox::new());
}

#[test]
#[ignore = "needs minio"]
fn racing_syncs_store_nothing_twice_on_s3() {
    racing_syncs_store_nothing_twice(Sandbox::on_s3(&Minio::start()));
}

#[test]
fn full_repairs_what_was_never_announced_and_only_reports_what_is_gone() {
    let rig = rig().with_env("GITHUB_TOKEN", "good-token");
    add(&mut rig.services.world().osv, "B-2", "npm", hours_ago(9000));
    add(&mut rig.services.world().nvd, "CVE-2021-0003", "", hours_ago(9000));
    rig.services.world().export_osv();
    rig.services.world().publish_feeds(hours_ago(1));
    rig.sync("", 0);

    let mut world = rig.services.world();
    world.nvd.get_mut(CVE).unwrap().version = 2;
    world.ghsa.get_mut(GHSA).unwrap().version = 2;
    world.osv.get_mut("A-1").unwrap().version = 2;
    world.osv.remove("B-2");
    world.nvd.remove("CVE-2021-0003");
    edit(&mut world.nvd, "CVE-2021-0002", time::now());
    world.export_osv();
    world.publish_feeds(time::now());
    drop(world);
    let (run, _) = rig.sync("--full", 0);
    assert!(run.stdout.contains("audit: 1 missed, 1 no longer listed"), "{}", run.stdout);
    let findings = rig.rows("select source, source_id, finding from sync_audit order by 1, 2");
    let expected = [
        "ghsa,GHSA-2222-2222-2222,missed",
        "nvd,CVE-2021-0001,missed",
        "nvd,CVE-2021-0003,unlisted",
        "osv,A-1,missed",
        "osv,B-2,unlisted",
    ];
    assert_eq!(findings, expected);
    assert_eq!(rig.records()[..2], ["A-1 v2", "B-2 v1"]);
}

#[test]
fn status_shows_failures_and_new_fields_and_can_fail_on_a_stale_source() {
    let rig = rig();
    rig.services.world().osv.get_mut("A-1").unwrap().overrides =
        json!({"exploited": true, "schema_version": 2});
    rig.services.world().export_osv();
    rig.services.hook(|_, seen| seen.path().starts_with("/nvd/api").then(|| Answer::status(503)));
    assert!(
        rig.sync("nvd osv", 1).0.stderr.contains("osv: new or retyped fields (see schema_drift): exploited")
    );

    let text = rig.ok(&["status", "--fail-stale", "2h"]);
    for words in ["1 failed window(s)", "status 503", "new boolean", "was string, now number"] {
        assert!(text.contains(words), "{words} is not in {text}");
    }
    let run = rig.run(&["status", "--fail-stale", "30m", "--format", "json"]);
    assert_eq!((run.code, run.stderr.trim()), (3, "stale: nvd"));
    let status: Value = serde_json::from_str(&run.stdout).unwrap();
    assert!(status["sync"][0]["age_seconds"].as_i64().unwrap() >= 3600);
    rig.ok(&["status", "--fail-stale", "30m", "--source", "osv"]);
    assert_eq!(rig.run(&["status", "--fail-stale", "30m", "--source", "kev"]).code, 3);
}

#[test]
fn requests_go_through_the_proxy_in_the_environment() {
    let rig = rig();
    let proxy = MockServer::scripted([Answer::ok(rig.services.world().objects["/kev.json"].bytes.clone())]);
    let (_, direct) = rig.with_env("HTTP_PROXY", proxy.url("/").as_str()).sync("kev", 0);
    assert_eq!((direct.len(), paths(&proxy.take_seen(), "")), (0, vec!["/kev.json".into()]));
}

#[test]
#[cfg(unix)]
fn ctrl_c_stores_what_was_fetched_and_leaves_no_download() {
    let rig = fill(Rig::new("sync.commit_interval = '1h'"));
    let (reached, wait) = std::sync::mpsc::channel();
    rig.services.hook(move |_, seen| {
        seen.path().starts_with("/nvd/api").then(|| {
            reached.send(()).unwrap();
            Answer::status(503).after(Duration::from_secs(600))
        })
    });
    let mut child = rig.command(&["sync", "nvd"]).stderr(Stdio::null()).spawn().unwrap();
    wait.recv_timeout(Duration::from_secs(120)).unwrap();
    Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    assert_eq!((child.wait().unwrap().code(), rig.revision_count()), (Some(1), 2));
    assert_eq!(std::fs::read_dir(rig.path("")).unwrap().count(), 2, "the config and the lake");
}

#[tokio::test]
async fn metrics_show_each_sources_age_failures_and_quota() {
    let rig = rig()
        .with_env("GITHUB_TOKEN", "good-token")
        .with_env("VULNLAKE_WEBHOOK_SECRET", "a long test secret");
    rig.services.hook(|_, seen| seen.path().starts_with("/nvd/api").then(|| Answer::status(503)));
    rig.sync("nvd ghsa", 1);

    let mut server =
        rig.command(&["serve", "--listen", "127.0.0.1:0"]).stderr(Stdio::piped()).spawn().unwrap();
    let mut log = BufReader::new(server.stderr.take().unwrap()).lines().map_while(Result::ok);
    let address = log.find_map(|line| Some(line.split_once("listening on ")?.1.to_owned())).unwrap();
    let scraped = async { reqwest::get(format!("{address}/metrics")).await?.text().await }.await;
    server.kill().unwrap();
    server.wait().unwrap();

    let text = scraped.unwrap();
    let gauge = |name: &str, source: &str| {
        let series = format!("vulnlake_source_{name}{{source=\"{source}\"}} ");
        text.lines().find_map(|line| line.strip_prefix(&series)?.parse::<i64>().ok())
    };
    assert!(gauge("age_seconds", "nvd") >= Some(3600), "{text}");
    assert_eq!([gauge("failed_windows", "nvd"), gauge("failed_windows", "ghsa")], [Some(1), Some(0)]);
    assert_eq!([gauge("quota_remaining", "nvd"), gauge("quota_remaining", "ghsa")], [None, Some(4321)]);
}

#[test]
fn a_duration_that_no_clock_can_hold_is_refused() {
    let rig = rig();
    for key in ["nvd.request_interval", "nvd.overlap", "tickets.lease"] {
        rig.configure(&format!("{key} = '500000000000years'"));
        assert!(rig.sync("nvd", 1).0.stderr.contains("a duration may be 100 years at most"), "{key}");
    }
}

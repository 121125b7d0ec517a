//! Lists: what is stored of them, their ETags, and what breaks them.

use serde_json::json;
use vulnlake::time;

use super::github::{Alert, Repo, TOKEN};
use super::{ORG, Rig, WEB, days_ago, probed, webhook};
use crate::support::{Minio, Run, Sandbox, assert_has};
use crate::upstream::mock::{Answer, MockServer, Seen};

fn etags(seen: &[Seen]) -> Vec<bool> {
    let lists = seen.iter().filter(|seen| seen.path().ends_with("/dependabot/alerts"));
    lists.map(|seen| seen.header("if-none-match").is_some()).collect()
}

#[test]
fn alert_numbers_repeat_between_repositories() {
    let rig = Rig::new(&[(7, "acme/web", 1), (8, "acme/api", 1)]);
    rig.github().alert(8, 1).set_state("fixed", days_ago(1));
    rig.configure("[dependabot]\norgs = [\" Acme \"]\nrepositories = [\"acme/web\"]");
    let (run, seen) = rig.call("sync dependabot", 0);
    assert_has(run.stdout, "2 new or changed, 0 missing, 0 withdrawn; 2 alert(s) listed in 2 repo(s)");
    assert_eq!(rig.alerts(), ["7#1 open", "8#1 resolved"]);
    assert_eq!(etags(&seen).len(), 1, "the organisation's walk covers the repository");
    assert_eq!(
        rig.rows("select part, status from sync_window order by 1"),
        ["acme,succeeded", "acme/web,succeeded"]
    );
    assert_eq!(rig.rows("select source from watermark"), ["dependabot"]);
    rig.ok(&["verify"]);
}

#[test]
fn a_body_is_stored_only_if_it_changed_whichever_endpoint_gives_it() {
    let rig = Rig::synced(2);
    rig.github().alert(7, 1).body["security_advisory"]["epss"] = json!({"percentage": 0.2});
    rig.call(WEB, 0);
    rig.github().alert(7, 2).is_listed = false;
    assert_eq!(probed(&rig.call(ORG, 0).1), [2]);
    assert_eq!(rig.log(), ["7#1 api_200", "7#2 api_200"]);

    for severity in ["low", "high"] {
        rig.github().alert(7, 1).body["security_advisory"]["severity"] = severity.into();
        rig.call(ORG, 0);
        assert_eq!(
            rig.rows("select severity from dependabot_alert_projection where alert_number = 1"),
            [severity]
        );
    }
    assert_eq!(rig.log().len(), 4);
}

#[test]
fn an_unchanged_page_counts_its_alerts_as_present() {
    let rig = Rig::new(&[(7, "acme/web", 5)]);
    rig.github().page_size = 2;
    assert_eq!(etags(&rig.call(ORG, 0).1), [false; 3]);
    rig.ok(&["compact"]);
    rig.github().alert(7, 3).set_state("fixed", time::now());
    let seen = rig.call(ORG, 0).1;
    assert_eq!((etags(&seen), probed(&seen)), (vec![true; 3], vec![]));
    assert_eq!(rig.log()[5..], ["7#3 api_200"]);
    assert_eq!(etags(&rig.call(&format!("{ORG} --full"), 0).1), [false; 3]);
    assert_eq!(rig.log().len(), 6);
}

#[test]
fn a_full_last_page_hides_no_page_after_it() {
    let rig = Rig::synced(100);
    rig.github().repo(7).alerts.insert(101, Alert::open(101));
    rig.call(ORG, 0);
    assert_eq!(rig.alerts().len(), 101);
}

#[test]
fn a_page_is_read_again_when_the_lake_needs_a_body_on_it() {
    let rig = Rig::synced(2);
    rig.import(&[
        json!({"kind": "api_404", "observed_at": time::now(), "repository": {"id": 7}, "alert_number": 1}),
    ]);
    assert_eq!(etags(&rig.call(ORG, 0).1), [false]);
    assert_eq!(rig.alerts(), ["7#1 open", "7#2 open"]);

    // An assignee comes and goes under one stamp, and only the first webhook arrives.
    let mut assigned = Alert::open(2);
    assigned.body["assignees"] = json!([{"login": "someone"}]);
    rig.import(&[webhook("d-1", time::now(), "assignees_changed", &assigned)]);
    rig.call(ORG, 0);
    assert_eq!(
        rig.rows("select count(*) from dependabot_alert_projection where cardinality(assignees) > 0"),
        ["0"]
    );
    assert_eq!(etags(&rig.call(ORG, 0).1), [true]);
}

#[test]
fn a_broken_walk_keeps_what_it_saw_and_proves_no_absence() {
    let rig = Rig::synced(4);
    rig.github().page_size = 2;
    rig.github().alert(7, 1).set_state("fixed", time::now());
    rig.github().alert(7, 4).vanish(410);
    let walked = rig.rows("select last_walk_at from repository_state");
    for broken in [
        Answer::error(502, "Bad gateway"),
        Answer::ok("[{\"number\": 3}]").cut(),
        Answer::error(410, "Retired"),
    ] {
        rig.services.hook(move |_, seen| seen.query("after").map(|_| broken.clone()));
        assert_eq!(probed(&rig.call(ORG, 1).1), [0; 0]);
    }
    assert_eq!(rig.log()[4..], ["7#1 api_200"]);
    assert_eq!(rig.rows("select last_walk_at from repository_state"), walked);
    assert_eq!(rig.rows("select failed_window_count from sync_status"), ["1"]);
}

#[test]
fn one_failing_target_does_not_stop_the_others() {
    let rig = Rig::new(&[(7, "acme/web", 1), (8, "acme/api", 1), (9, "acme/off", 1)]);
    rig.github().repo(9).is_disabled = true;
    rig.services
        .hook(|_, seen| seen.path().starts_with("/repos/acme/api/").then(|| Answer::error(500, "Oops")));
    let run = rig.call("sync dependabot --repository acme/typo,acme/api,acme/off,acme/web", 1).0;
    for part in ["acme/typo: ", "acme/api: ", "acme/off: ", "disabled"] {
        assert_has(&run.stderr, part);
    }
    assert_eq!(rig.alerts(), ["7#1 open"]);
}

#[test]
fn an_alert_that_does_not_parse_is_kept_once_and_reported_each_time() {
    let rig = Rig::new(&[(7, "acme/web", 2)]);
    rig.github().alert(7, 1).body["state"] = json!(null);
    for _ in 0..2 {
        assert_has(rig.call(ORG, 1).0.stderr, "alert 1: the alert has no `state`");
    }
    assert_eq!(rig.alerts(), ["7#2 open"]);
    assert_eq!(rig.rows("select count(*) from parse_error"), ["1"]);
}

#[test]
fn two_processes_store_each_observation_once() {
    let rig = Rig::synced(3);
    rig.github().alert(7, 1).vanish(410);
    rig.github().alert(7, 2).vanish(404);
    rig.github().alert(7, 3).set_state("fixed", time::now());
    rig.github().repos.insert(8, Repo::new("acme/api", 1));
    // The first process has read the lake, and is held at its first request until the second is done.
    let (arrived, has_arrived) = std::sync::mpsc::channel();
    let (release, released) = std::sync::mpsc::channel::<()>();
    let github = rig.services.shared.clone();
    let slow = MockServer::start(move |seen| {
        arrived.send(()).ok();
        released.recv().ok();
        github.lock().unwrap().answer(seen)
    });
    rig.write("slow.toml", format!("[github]\napi_url = \"{}\"", slow.url("/")));
    let mut command = rig.command(&["--config", "slow.toml", "sync", "dependabot", "--org", "acme"]);
    let first = std::thread::spawn(move || Run::of(&mut command));
    has_arrived.recv().unwrap();
    rig.call(ORG, 0);
    drop(release);
    let first = first.join().unwrap();
    assert_eq!(first.code, 0, "{}", first.stderr);
    assert_eq!(rig.log()[3..], ["7#3 api_200", "8#1 api_200", "7#1 api_410", "7#2 api_404"]);
    assert_eq!(rig.rows("select count(*) from stored.repository_observation"), ["2"]);
    assert_eq!(rig.rows("select count(*) - count(distinct subject) from stored.dependabot_memo"), ["0"]);
}

#[test]
fn another_host_is_refused_before_it_can_make_alerts_missing() {
    let rig = Rig::synced(1);
    rig.github().host = "git.example.com";
    rig.github().repos = [(70, Repo::new("acme/web", 0))].into();
    assert_has(rig.call(ORG, 1).0.stderr, "give git.example.com a lake of its own");
    assert_eq!(rig.alerts(), ["7#1 open"]);
}

#[test]
fn wrong_settings_say_what_to_do() {
    let rig = Rig::new(&[]);
    assert_has(rig.call("sync dependabot", 1).0.stderr, "give --org NAME");
    assert_has(rig.call("sync dependabot --repository web", 1).0.stderr, "write it as owner/name");
    let rig = Rig { sandbox: Sandbox::new(), ..rig };
    rig.configure("");
    assert_has(rig.call(ORG, 1).0.stderr, "set GITHUB_TOKEN");
    let rig = rig.with_env("GITHUB_TOKEN", "expired");
    let (run, seen) = rig.call("sync dependabot --org acme,other", 1);
    assert_has(run.stderr, "GITHUB_TOKEN is wrong");
    assert_eq!(seen.len(), 1);
}

#[test]
#[ignore = "needs minio"]
fn a_lake_on_s3_remembers_its_pages_and_takes_a_withdrawal() {
    let server = Minio::start();
    let rig = Rig { sandbox: Sandbox::on_s3(&server), ..Rig::new(&[(7, "acme/web", 2)]) };
    let rig = rig.with_env("GITHUB_TOKEN", TOKEN);
    rig.configure("");
    rig.call(ORG, 0);
    rig.github().alert(7, 2).vanish(410);
    assert_eq!(etags(&rig.call(ORG, 0).1)[..1], [true]);
    assert_eq!(rig.alerts(), ["7#1 open", "7#2 withdrawn"]);
}

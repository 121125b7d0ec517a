//! NVD: feeds, windows, and every way in which its API misbehaves.

use std::time::Duration;

use chrono::TimeDelta;
use serde_json::json;
use vulnlake::advisory::{Parsed, Source};
use vulnlake::job::reprocess::{Options, Parser, reprocess};
use vulnlake::lake::Lake;
use vulnlake::time::{self, Time};

use super::{Rig, add, edit, paths};
use crate::support::block_on;
use crate::upstream::mock::{Answer, Seen};
use crate::upstream::services::{World, hours_ago};

const A: &str = "CVE-2021-0001";
const B: &str = "CVE-2021-0002";
const C: &str = "CVE-2022-0003";

/// Three records of long ago, in feeds made `hours` ago.
fn with_feeds(config: &str, hours: i64) -> (Rig, Time) {
    let (rig, made_at) = (Rig::new(config), hours_ago(hours));
    let mut world = rig.services.world();
    for id in [A, B, C] {
        add(&mut world.nvd, id, "", hours_ago(40_000));
    }
    world.publish_feeds(made_at);
    drop(world);
    (rig, made_at)
}

fn start_of(seen: &Seen) -> Option<Time> {
    seen.query("lastModStartDate").and_then(|date| time::parse(&date))
}

fn starts(seen: &[Seen]) -> Vec<Time> {
    seen.iter().filter_map(start_of).collect()
}

fn is_later_page(seen: &Seen) -> bool {
    seen.query("startIndex").is_some_and(|index| index != "0")
}

#[test]
fn feeds_come_first_and_then_windows_catch_edits_to_old_records() {
    let (rig, made_at) = with_feeds("", 3);
    let rig = rig.with_env("NVD_API_KEY", "good-key");
    edit(&mut rig.services.world().nvd, A, hours_ago(1));
    let (_, seen) = rig.sync("nvd", 0);
    assert_eq!(starts(&seen), [made_at - TimeDelta::hours(24)]);
    assert!(seen.iter().all(|seen| seen.header("apikey").is_some() == start_of(seen).is_some()));
    let watermark = rig.watermark("nvd").unwrap();

    edit(&mut rig.services.world().nvd, B, time::now()).is_withdrawn = true;
    let (run, seen) = rig.sync("nvd", 0);
    assert_eq!(seen.len(), 1);
    assert!((watermark - TimeDelta::hours(24) - starts(&seen)[0]).num_milliseconds() == 0);
    assert!(run.stdout.starts_with("nvd: 0 new, 1 changed, 1 unchanged; 1 request"), "{}", run.stdout);
    assert_eq!(rig.records(), [format!("{A} v2"), format!("{B} v2 rejected"), format!("{C} v1")]);
    assert_eq!(rig.revision_count(), 5);
}

#[test]
fn an_outage_on_page_two_leaves_the_watermark_and_the_next_sync_stores_the_page() {
    let (rig, made_at) = with_feeds("", 3);
    rig.services.world().nvd_page_size = 1;
    edit(&mut rig.services.world().nvd, A, hours_ago(1));
    edit(&mut rig.services.world().nvd, B, hours_ago(2));
    rig.services.hook(|_, seen| is_later_page(seen).then(|| Answer::status(503)));
    let (run, _) = rig.sync("nvd", 1);
    assert!(run.stderr.contains("status 503") && run.stdout.contains("FAILED"), "{run:?}");
    assert_eq!(
        rig.rows("select kind, error like '%503%' from sync_window where status = 'failed'"),
        ["window,true"]
    );
    assert_eq!(rig.watermark("nvd"), Some(made_at));

    rig.services.heal();
    rig.sync("nvd", 0);
    assert_eq!(rig.records(), [format!("{A} v2"), format!("{B} v2"), format!("{C} v1")]);
    assert!(rig.watermark("nvd") > Some(hours_ago(1)));
}

#[test]
fn later_windows_are_remembered_and_only_the_failed_one_is_redone() {
    let (rig, made_at) = with_feeds("nvd.window = '10h'\nnvd.overlap = '1h'", 35);
    for (id, hours) in [(A, 30), (B, 20), (C, 2)] {
        edit(&mut rig.services.world().nvd, id, hours_ago(hours));
    }
    let second = made_at + TimeDelta::hours(10);
    rig.services.hook(move |_, seen| (start_of(seen) == Some(second)).then(|| Answer::status(504)));
    rig.sync("nvd", 1);
    assert_eq!(rig.records(), [format!("{A} v2"), format!("{B} v1"), format!("{C} v2")]);
    assert_eq!(rig.watermark("nvd"), Some(second));

    rig.services.heal();
    let starts = starts(&rig.sync("nvd", 0).1);
    assert_eq!((starts.len(), starts[0]), (2, second - TimeDelta::hours(1)));
    assert!(starts[1] > hours_ago(2) && rig.watermark("nvd") > Some(hours_ago(2)));
    assert_eq!(rig.records()[1], format!("{B} v2"));
}

#[test]
fn a_long_outage_costs_few_requests() {
    let (rig, made_at) = with_feeds("nvd.window = '1h'", 100);
    rig.services.hook(|_, seen| start_of(seen).map(|_| Answer::status(503)));
    assert_eq!(starts(&rig.sync("nvd", 1).1).len(), 4 * 3);
    assert_eq!(rig.watermark("nvd"), Some(made_at));
}

#[test]
fn a_bad_record_holds_the_watermark_until_a_newer_revision_comes() {
    let (rig, made_at) = with_feeds("", 3);
    edit(&mut rig.services.world().nvd, A, hours_ago(2)).set_broken(true);
    rig.sync("nvd", 1);
    edit(&mut rig.services.world().nvd, B, time::now());
    rig.sync("nvd", 1);
    assert_eq!(rig.sync("nvd", 1).1.len(), 2, "one window to repeat, and the newest");
    assert_eq!(rig.records()[..2], [format!("{A} v1"), format!("{B} v2")]);
    assert_eq!(rig.rows("select source_id from parse_error"), [A]);
    assert_eq!(rig.watermark("nvd"), Some(made_at));

    edit(&mut rig.services.world().nvd, A, time::now()).set_broken(false);
    rig.sync("nvd", 0);
    assert!(rig.rows("select * from parse_error").is_empty());
    assert!(rig.watermark("nvd") > Some(hours_ago(1)));
}

#[test]
fn a_parser_fix_releases_the_watermark_with_no_request() {
    fn tolerant(source: Option<Source>, text: &str) -> anyhow::Result<(Source, Parsed<'_>)> {
        Source::parse_known(source, text.replace(r#""references":7"#, r#""references":[]"#).leak())
    }
    let (rig, made_at) = with_feeds("", 3);
    edit(&mut rig.services.world().nvd, A, hours_ago(2)).set_broken(true);
    rig.sync("nvd", 1);
    rig.ok(&["compact"]);
    rig.ok(&["verify"]);
    assert_eq!(rig.watermark("nvd"), Some(made_at));

    let lake = Lake::open(rig.path("lake").to_str().unwrap()).unwrap();
    let options = Options { parser: Parser { parse: tolerant, ..Parser::default() }, ..Options::default() };
    block_on(async || drop(reprocess(&lake, options).await.unwrap()));
    assert!(rig.records()[0] == format!("{A} v2") && rig.watermark("nvd") > Some(hours_ago(1)));
}

#[test]
fn a_record_that_leaves_the_window_mid_walk_hides_no_other() {
    let (rig, _) = with_feeds("", 3);
    rig.services.world().nvd_page_size = 1;
    for id in [A, B, C] {
        edit(&mut rig.services.world().nvd, id, hours_ago(1));
    }
    rig.services.hook(|world, seen| {
        if is_later_page(seen) && world.nvd[A].version == 2 {
            edit(&mut world.nvd, A, hours_ago(-1));
        }
        None
    });
    rig.sync("nvd", 0);
    assert_eq!(rig.records()[1..], [format!("{B} v2"), format!("{C} v2")]);
}

#[test]
fn a_window_whose_ids_fall_short_fails() {
    let (rig, made_at) = with_feeds("", 3);
    rig.services.world().nvd_page_size = 1;
    for id in [A, B] {
        edit(&mut rig.services.world().nvd, id, hours_ago(1));
    }
    rig.services.hook(|world, seen| {
        let url = seen.url.as_str().replace("startIndex=1", "startIndex=0").parse().unwrap();
        Some(world.answer(&Seen { url, ..seen.clone() }))
    });
    assert!(rig.sync("nvd", 1).0.stderr.contains("fell short"));
    assert_eq!(rig.watermark("nvd"), Some(made_at));
}

#[test]
fn an_empty_window_is_passed_only_when_a_later_one_has_records_and_it_is_empty_again() {
    let (rig, made_at) = with_feeds("nvd.window = '10h'", 25);
    rig.sync("nvd", 0);
    assert_eq!(rig.watermark("nvd"), Some(made_at));
    assert_eq!(rig.rows("select distinct status from sync_window where kind = 'window'"), ["empty"]);

    edit(&mut rig.services.world().nvd, A, hours_ago(20));
    edit(&mut rig.services.world().nvd, B, hours_ago(1));
    let mut wrong = Some(World::empty_nvd_page());
    rig.services.hook(move |_, _| wrong.take());
    rig.sync("nvd", 0);
    assert_eq!(rig.records()[..2], [format!("{A} v2"), format!("{B} v2")]);
    assert!(rig.watermark("nvd") > Some(hours_ago(1)));
}

#[test]
fn an_api_that_has_stalled_loses_nothing_when_it_catches_up() {
    let (rig, made_at) = with_feeds("", 40);
    edit(&mut rig.services.world().nvd, A, hours_ago(39));
    rig.sync("nvd", 0);
    assert_eq!((rig.records()[0].clone(), rig.watermark("nvd")), (format!("{A} v2"), Some(made_at)));

    edit(&mut rig.services.world().nvd, B, hours_ago(30));
    edit(&mut rig.services.world().nvd, C, hours_ago(1));
    rig.sync("nvd", 0);
    assert_eq!(rig.records(), [A, B, C].map(|id| format!("{id} v2")));
    assert!(rig.watermark("nvd") > Some(hours_ago(1)));
}

#[test]
fn every_passing_fault_is_outlasted_and_a_lower_page_cap_is_obeyed() {
    let rig = Rig::new("");
    for number in 1..=9 {
        add(&mut rig.services.world().nvd, &format!("CVE-2021-000{number}"), "", hours_ago(900));
    }
    let mut faults = vec![
        Answer::status(429).header("retry-after", 0),
        Answer::status(503),
        Answer::status(403),
        Answer::status(408),
        Answer::status(502),
        Answer::status(524).body("error code: 524"),
        Answer::ok(r#"{"totalResults":9,"vulnerabilities":[{"cve":{"id""#),
        Answer::ok(r#"{"totalResults":9,"vulnerabilities":[]}"#),
        World::empty_nvd_page().cut(),
    ];
    let mut is_due = false;
    rig.services.hook(move |_, seen| {
        if seen.query("resultsPerPage")? != "1" {
            return Some(Answer::status(404).header("message", "resultsPerPage parameter cannot exceed 1."));
        }
        is_due = !is_due;
        if is_due { faults.pop() } else { None }
    });
    let (_, seen) = rig.sync("nvd", 0);
    assert_eq!((rig.records().len(), paths(&seen, "cves/2.0").len()), (9, 19));
}

#[test]
fn a_bad_key_fails_at_once_in_plain_words_and_is_kept_nowhere() {
    let rig = Rig::new("").with_env("NVD_API_KEY", "mistyped-key");
    let (run, seen) = rig.sync("nvd", 1);
    assert!(run.stderr.contains("Invalid apiKey. (NVD_API_KEY is wrong"), "{}", run.stderr);
    assert_eq!(paths(&seen, "cves/2.0").len(), 1);
    assert!(!format!("{run:?}{:?}", rig.rows("select * from sync_window")).contains("mistyped-key"));
}

#[test]
fn without_feeds_the_first_load_uses_the_api_and_resumes() {
    let rig = Rig::new("");
    rig.services.world().nvd_page_size = 1;
    for id in [A, B, C] {
        add(&mut rig.services.world().nvd, id, "", hours_ago(40_000));
    }
    rig.services.hook(|_, seen| (seen.query("startIndex")? == "2").then(|| Answer::status(503)));
    rig.sync("nvd", 1);
    assert_eq!((rig.records().len(), rig.watermark("nvd")), (2, None));

    rig.services.heal();
    let (_, seen) = rig.sync("nvd", 0);
    let undated =
        seen.iter().filter(|seen| start_of(seen).is_none()).filter_map(|seen| seen.query("startIndex"));
    assert_eq!(undated.collect::<Vec<_>>(), ["2"]);
    assert!(rig.records().len() == 3 && rig.watermark("nvd").is_some());
}

#[test]
fn a_feed_that_differs_from_its_meta_is_refused_and_only_it_is_fetched_again() {
    let (rig, _) = with_feeds("", 3);
    let other = rig.services.world().objects["/nvd/feeds/nvdcve-2.0-2003.json.gz"].bytes.clone();
    rig.services
        .hook(move |_, seen| seen.path().ends_with("2022.json.gz").then(|| Answer::ok(other.clone())));
    assert!(rig.sync("nvd", 1).0.stderr.contains("SHA-256"));
    assert_eq!((rig.records().len(), rig.watermark("nvd")), (2, None));

    rig.services.heal();
    assert_eq!(paths(&rig.sync("nvd", 0).1, ".gz"), ["/nvd/feeds/nvdcve-2.0-2022.json.gz"]);
    assert!(rig.records().len() == 3 && rig.watermark("nvd").is_some());
}

#[test]
fn a_killed_first_load_keeps_the_feeds_that_it_had() {
    let (rig, _) = with_feeds("sync.commit_interval = '0s'", 3);
    let stall = |_: &mut World, seen: &Seen| {
        seen.path().ends_with("2022.json.gz").then(|| Answer::status(503).after(Duration::from_secs(600)))
    };
    rig.services.hook(stall);
    let mut child = rig.command(&["sync", "nvd"]).spawn().unwrap();
    while !rig.run(&["sql", "select source_id from advisory_record"]).stdout.contains(B) {
        assert!(child.try_wait().unwrap().is_none());
    }
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(rig.watermark("nvd"), None);

    rig.services.heal();
    assert!(paths(&rig.sync("nvd", 0).1, "2021.json.gz").is_empty());
    assert_eq!(rig.revision_count(), 3);
}

#[test]
fn a_reload_finds_edits_under_an_old_stamp_and_a_stale_feed_undoes_nothing() {
    let (rig, made_at) = with_feeds("nvd.reload_interval = '0s'", 3);
    let stamp = hours_ago(5);
    edit(&mut rig.services.world().nvd, B, stamp);
    rig.services.world().publish_feeds(made_at);
    // The fresher `modified` feed has a newer body under the same stamp.
    edit(&mut rig.services.world().nvd, B, stamp);
    rig.services.world().publish_feed("modified", hours_ago(2));
    rig.services.hook(|_, seen| start_of(seen).map(|_| World::empty_nvd_page()));
    rig.sync("nvd", 0);
    assert_eq!(rig.records()[1], format!("{B} v3"));

    let mut world = rig.services.world();
    world.nvd.get_mut(B).unwrap().version = 0;
    world.publish_feed("2021", hours_ago(1));
    world.nvd.get_mut(C).unwrap().version = 2;
    world.publish_feed("2022", time::now());
    drop(world);
    assert_eq!(paths(&rig.sync("nvd", 0).1, ".gz").len(), 2);
    assert_eq!(rig.records()[1..], [format!("{B} v3"), format!("{C} v2")]);
}

#[test]
fn a_huge_window_is_taken_from_the_feeds() {
    let (rig, _) = with_feeds("nvd.huge_window = 2", 3);
    rig.sync("nvd", 0);
    let mut world = rig.services.world();
    world.nvd_page_size = 1;
    for id in [A, B, C] {
        edit(&mut world.nvd, id, hours_ago(2));
    }
    world.publish_feeds(hours_ago(1));
    drop(world);
    assert!(!rig.sync("nvd", 0).1.iter().any(is_later_page));
    assert_eq!(rig.records(), [A, B, C].map(|id| format!("{id} v2")));
    assert!(rig.watermark("nvd") > Some(hours_ago(2)));
}

#[test]
fn an_overlap_longer_than_the_api_allows_is_asked_for_in_pieces() {
    let (rig, _) = with_feeds("nvd.overlap = '200d'", 3);
    edit(&mut rig.services.world().nvd, A, hours_ago(190 * 24));
    assert_eq!(starts(&rig.sync("nvd", 0).1).len(), 2);
    assert_eq!(rig.records()[0], format!("{A} v2"));
}

#[test]
fn the_change_history_is_kept_once_and_shown() {
    let (rig, _) = with_feeds("", 3);
    let change = |id: &str, event: &str, at: Time| json!({"change": {"cveId": A, "cveChangeId": id, "eventName": event, "created": at.naive_utc(), "details": []}});
    rig.services.world().nvd_history = vec![change("c1", "New CVE Received", hours_ago(2))];
    rig.sync("nvd --nvd-history", 0);
    rig.services.world().nvd_history.push(change("c2", "Initial Analysis", hours_ago(1)));
    assert!(rig.sync("nvd --nvd-history", 0).0.stdout.contains("nvd_history: 1 new"));
    assert_eq!(rig.rows("select change_id from nvd_change_history order by created_at"), ["c1", "c2"]);
    assert!(rig.ok(&["show", A]).contains("Initial Analysis"));
}

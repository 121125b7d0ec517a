//! GitHub's advisories.

use serde_json::json;
use vulnlake::time;

use super::{Rig, add, edit};
use crate::upstream::mock::Answer;
use crate::upstream::services::hours_ago;

const A: &str = "GHSA-2222-2222-2222";
const B: &str = "GHSA-3333-3333-3333";
const MALWARE: &str = "GHSA-4444-4444-4444";
const UNREVIEWED: &str = "GHSA-5555-5555-5555";

fn rig(config: &str) -> Rig {
    let rig = Rig::new(config).with_env("GITHUB_TOKEN", "good-token");
    let mut world = rig.services.world();
    world.ghsa_page_size = 1;
    for (id, kind, hours) in
        [(A, "reviewed", 9000), (B, "reviewed", 2), (MALWARE, "malware", 3), (UNREVIEWED, "unreviewed", 4)]
    {
        add(&mut world.ghsa, id, kind, hours_ago(hours));
    }
    drop(world);
    rig
}

#[test]
fn reviewed_and_malware_are_loaded_and_then_followed_with_etags() {
    let rig = rig("");
    rig.sync("ghsa", 0);
    assert_eq!(rig.rows("select canonical_id from advisory_canonical order by 1"), [A, B, MALWARE]);

    edit(&mut rig.services.world().ghsa, A, time::now()).is_withdrawn = true;
    rig.sync("ghsa", 0);
    assert_eq!(rig.records()[0], format!("{A} v2 withdrawn"));

    let (run, seen) = rig.sync("ghsa", 0);
    assert!(seen.len() == 3 && seen.iter().all(|seen| seen.header("if-none-match").is_some()), "{seen:?}");
    assert!(run.stdout.starts_with("ghsa: 0 new, 0 changed; "), "{}", run.stdout);
    assert_eq!(rig.rows("select quota_remaining from sync_status"), ["4321"]);
}

#[test]
fn a_move_from_unreviewed_to_reviewed_is_a_change() {
    let rig = rig("ghsa.types = ['reviewed', 'unreviewed']");
    rig.sync("ghsa", 0);
    rig.services.world().ghsa.get_mut(UNREVIEWED).unwrap().part = "reviewed";
    rig.sync("ghsa", 0);
    let changes = format!(
        "select change_type from advisory_change where canonical_id = '{UNREVIEWED}' order by changed_at"
    );
    assert_eq!(rig.rows(&changes), ["created", "updated"]);
}

#[test]
fn the_recheck_finds_what_the_date_filter_hides_and_a_new_epss_is_no_revision() {
    let rig = rig("ghsa.recheck_interval = '0s'");
    add(&mut rig.services.world().ghsa, "GHSA-6666-6666-6666", "reviewed", hours_ago(10_000));
    rig.sync("ghsa", 0);
    edit(&mut rig.services.world().ghsa, B, hours_ago(1));
    rig.services.world().ghsa.get_mut(MALWARE).unwrap().overrides = json!({"epss": {"percentage": 0.5}});
    rig.services.hook(|_, seen| seen.query("modified").map(|_| Answer::ok("[]")));
    let (_, seen) = rig.sync("ghsa", 0);
    assert_eq!((rig.records()[1].clone(), rig.revision_count()), (format!("{B} v2"), 5));
    let rechecks = seen
        .iter()
        .filter(|seen| seen.query("modified").is_none() && seen.query("type").unwrap() == "reviewed");
    assert_eq!(rechecks.count(), 2, "it stops at the first page that is well past the watermark");
}

#[test]
fn an_interrupted_first_load_goes_on_at_its_cursor_and_one_type_blocks_no_other() {
    let rig = rig("");
    rig.services.hook(|_, seen| seen.query("after").map(|_| Answer::status(502)));
    rig.sync("ghsa", 1);
    assert_eq!((rig.records().len(), rig.watermark("ghsa")), (2, None));

    rig.services.heal();
    assert!(rig.sync("ghsa", 0).1[0].query("after").is_some());
    assert!(rig.records().len() == 3 && rig.watermark("ghsa").is_some());
}

#[test]
fn a_bad_token_stops_the_source_at_once() {
    let (run, seen) = Rig::new("").with_env("GITHUB_TOKEN", "expired").sync("ghsa", 1);
    assert!(run.stderr.contains("GITHUB_TOKEN is wrong") && seen.len() == 1, "{run:?}");
}

#[test]
fn a_304_that_was_not_asked_for_does_not_end_a_first_load() {
    let rig = rig("");
    rig.services.hook(|_, seen| seen.query("after").map(|_| Answer::status(304)));
    assert!(rig.sync("ghsa", 1).0.stderr.contains("304, though no ETag was sent"));
    assert_eq!(rig.watermark("ghsa"), None);
}

#[test]
fn an_address_with_a_password_is_refused_since_the_lake_would_keep_it() {
    let rig = rig("");
    let url = rig.services.server.url("/github").to_string();
    for secret in [url.replace("//", "//mirror:s3cret@"), format!("{url}?key=s3cret")] {
        rig.write("vulnlake.toml", format!("[github]\napi_url = '{secret}'"));
        let (run, seen) = rig.sync("ghsa", 1);
        assert!(
            run.stderr.contains("line 2: api_url may hold no") && !run.stderr.contains("s3cret"),
            "{run:?}"
        );
        assert!(seen.is_empty());
    }
}

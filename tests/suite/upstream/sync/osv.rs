//! The OSV bucket.

use vulnlake::time;

use super::{Rig, add, edit, paths};
use crate::upstream::mock::Answer;
use crate::upstream::services::{hours_ago, just_now};

const NPM: &str = "osv --ecosystem npm";

fn rig(config: &str) -> Rig {
    let rig = Rig::new(config);
    let mut world = rig.services.world();
    for (id, folder) in [("A-1", "npm"), ("B:2", "npm"), ("C-3", "PyPI"), ("D-4", "GitHub Actions")] {
        add(&mut world.osv, id, folder, hours_ago(9000));
    }
    world.export_osv_records(hours_ago(5));
    world.export_osv_zips(hours_ago(5));
    world.export_osv_lists();
    drop(world);
    rig
}

#[test]
fn the_zip_comes_first_and_then_only_what_the_list_says_has_changed() {
    let rig = rig("");
    let (_, seen) = rig.sync(NPM, 0);
    assert_eq!(paths(&seen, ".zip"), ["/osv/[EMPTY]/all.zip", "/osv/npm/all.zip"]);
    assert!(paths(&seen, ".json").is_empty());

    edit(&mut rig.services.world().osv, "B:2", time::now());
    rig.services.world().export_osv();
    let (_, seen) = rig.sync(NPM, 0);
    assert_eq!((paths(&seen, ".json"), seen.len()), (vec!["/osv/npm/B:2.json".into()], 3));
    assert_eq!(rig.records(), ["A-1 v1", "B:2 v2"]);

    let (run, seen) = rig.sync(NPM, 0);
    assert!(run.stdout.contains("2 request(s), 0 B") && seen.len() == 2, "{}", run.stdout);
}

#[test]
fn the_default_is_the_language_ecosystems_and_a_wrong_name_is_explained() {
    let rig = rig("");
    rig.sync("osv", 0);
    assert_eq!(rig.records().len(), 4);
    rig.sync("osv --ecosystem pip,NPM", 0);
    let (run, _) = rig.sync("osv --ecosystem nmp", 1);
    assert!(run.stderr.contains("no nmp/all.zip; it has GitHub Actions, PyPI, npm"), "{}", run.stderr);
}

#[test]
fn many_changes_bring_the_zip_again_and_a_stale_zip_undoes_nothing() {
    let rig = rig("osv.zip_threshold = 1");
    rig.sync(NPM, 0);
    let mut world = rig.services.world();
    for id in ["E-5", "F-6"] {
        add(&mut world.osv, id, "npm", hours_ago(4));
    }
    world.export_osv_zips(hours_ago(3));
    let stale = world.objects["/osv/npm/all.zip"].clone();
    let hidden = ["E-5", "F-6"].map(|id| world.osv.remove_entry(id).unwrap());
    edit(&mut world.osv, "A-1", hours_ago(9001));
    world.export_osv();
    drop(world);
    rig.sync(NPM, 0);

    let mut world = rig.services.world();
    world.osv.extend(hidden);
    world.export_osv();
    world.objects.insert("/osv/npm/all.zip".into(), stale);
    drop(world);
    let (_, seen) = rig.sync(NPM, 0);
    assert_eq!((paths(&seen, ".zip").len(), paths(&seen, ".json").len()), (1, 0));
    assert_eq!(rig.records(), ["A-1 v2", "B:2 v1", "E-5 v1", "F-6 v1"]);
    assert_eq!(rig.revision_count(), 5);
}

#[test]
fn a_stamp_that_went_back_before_an_old_zip_was_fetched_still_wins() {
    let rig = rig("");
    edit(&mut rig.services.world().osv, "A-1", hours_ago(9001));
    rig.services.world().export_osv_records(hours_ago(1));
    rig.services.world().export_osv_lists();
    rig.sync(NPM, 0);
    assert_eq!(rig.records(), ["A-1 v2", "B:2 v1"]);
}

#[test]
fn a_record_is_followed_to_empty_and_to_a_folder_that_is_not_followed() {
    let rig = rig("");
    rig.sync(NPM, 0);
    let mut world = rig.services.world();
    let withdrawn = edit(&mut world.osv, "A-1", time::now());
    (withdrawn.part, withdrawn.is_withdrawn) = ("[EMPTY]", true);
    edit(&mut world.osv, "B:2", time::now()).part = "PyPI";
    world.export_osv();
    drop(world);
    rig.sync(NPM, 0);
    assert_eq!(rig.records(), ["A-1 v2 withdrawn", "B:2 v2"]);
}

#[test]
fn a_record_that_is_listed_before_it_is_served_keeps_the_watermark_back() {
    let rig = rig("");
    rig.sync(NPM, 0);
    let watermark = rig.watermark("osv");
    edit(&mut rig.services.world().osv, "A-1", time::now());
    add(&mut rig.services.world().osv, "E-5", "npm", time::now());
    rig.services.world().export_osv_lists();
    assert!(rig.sync(NPM, 0).0.stderr.contains("2 announced record(s), such as A-1, are not served yet"));
    assert_eq!(rig.watermark("osv"), watermark);

    rig.services.world().export_osv_records(just_now());
    rig.sync(NPM, 0);
    assert_eq!(rig.records(), ["A-1 v2", "B:2 v1", "E-5 v1"]);
    assert!(rig.watermark("osv") > watermark);
}

#[test]
fn a_bad_record_holds_the_watermark_through_later_runs_until_it_is_mended() {
    let rig = rig("");
    rig.sync(NPM, 0);
    let watermark = rig.watermark("osv");
    edit(&mut rig.services.world().osv, "A-1", time::now()).set_broken(true);
    rig.services.world().export_osv();
    rig.sync(NPM, 1);
    rig.sync(NPM, 1);
    assert_eq!(rig.watermark("osv"), watermark);

    rig.services.world().osv.get_mut("A-1").unwrap().set_broken(false);
    rig.services.world().export_osv();
    rig.sync(NPM, 0);
    assert!(rig.records()[0] == "A-1 v2" && rig.watermark("osv") > watermark);
}

#[test]
fn a_damaged_zip_fails_its_own_ecosystem_alone() {
    let rig = rig("osv.ecosystems = ['npm', 'PyPI']");
    let mut zip = rig.services.world().objects["/osv/npm/all.zip"].bytes.to_vec();
    zip[50..70].fill(0);
    rig.services.hook(move |_, seen| (seen.path() == "/osv/npm/all.zip").then(|| Answer::ok(zip.clone())));
    rig.sync("osv", 1);
    assert_eq!((rig.records(), rig.watermark("osv")), (vec!["C-3 v1".into()], None));

    rig.services.heal();
    assert_eq!(paths(&rig.sync("osv", 0).1, ".zip"), ["/osv/npm/all.zip"]);
    assert!(rig.records().len() == 3 && rig.watermark("osv").is_some());
}

#[test]
fn a_mirror_with_only_zips_is_followed_by_their_etags() {
    let rig = rig("");
    rig.services.hook(|_, seen| (seen.path() != "/osv/npm/all.zip").then(|| Answer::status(404)));
    rig.sync(NPM, 0);
    edit(&mut rig.services.world().osv, "A-1", time::now());
    rig.services.world().export_osv();
    rig.sync(NPM, 0);
    assert!(rig.records()[0] == "A-1 v2" && rig.watermark("osv").is_some());
}

#[test]
fn a_list_that_is_cut_at_a_line_keeps_the_watermark_back() {
    let rig = rig("");
    rig.sync(NPM, 0);
    let watermark = rig.watermark("osv");
    edit(&mut rig.services.world().osv, "A-1", time::now());
    rig.services.world().export_osv();
    rig.services.hook(|_, seen| (seen.path() == "/osv/npm/modified_id.csv").then(|| Answer::ok("")));
    assert!(rig.sync(NPM, 0).0.stderr.contains("which the top-level list has there"));
    assert_eq!(rig.watermark("osv"), watermark);

    rig.services.heal();
    rig.sync(NPM, 0);
    assert!(rig.records()[0] == "A-1 v2" && rig.watermark("osv") > watermark);
}

#[test]
fn records_that_left_after_the_first_zips_were_made_are_found_with_one_look() {
    let rig = rig("");
    let mut world = rig.services.world();
    for id in ["A-1", "C-3"] {
        edit(&mut world.osv, id, hours_ago(1)).part = "GitHub Actions";
    }
    world.export_osv_records(hours_ago(1));
    world.export_osv_lists();
    drop(world);
    let (_, seen) = rig.sync("osv --ecosystem npm,PyPI", 0);
    assert_eq!(rig.records(), ["A-1 v2", "B:2 v1", "C-3 v2"]);
    assert_eq!(paths(&seen, "/osv/modified_id.csv").len(), 1);
}

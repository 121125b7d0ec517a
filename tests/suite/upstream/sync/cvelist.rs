//! The CVE List.

use vulnlake::time;

use super::{Rig, add, edit, paths};
use crate::upstream::services::hours_ago;

const A: &str = "CVE-2021-0001";
const B: &str = "CVE-2025-14617";

fn rig() -> Rig {
    let rig = Rig::new("");
    let mut world = rig.services.world();
    for id in [A, B] {
        add(&mut world.cvelist, id, "", hours_ago(500));
        world.commit_cve(id, hours_ago(500));
    }
    world.release_baseline(hours_ago(48));
    drop(world);
    rig
}

#[test]
fn the_baseline_comes_first_and_then_the_log() {
    let rig = rig();
    edit(&mut rig.services.world().cvelist, B, hours_ago(2)).is_withdrawn = true;
    rig.services.world().commit_cve(B, hours_ago(2));
    let (_, seen) = rig.sync("cvelist", 0);
    assert_eq!(
        paths(&seen, ".json"),
        ["/cvelist/cves/2025/14xxx/CVE-2025-14617.json", "/cvelist/cves/deltaLog.json"]
    );

    edit(&mut rig.services.world().cvelist, A, time::now());
    rig.services.world().commit_cve(A, time::now());
    assert_eq!(rig.sync("cvelist", 0).1.len(), 2);
    assert_eq!(rig.sync("cvelist", 0).1.len(), 1);
    assert_eq!(rig.records(), [format!("{A} v2"), format!("{B} v2 rejected")]);
    assert!(rig.watermark("cvelist") > Some(hours_ago(1)));
}

#[test]
fn a_log_that_starts_after_the_watermark_is_bridged_only_by_a_baseline() {
    let rig = rig();
    let mut world = rig.services.world();
    edit(&mut world.cvelist, A, hours_ago(40));
    edit(&mut world.cvelist, B, hours_ago(25));
    world.cvelist_log.clear();
    world.commit_cve(B, hours_ago(25));
    drop(world);
    rig.sync("cvelist", 0);
    assert_eq!(rig.records(), [format!("{A} v1"), format!("{B} v2")]);
    assert!(rig.watermark("cvelist") <= Some(hours_ago(48)));

    rig.services.world().release_baseline(hours_ago(0));
    rig.sync("cvelist", 0);
    assert_eq!(rig.records()[0], format!("{A} v2"));
    assert!(rig.watermark("cvelist") > Some(hours_ago(25)));
}

#[test]
fn a_mirror_that_is_days_behind_loses_nothing_when_it_catches_up() {
    let rig = rig();
    rig.sync("cvelist", 0);
    assert!(rig.watermark("cvelist") <= Some(hours_ago(48)));

    edit(&mut rig.services.world().cvelist, A, hours_ago(40));
    rig.services.world().commit_cve(A, hours_ago(40));
    rig.sync("cvelist", 0);
    assert_eq!(rig.records()[0], format!("{A} v2"));
}

//! KEV and EPSS.

use super::Rig;
use crate::upstream::mock::Answer;

#[test]
fn a_catalog_is_imported_only_when_it_has_changed() {
    let rig = Rig::new("");
    rig.services.world().publish_kev("2026-02-01", &["CVE-2021-0001", "CVE-2021-0002"]);
    rig.services.world().publish_epss("2026-02-01", "CVE-2021-0001", 0.25);
    rig.sync("kev epss", 0);
    assert_eq!(rig.sync("kev epss", 0).0.stdout.matches(" 0 B;").count(), 2);

    rig.services.world().publish_kev("2026-02-02", &["CVE-2021-0002"]);
    rig.services.world().publish_epss("2026-02-02", "CVE-2021-0001", 0.75);
    rig.sync("kev epss", 0);
    assert_eq!(rig.rows("select cve_id from kev"), ["CVE-2021-0002"]);
    assert_eq!(rig.rows("select epss_score, score_date from epss"), ["0.75,2026-02-02"]);
}

#[test]
fn a_wrong_catalog_fails_every_run_and_replaces_nothing() {
    let rig = Rig::new("");
    rig.services.world().publish_kev("2026-02-01", &["CVE-2021-0001"]);
    rig.sync("kev", 0);
    let watermark = rig.watermark("kev");
    let short = r#"{"catalogVersion":"x","dateReleased":"2026-03-01T00:00:00Z","count":2,
        "vulnerabilities":[{"cveID":"CVE-2021-0009"}]}"#;
    for body in [short, short, "<html>Access denied</html>", r#"{"error":"try later"}"#] {
        rig.services.hook(move |_, _| Some(Answer::ok(body)));
        rig.sync("kev", 1);
    }
    assert_eq!(
        (rig.rows("select cve_id from kev"), rig.watermark("kev")),
        (vec!["CVE-2021-0001".into()], watermark)
    );
}

//! The advisory rules, through the binary.

use serde_json::json;

use crate::support::Sandbox;
use crate::support::records::{day, nvd, osv, with};

#[test]
fn one_live_record_keeps_a_rejected_cve_live() {
    let sandbox = Sandbox::new().with_env("TZ", "Asia/Tokyo");
    let rejected = with(nvd("CVE-2026-0001", 1), json!({"vulnStatus": "Rejected"}));
    sandbox.import(&[rejected, osv("GHSA-a", 1, &["CVE-2026-0001"])]);
    assert_eq!(sandbox.rows("select status, has_conflict from advisory_canonical"), ["active,true"]);

    sandbox.import(&[with(osv("GHSA-a", 2, &["CVE-2026-0001"]), json!({"withdrawn": day(2)}))]);
    assert_eq!(sandbox.rows("select status, has_conflict from advisory_canonical"), ["rejected,false"]);
    assert_eq!(
        sandbox.rows("select change_type from advisory_change order by lake_commit"),
        ["created", "rejected"]
    );
}

#[test]
fn an_advisory_that_gains_a_cve_is_superseded_and_still_resolves() {
    let sandbox = Sandbox::new();
    sandbox.import(&[osv("GHSA-a", 1, &[])]);
    sandbox.import(&[osv("GHSA-a", 2, &["CVE-2026-0001"])]);
    sandbox.import(&[osv("GHSA-a", 3, &["CVE-2026-0002"])]);
    let superseded = "select canonical_id, successor_id from advisory_change where change_type = 'superseded' order by lake_commit";
    assert_eq!(sandbox.rows(superseded), ["GHSA-a,CVE-2026-0001", "CVE-2026-0001,CVE-2026-0002"]);
    for id in ["ghsa-A", "cve-2026-0001"] {
        assert!(sandbox.ok(&["show", id]).starts_with("CVE-2026-0002"));
    }
}

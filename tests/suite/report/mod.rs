//! `report` and the OCSF view, on a small lake whose figures can be worked out by eye.

mod browser;
mod ocsf;
mod page;

use chrono::{Days, Utc};
use serde_json::{Value, json};

use crate::support::Sandbox;
use crate::support::records::{epss, kev, osv, with};

const HOSTILE: &str = "<script>document.title='run'</script><img src=x> \"&\u{202e}";

fn ago(days: u64) -> String {
    vulnlake::time::show(Utc::now() - Days::new(days))
}

/// An observation of `acme/web` (1) or `acme/pay` (2).
fn seen(kind: &str, (id, number): (u64, u64), days_ago: u64) -> Value {
    let name = if id == 1 { "acme/web" } else { "acme/pay" };
    json!({"kind": kind, "observed_at": ago(days_ago), "repository": {"id": id, "full_name": name}, "alert_number": number})
}

/// An open alert for CVE-2026-000N, where N is its number.
fn opened(alert: (u64, u64), severity: &str, days_ago: u64) -> Value {
    let body = json!({
        "number": alert.1,
        "state": "open",
        "created_at": ago(days_ago),
        "updated_at": ago(days_ago),
        "html_url": format!("https://github.com/acme/web/security/dependabot/{}", alert.1),
        "dependency": {"package": {"ecosystem": "npm", "name": "tea"}, "manifest_path": "secret/package.json"},
        "security_advisory": {"cve_id": format!("CVE-2026-{:04}", alert.1), "severity": severity},
    });
    with(seen("api_200", alert, days_ago), json!({"body": body}))
}

fn changed(alert: &Value, days_ago: u64, fields: Value) -> Value {
    let body = with(with(alert["body"].clone(), json!({"updated_at": ago(days_ago)})), fields);
    with(alert.clone(), json!({"observed_at": ago(days_ago), "body": body}))
}

/// With 7 days for critical and KEV, 30 for high and 90 for the rest:
///
/// | Alert | Severity | Opened | Then |
/// |---|---|---|---|
/// | web#1 | low, KEV | 2 days ago | |
/// | web#2 | medium, EPSS 40% | 10 | |
/// | web#3 | critical | 20 | late since 13 |
/// | web#4 | high | 25 | missing since 9 |
/// | pay#5 | high | 60 | late since 30, fixed 20 |
/// | pay#6 | high | 15 | fixed 5 |
/// | pay#7 | low | 8 | dismissed 3 |
/// | pay#8 | critical | 40 | withdrawn 4, then a late 200 |
fn lake() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("vulnlake.toml", SLA);
    let alerts = [(1, "low", 2), (1, "medium", 10), (1, "critical", 20), (1, "high", 25)];
    let alerts =
        alerts.into_iter().chain([(2, "high", 60), (2, "high", 15), (2, "low", 8), (2, "critical", 40)]);
    let mut log: Vec<_> =
        alerts.zip(1..).map(|((id, severity, days), number)| opened((id, number), severity, days)).collect();
    let fixed = |days| json!({"state": "fixed", "fixed_at": ago(days)});
    let dismissal = json!({
        "state": "dismissed", "dismissed_at": ago(3), "dismissed_by": {"login": "pay-oncall"},
        "dismissed_reason": "not_used", "dismissed_comment": format!("acme/pay {HOSTILE}"),
        "html_url": "javascript:alert(1)",
    });
    let advisory = json!({"cve_id": "CVE-2026-0003", "severity": "critical", "summary": HOSTILE.to_owned() + &"w".repeat(300)});
    log.extend([
        changed(&log[2], 19, json!({"security_advisory": advisory})),
        seen("api_404", (1, 4), 9),
        changed(&log[4], 20, fixed(20)),
        changed(&log[5], 5, fixed(5)),
        changed(&log[6], 3, dismissal),
        seen("api_410", (2, 8), 4),
        changed(&log[7], 3, json!({})),
    ]);
    sandbox.write("in/alerts.ndjson", crate::support::lines(&log));
    sandbox.write("in/kev.json", kev(1, &["CVE-2026-0001"]).to_string());
    sandbox.write("in/epss.csv", epss(1, &["CVE-2026-0002,0.4", "CVE-2026-0004,0.09"]));
    sandbox.write("in/osv.json", with(osv("CVE-2026-0003", 1, &[]), json!({"summary": HOSTILE})).to_string());
    sandbox.write("in/owners.csv", "repository,team\nacme/web,Store <b>\nacme/pay,Payments\n");
    sandbox.ok(&["import", "in"]);
    sandbox
}

const SLA: &str = "[sla]\ncritical = 7\nkev = 7\nhigh = 30\nmedium = 90\nlow = 90\n";

fn with_pseudonyms(sandbox: Sandbox) -> Sandbox {
    sandbox.write("vulnlake.toml", format!("{SLA}[publish]\npseudonyms = true\n"));
    sandbox.with_env("VULNLAKE_PSEUDONYM_KEY", "a key for this test only")
}

fn report(sandbox: &Sandbox, flags: &[&str]) -> String {
    sandbox.ok(&[&["report", "--out", "report.html"], flags].concat());
    std::fs::read_to_string(sandbox.path("report.html")).unwrap()
}

//! Lines of an observation log, about alert 42 of acme/web (id 7) unless a test changes them.

use serde_json::{Value, json};

use crate::support::records::{day, with};

pub fn repository() -> Value {
    json!({"id": 7, "full_name": "acme/web"})
}

/// A whole alert whose state last changed on day `updated`.
pub fn alert(state: &str, updated: u32) -> Value {
    let is = |wanted| (state == wanted).then(|| day(updated));
    json!({
        "number": 42,
        "state": state,
        "dependency": {"package": {"ecosystem": "npm", "name": "left-pad"}, "manifest_path": "package-lock.json", "scope": "runtime"},
        "security_advisory": {"ghsa_id": "GHSA-aaaa-bbbb-cccc", "cve_id": "CVE-2026-0001", "summary": "Padding overflows"},
        "security_vulnerability": {"severity": "high", "first_patched_version": {"identifier": "1.3.1"}},
        "html_url": "https://github.com/acme/web/security/dependabot/42",
        "created_at": day(1),
        "updated_at": day(updated),
        "fixed_at": is("fixed"),
        "dismissed_at": is("dismissed"),
        "dismissed_by": is("dismissed").map(|_| json!({"login": "triage-bot"})),
        "dismissed_reason": is("dismissed").map(|_| "not_used"),
        "dismissed_comment": is("dismissed").map(|_| "Only in tests"),
        "assignees": [{"login": "web-oncall"}],
    })
}

pub fn payload(action: &str, alert: Value) -> Value {
    json!({"action": action, "alert": alert, "repository": repository()})
}

/// The reduced payload that GitHub sends for a withdrawal.
pub fn withdrawn_payload() -> Value {
    let alert = json!({
        "id": 9001, "node_id": "RVA_9001", "number": 42, "state": "withdrawn", "created_at": day(1), "withdrawn_at": day(5),
        "security_advisory": {"ghsa_id": "GHSA-aaaa-bbbb-cccc", "cve_id": null},
        "dependency": {"package": {"ecosystem": "npm", "name": "left-pad"}, "manifest_path": null},
    });
    payload("withdrawn", alert)
}

pub fn bodyless(kind: &str, observed: u32) -> Value {
    json!({"kind": kind, "observed_at": day(observed), "repository": repository(), "alert_number": 42})
}

pub fn api_200(state: &str, updated: u32, observed: u32) -> Value {
    with(bodyless("api_200", observed), json!({"body": alert(state, updated)}))
}

pub fn delivery(id: &str, observed: u32, body: Value) -> Value {
    json!({"kind": "webhook", "observed_at": day(observed), "hook_scope": "github.com/91", "delivery_id": id, "body": body})
}

pub fn withdrawn(id: &str, observed: u32) -> Value {
    delivery(id, observed, withdrawn_payload())
}

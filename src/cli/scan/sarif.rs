//! A scan as SARIF 2.1.0, in the form that GitHub's code scanning takes.

use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::kind;
use crate::digest::sha256_hex;
use crate::job::scan::{Found, Scan};

const ESCAPED_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

pub fn log(scan: &Scan, errors: &[String]) -> Value {
    let rules = scan.findings.iter().unique_by(|found| &found.canonical_id).map(rule);
    let mut notifications =
        errors.iter().map(|error| json!({"level": "error", "message": message(error)})).collect_vec();
    for coverage in &scan.coverage {
        for (gap, components) in &coverage.unchecked {
            notifications.extend(components.iter().map(|component| {
                let text = format!("{component} was not checked: {gap}");
                json!({"level": "warning", "message": message(&text), "locations": locations(&coverage.name)})
            }));
        }
    }
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "vulnlake", "version": env!("CARGO_PKG_VERSION"), "rules": rules.collect_vec()}},
            "invocations": [{"executionSuccessful": errors.is_empty(), "toolExecutionNotifications": notifications}],
            "results": scan.findings.iter().map(result).collect_vec(),
            "properties": {"dataAsOf": scan.freshness},
        }],
    })
}

/// The level, and the score by which GitHub shows a severity where the advisory has no score.
fn weight(found: &Found) -> (&'static str, Option<f64>) {
    match kind(found) {
        "malware" | "critical" => ("error", Some(9.5)),
        "high" => ("error", Some(8.0)),
        "medium" => ("warning", Some(5.5)),
        "low" => ("note", Some(2.0)),
        "none" => ("note", None),
        _ => ("warning", None),
    }
}

fn rule(found: &Found) -> Value {
    let title = message(found.summary.as_deref().unwrap_or(&found.canonical_id));
    let mut properties = json!({"tags": ["security", "vulnerability"], "aliases": found.aliases});
    if let Some(score) = found.cvss_score.or(weight(found).1) {
        properties["security-severity"] = format!("{score:.1}").into();
    }
    json!({
        "id": found.canonical_id,
        "shortDescription": title,
        "fullDescription": title,
        "help": message(&format!("For the records and their history: vulnlake show {}", found.canonical_id)),
        "properties": properties,
    })
}

fn result(found: &Found) -> Value {
    let Found { project, ecosystem, package_name, version, canonical_id, .. } = found;
    let fix =
        found.fixed_version.as_ref().map_or("No fix is known".into(), |fix| format!("It is fixed in {fix}"));
    let identity = [project, ecosystem, package_name, version, canonical_id].iter().join("\n");
    let suppression = |reason| json!({"kind": "external", "status": "accepted", "justification": reason});
    json!({
        "ruleId": canonical_id,
        "level": weight(found).0,
        "message": message(&format!("{package_name} {version} is affected by {canonical_id} ({}). {fix}.", kind(found))),
        "locations": locations(project),
        "partialFingerprints": {"finding/v1": sha256_hex(identity.as_bytes())},
        "suppressions": found.suppressed_reason.iter().map(suppression).collect_vec(),
        "properties": {
            "purl": found.purl, "fixedVersion": found.fixed_version, "isKev": found.is_kev, "epssScore": found.epss_score,
        },
    })
}

fn locations(file: &str) -> Value {
    let uri = utf8_percent_encode(&file.replace('\\', "/"), ESCAPED_IN_PATH).to_string();
    json!([{"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": 1}}}])
}

/// Even in plain text, SARIF reads `[text](address)` as a link.
fn message(text: &str) -> Value {
    json!({"text": text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]")})
}

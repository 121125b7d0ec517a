//! The least records of each format. Tests add what they need with [`with`].

use serde_json::{Value, json};

/// Midnight on a day of January 2026.
pub fn day(number: u32) -> String {
    format!("2026-01-{number:02}T00:00:00Z")
}

pub fn with(mut record: Value, fields: Value) -> Value {
    record.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    record
}

pub fn osv(id: &str, modified: u32, aliases: &[&str]) -> Value {
    json!({"id": id, "modified": day(modified), "aliases": aliases})
}

pub fn nvd(id: &str, modified: u32) -> Value {
    json!({"id": id, "lastModified": day(modified).replace('Z', ".000"), "vulnStatus": "Analyzed"})
}

pub fn ghsa(id: &str, modified: u32, aliases: &[&str]) -> Value {
    let identifiers: Vec<Value> = aliases.iter().map(|alias| json!({"value": alias})).collect();
    json!({"ghsa_id": id, "updated_at": day(modified), "identifiers": identifiers})
}

pub fn cvelist(id: &str, modified: u32) -> Value {
    json!({"cveMetadata": {"cveId": id, "state": "PUBLISHED", "dateUpdated": day(modified)}})
}

pub fn kev(released: u32, cves: &[&str]) -> Value {
    let entries: Vec<Value> = cves.iter().map(|cve| json!({"cveID": cve})).collect();
    json!({"dateReleased": day(released), "vulnerabilities": entries})
}

/// FIRST's daily file, from rows such as `CVE-2026-0001,0.5`.
pub fn epss(scored: u32, rows: &[&str]) -> String {
    format!("#model_version:v1,score_date:{}\ncve,epss\n{}\n", day(scored), rows.join("\n"))
}

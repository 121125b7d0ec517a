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

//! SBOMs, versions and findings.

mod lookup;
pub mod ordering;
mod ranges;
mod readers;
mod scanning;
mod suppression;
mod tracking;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::Sandbox;
use crate::support::records::{osv, with};

/// An OSV range from events written as `introduced=0 fixed=1.2`.
fn range(events: &str) -> Value {
    let events = events.split(' ').filter_map(|event| event.split_once('='));
    json!({"type": "ECOSYSTEM", "events": events.map(|(edge, version)| json!({edge: version})).collect::<Value>()})
}

fn entry(ecosystem: &str, name: &str, events: &str) -> Value {
    json!({"package": {"ecosystem": ecosystem, "name": name}, "ranges": [range(events)]})
}

/// A record that says that the npm package `left` is affected below `fixed`.
fn left_below(fixed: &str, id: &str, day: u32, aliases: &[&str]) -> Value {
    with(
        osv(id, day, aliases),
        json!({"affected": [entry("npm", "left", &format!("introduced=0 fixed={fixed}"))]}),
    )
}

fn lake_of(records: &[Value]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.import(records);
    sandbox
}

/// Some columns of each finding of a scan that exits 0, sorted.
#[track_caller]
fn scanned(sandbox: &Sandbox, args: &[&str], columns: &[&str]) -> Vec<String> {
    let rows: Vec<Value> =
        serde_json::from_str(&sandbox.ok(&[&["scan", "--format", "json"], args].concat())).unwrap();
    let cells = |row: &Value| columns.iter().map(|column| row[column].as_str().unwrap_or("-")).join(" ");
    rows.iter().map(cells).sorted().collect()
}

#[track_caller]
fn track(sandbox: &Sandbox, project: &str, purls: &str) -> String {
    sandbox.write("purls.txt", purls.replace(' ', "\n"));
    sandbox.ok(&["inventory", "add", "purls.txt", "--project", project])
}

fn history(sandbox: &Sandbox) -> Vec<String> {
    sandbox.rows("select from_status, to_status, reason from finding_history order by changed_at, finding_id")
}

//! Running for years: as-of queries, compaction, publishing, reprocessing and verification.

mod alerts;
mod as_of;
mod compact;
pub mod publish;
mod reprocess;
mod simulation;
mod stored_lake;
mod verify;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};
use vulnlake::lake::{Lake, Snapshot};
use vulnlake::query::{Session, catalog};

use crate::support::records::{day, osv, with};
use crate::support::{Sandbox, block_on};

/// The rows of each table, as sorted JSON texts.
type Answers = BTreeMap<&'static str, Vec<String>>;

fn lake(sandbox: &Sandbox) -> Lake {
    Lake::open(sandbox.path("lake").to_str().unwrap()).unwrap()
}

fn head(sandbox: &Sandbox) -> Arc<Snapshot> {
    block_on(async || lake(sandbox).head().await).unwrap()
}

async fn session_at(lake: &Lake, commit: u64) -> Session {
    let snapshot = lake.head().await.unwrap().as_of(&lake.commit(commit).await.unwrap());
    Session::new(lake, Arc::new(snapshot)).unwrap().single_threaded()
}

async fn sorted_rows(session: &Session, name: &str) -> Vec<String> {
    let rows: Vec<Value> = session.rows(&format!("select * from {name}"), &[]).await.unwrap();
    let mut rows: Vec<String> = rows.iter().map(Value::to_string).collect();
    rows.sort();
    rows
}

/// What every public table holds as of `commit`.
fn answers(lake: &Lake, commit: u64) -> Answers {
    block_on(async || {
        let (session, mut answers) = (session_at(lake, commit).await, Answers::new());
        for name in catalog::public_names() {
            answers.insert(name, sorted_rows(&session, name).await);
        }
        answers
    })
}

/// The current rows of every stored table as of `commit`. Views follow from them, and this is quicker.
fn stored_rows(lake: &Lake, commit: u64) -> Answers {
    block_on(async || {
        let (session, mut answers) = (session_at(lake, commit).await, Answers::new());
        // Retractions are how the other tables are read, and leave once no current file needs them.
        for table in catalog::tables().filter(|table| !catalog::is_retractions(table)) {
            answers.insert(table.name, sorted_rows(&session, &format!("stored.{}", table.name)).await);
        }
        answers
    })
}

/// The files under a folder, with their bytes.
fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = walkdir::WalkDir::new(folder).into_iter().map(|entry| entry.unwrap().into_path());
    paths.filter(|path| path.is_file()).map(|path| (path.clone(), std::fs::read(path).unwrap())).collect()
}

/// Record `number` as it stands on a day. It names one CVE and one package.
fn record(number: u32, day: u32) -> Value {
    let range = json!({"type": "SEMVER", "events": [{"introduced": "0"}, {"fixed": format!("1.{day}.0")}]});
    let affected =
        json!([{"package": {"ecosystem": "npm", "name": format!("package-{number}")}, "ranges": [range]}]);
    let record = osv(&format!("GHSA-{number}"), day, &[&format!("CVE-2026-{number:04}")]);
    with(record, json!({"summary": format!("Flaw {number}, day {day}"), "affected": affected}))
}

/// A sandbox whose `compact` deletes replaced files at once.
fn without_grace(sandbox: Sandbox) -> Sandbox {
    sandbox.write("vulnlake.toml", "[compact]\ngrace = \"0s\"\n");
    sandbox
}

/// An SBOM with version 1.0.0 of the packages of these records.
fn sbom(numbers: &[u32]) -> Value {
    let component = |number| json!({"name": format!("package-{number}"), "purl": format!("pkg:npm/package-{number}@1.0.0")});
    json!({"bomFormat": "CycloneDX", "specVersion": "1.6", "components": numbers.iter().map(component).collect::<Vec<_>>()})
}

/// A webhook payload that brings alert `number` of a private repository into `state` on a day.
fn payload(number: u32, state: &str, on: u32) -> Value {
    let alert = json!({
        "number": number,
        "state": if state == "reopened" { "open" } else { state },
        "updated_at": day(on),
        "html_url": format!("https://github.com/acme/hush/security/dependabot/{number}"),
        "dependency": {"package": {"ecosystem": "npm", "name": "package-1"}, "manifest_path": "hush/package.json"},
        "security_advisory": {"ghsa_id": "GHSA-1", "severity": "high"},
        "dismissed_comment": "not used in acme/hush",
    });
    json!({"action": state, "alert": alert, "repository": {"id": 7, "full_name": "acme/hush", "private": true}})
}

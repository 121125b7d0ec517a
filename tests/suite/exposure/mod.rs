//! Owners, due dates and coverage.

mod findings;
mod kept;
mod owners;
mod scenario;
mod sla;

use serde_json::{Value, json};
use vulnlake::lake::Lake;

use crate::support::Sandbox;
use crate::support::records::{day, with};

/// An alert on the npm package `Left`, seen on a day of January 2026.
#[derive(Clone, Copy)]
struct Alert {
    repository: (i64, &'static str),
    number: i64,
    severity: &'static str,
    created: u32,
}

impl Alert {
    fn new(repository: (i64, &'static str), number: i64, severity: &'static str, created: u32) -> Self {
        Self { repository, number, severity, created }
    }

    fn cve(self) -> String {
        format!("CVE-2026-{:04}", self.number)
    }

    fn answered(self, kind: &str, on: u32) -> Value {
        let repository = json!({"id": self.repository.0, "full_name": self.repository.1});
        json!({"kind": kind, "observed_at": day(on), "repository": repository, "alert_number": self.number})
    }

    fn is(self, state: &str, on: u32) -> Value {
        let body = json!({
            "number": self.number, "state": state, "created_at": day(self.created), "updated_at": day(on),
            "dependency": {"package": {"ecosystem": "npm", "name": "Left"}},
            "security_advisory": {"ghsa_id": format!("GHSA-2222-3333-{:04}", self.number), "cve_id": self.cve()},
            "security_vulnerability": {"severity": self.severity},
        });
        with(self.answered("api_200", on), json!({"body": body}))
    }
}

/// A time column as its month and day.
fn date(column: &str) -> String {
    format!("to_char({column}, '%m-%d') as {column}_on")
}

fn lake_of(sandbox: &Sandbox) -> Lake {
    Lake::open(sandbox.path("lake").to_str().unwrap()).unwrap()
}

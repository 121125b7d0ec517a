//! `vulnlake tickets`, against stateful loopback mocks of its trackers.

mod choice;
mod faults;
mod lifecycle;
mod links;
mod mock;
mod simulation;
mod text;

use std::process::{Child, Stdio};
use std::sync::MutexGuard;

use serde_json::{Value, json};

use self::mock::{Board, Kind, Tracker};
use crate::alerts::log::{api_200, bodyless};
use crate::support::Sandbox;
use crate::support::records::with;
use crate::upstream::mock::QUICK_HTTP;

/// A lake whose config names one mock tracker.
struct Site {
    sandbox: Sandbox,
    tracker: Tracker,
    kind: Kind,
}

impl Site {
    fn new(kind: Kind) -> Self {
        let mut sandbox =
            Sandbox::new().with_env("GITHUB_TOKEN", mock::TOKEN).with_env("JIRA_API_TOKEN", mock::TOKEN);
        if kind == Kind::Cloud {
            sandbox = sandbox.with_env("JIRA_EMAIL", mock::EMAIL);
        }
        let site = Self { sandbox, tracker: Tracker::start(kind), kind };
        site.configure("", "");
        site
    }

    /// `shared` goes under `[tickets]`, and `own` under the tracker's section.
    fn configure(&self, shared: &str, own: &str) {
        let url = self.tracker.server.url("/");
        let section = match self.kind {
            Kind::GitHub => "[tickets.github]\nrepository = \"acme/security\"".to_owned(),
            _ => format!("[tickets.jira]\nurl = \"{url}\"\nproject = \"SEC\""),
        };
        let config =
            format!("{QUICK_HTTP}[github]\napi_url = \"{url}\"\n[tickets]\n{shared}\n{section}\n{own}\n");
        self.sandbox.write("vulnlake.toml", config);
    }

    fn board(&self) -> MutexGuard<'_, Board> {
        self.tracker.board.lock().unwrap()
    }

    /// Imports `log`, then runs `tickets`, which must succeed.
    #[track_caller]
    fn follow(&self, log: &[Value]) -> String {
        self.sandbox.import(log);
        self.tickets()
    }

    #[track_caller]
    fn tickets(&self) -> String {
        self.sandbox.ok(&["tickets"])
    }

    fn spawn(&self) -> Child {
        self.sandbox.command(&["tickets"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
    }

    /// Each ticket as `open` or its resolution in GitHub's words, its reasons, and how many comments it has.
    fn shown(&self) -> Vec<String> {
        self.board().issues.iter().map(mock::Issue::show).collect()
    }

    fn statuses(&self) -> Vec<String> {
        self.sandbox
            .rows("select status from ticket_outbox where is_current order by repository_id, alert_number")
    }

    fn error_count(&self) -> String {
        self.sandbox.rows("select ticket_reconciliation_error_count from sync_metrics").concat()
    }
}

/// Runs a test for each tracker.
fn each(kinds: &[Kind], test: impl Fn(Site)) {
    for kind in kinds {
        eprintln!("with {kind:?}");
        test(Site::new(*kind));
    }
}

const ALL: &[Kind] = &[Kind::GitHub, Kind::Cloud, Kind::DataCenter];
/// Data Center differs from Cloud only in its text, login and search.
const BOTH: &[Kind] = &[Kind::GitHub, Kind::Cloud];

/// An alert of acme/web that took `state` on `day`; `withdrawn` and `missing` are states too.
fn seen(number: u32, state: &str, day: u32) -> Value {
    let mut line = match state {
        "withdrawn" => bodyless("api_410", day),
        "missing" => bodyless("api_404", day),
        _ => api_200(state, day, day),
    };
    if let Some(body) = line.get_mut("body") {
        body["number"] = number.into();
    }
    with(line, json!({"alert_number": number}))
}

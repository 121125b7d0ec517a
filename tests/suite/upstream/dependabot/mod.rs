//! `sync dependabot`, `sync sbom` and `alert`, as users run them.

mod absences;
mod change;
mod github;
mod redelivery;
mod repositories;
mod sboms;
mod walks;

use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard};

use chrono::TimeDelta;
use serde_json::{Value, json};
use vulnlake::time::{self, Time};

use self::github::{Alert, GitHub, Repo, TOKEN};
use super::mock::{Answer, MockServer, QUICK_HTTP, Seen};
use crate::support::{Run, Sandbox};

const ORG: &str = "sync dependabot --org acme";
const WEB: &str = "sync dependabot --repository acme/web";

/// A lake and its GitHub.
struct Rig {
    github: Arc<Mutex<GitHub>>,
    server: MockServer,
    sandbox: Sandbox,
}

impl Deref for Rig {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Rig {
    /// Each repository as its id, its name and how many open alerts it has.
    fn new(repos: &[(i64, &str, i64)]) -> Self {
        let repos = repos.iter().map(|(id, name, alerts)| (*id, Repo::new(name, *alerts))).collect();
        let github =
            Arc::new(Mutex::new(GitHub { host: "github.com", repos, page_size: 100, ..GitHub::default() }));
        let shared = github.clone();
        let server = MockServer::start(move |seen| shared.lock().unwrap().answer(seen));
        let rig = Self { github, server, sandbox: Sandbox::new().with_env("GITHUB_TOKEN", TOKEN) };
        rig.configure("");
        rig
    }

    /// The repository 7, `acme/web`, whose alerts the lake has.
    fn synced(alerts: i64) -> Self {
        let rig = Self::new(&[(7, "acme/web", alerts)]);
        rig.call(ORG, 0);
        rig
    }

    fn configure(&self, more: &str) {
        self.write(
            "vulnlake.toml",
            format!("{QUICK_HTTP}[github]\napi_url = \"{}\"\n{more}", self.server.url("/")),
        );
    }

    fn github(&self) -> MutexGuard<'_, GitHub> {
        self.github.lock().unwrap()
    }

    fn intercept(&self, intercept: impl FnMut(&Seen, &mut GitHub) -> Option<Answer> + Send + 'static) {
        self.github().intercept = Some(Box::new(intercept));
    }

    /// Runs these words, expects `code`, and gives what was printed and asked for.
    #[track_caller]
    fn call(&self, words: &str, code: i32) -> (Run, Vec<Seen>) {
        self.server.take_seen();
        let run = self.run(&words.split_whitespace().collect::<Vec<_>>());
        assert_eq!(run.code, code, "{}{}", run.stdout, run.stderr);
        (run, self.server.take_seen())
    }

    /// Each alert as `ID#NUMBER LIFECYCLE`.
    fn alerts(&self) -> Vec<String> {
        self.rows(
            "select concat(repository_id, '#', alert_number, ' ', lifecycle) from dependabot_alert_projection
             order by repository_id, alert_number",
        )
    }

    /// The observations as `ID#NUMBER KIND`, in log order.
    fn log(&self) -> Vec<String> {
        self.rows(
            "select concat(repository_id, '#', alert_number, ' ', kind) from stored.observation
             order by lake_commit, position",
        )
    }

    /// Each repository as `ID NAME`, followed by why it cannot be read.
    fn repositories(&self) -> Vec<String> {
        self.rows(
            "select replace(concat_ws(' ', repository_id, repository_name, unreadable_reason), ',', '')
             from repository_state order by repository_id",
        )
    }
}

fn days_ago(days: i64) -> Time {
    time::now() - TimeDelta::days(days)
}

/// The numbers of the alerts that were asked for one by one.
fn probed(seen: &[Seen]) -> Vec<i64> {
    seen.iter().filter_map(|seen| seen.path().split_once("/dependabot/alerts/")?.1.parse().ok()).collect()
}

/// A line of an observation log: a delivery of hook 91 about `acme/web`.
fn webhook(delivery_id: &str, at: Time, action: &str, alert: &Alert) -> Value {
    json!({
        "kind": "webhook", "observed_at": at, "hook_scope": "github.com/91", "delivery_id": delivery_id,
        "body": {"action": action, "alert": alert.body, "repository": {"id": 7, "full_name": "acme/web"}},
    })
}

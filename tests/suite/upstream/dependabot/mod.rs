//! `sync dependabot`, `sync sbom` and `alert`, as users run them.

mod absences;
mod app;
mod change;
mod github;
mod redelivery;
mod repositories;
mod sboms;
mod walks;

use std::sync::MutexGuard;

use chrono::TimeDelta;
use serde_json::{Value, json};
use vulnlake::time::{self, Time};

use self::github::{Alert, GitHub, Repo, TOKEN};
use super::mock::{QUICK_HTTP, Seen, Stateful};
use crate::support::Sandbox;

const ORG: &str = "sync dependabot --org acme";
const WEB: &str = "sync dependabot --repository acme/web";

/// A lake and its GitHub.
type Rig = super::rig::Rig<GitHub>;

impl Rig {
    /// Each repository as its id, its name and how many open alerts it has.
    fn new(repos: &[(i64, &str, i64)]) -> Self {
        let repos = repos.iter().map(|(id, name, alerts)| (*id, Repo::new(name, *alerts))).collect();
        let github = GitHub { host: "github.com", repos, page_size: 100, ..GitHub::default() };
        let services = Stateful::of(github, GitHub::answer);
        let rig = Self { services, sandbox: Sandbox::new() }.with_env("GITHUB_TOKEN", TOKEN);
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
            format!("{QUICK_HTTP}[github]\napi_url = \"{}\"\n{more}", self.services.server.url("/")),
        );
    }

    fn github(&self) -> MutexGuard<'_, GitHub> {
        self.services.world()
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

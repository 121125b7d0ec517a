//! Syncing as a GitHub App.

use chrono::TimeDelta;
use serde_json::json;
use vulnlake::time;

use super::Rig;
use super::github::TOKEN;
use crate::support::assert_has;
use crate::upstream::github::{app_pem, assert_signed_by_app};
use crate::upstream::mock::Answer;

#[test]
fn each_owner_has_its_installation_and_a_lost_one_makes_no_alert_missing() {
    let rig = Rig::new(&[(7, "acme/web", 2), (8, "beta/api", 1)]).with_env("GITHUB_TOKEN", "unused");
    rig.write("app.pem", app_pem());
    rig.configure("app_id = 12\nprivate_key_file = \"app.pem\"");
    let install_on = |owners: &'static [&str]| {
        rig.services.hook(move |_, seen| {
            let answer = match seen.path().split('/').collect::<Vec<_>>()[1..] {
                ["orgs", owner, "installation"] => match owners.iter().position(|own| *own == owner) {
                    Some(id) => Answer::json(200, &json!({"id": id})),
                    None => Answer::error(404, "Not Found"),
                },
                ["app", "installations", _, "access_tokens"] => Answer::json(
                    201,
                    &json!({"token": TOKEN, "expires_at": time::now() + TimeDelta::hours(1)}),
                ),
                _ => return None,
            };
            assert_signed_by_app(seen);
            Some(answer)
        });
    };
    install_on(&["acme", "beta"]);
    let (_, seen) = rig.call("sync dependabot --org acme,beta", 0);
    let grants: Vec<_> = seen.iter().filter(|seen| seen.method == "POST").map(|seen| seen.path()).collect();
    assert_eq!(grants, ["/app/installations/0/access_tokens", "/app/installations/1/access_tokens"]);

    install_on(&["acme"]);
    rig.github().alert(7, 2).vanish(410);
    assert_has(
        rig.call("sync dependabot --org beta,acme", 1).0.stderr,
        "the GitHub App is not installed there",
    );
    assert_eq!(rig.alerts(), ["7#1 open", "7#2 withdrawn", "8#1 open"]);
}

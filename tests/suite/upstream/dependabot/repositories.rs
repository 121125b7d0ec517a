//! Which repositories exist, whether they can be read, and who they are after a move.

use super::github::{DISABLED, Repo};
use super::{ORG, Rig, WEB, probed};
use crate::support::assert_has;
use crate::upstream::mock::Answer;

#[test]
fn a_clean_repository_is_told_from_one_that_cannot_be_read() {
    let rig =
        Rig::new(&[(7, "acme/web", 1), (8, "acme/clean", 0), (9, "acme/off", 0), (10, "acme/attic", 0)]);
    rig.github().page_size = 3;
    rig.github().repo(9).is_disabled = true;
    rig.github().repo(10).is_archived = true;
    assert_has(rig.call(ORG, 0).0.stderr, "the alerts of 1 repo(s) cannot be read");
    let off = format!("9 acme/off 403: {DISABLED}");
    assert_eq!(
        rig.repositories(),
        ["7 acme/web", "8 acme/clean", &off, "10 acme/attic the repository is archived"]
    );
    assert_eq!(
        rig.rows("select is_archived, is_readable, last_walk_at is not null from repository_state order by repository_id"),
        ["false,true,true", "false,true,true", "false,false,false", "true,false,false"]
    );
    // Nothing is asked of each repository again that day, and nothing more is stored.
    assert!(rig.call(ORG, 0).1.iter().all(|seen| seen.path().starts_with("/orgs/")));
    assert_eq!(rig.rows("select count(*) from stored.repository_observation"), ["4"]);

    *rig.github().repo(9) = Repo::new("acme/off", 1);
    rig.call(ORG, 0);
    assert_eq!(rig.repositories()[2], "9 acme/off");
}

#[test]
fn alerts_that_cannot_be_read_are_not_missing() {
    let rig = Rig::new(&[(7, "acme/web", 1), (8, "acme/api", 1)]);
    rig.call(ORG, 0);
    let walked = rig.rows("select last_walk_at from repository_state");
    rig.github().repo(7).is_disabled = true;
    rig.github().repo(8).is_archived = true;
    for _ in 0..2 {
        assert_eq!(probed(&rig.call(ORG, 0).1), [0; 0]);
    }
    rig.call("sync dependabot --repository acme/api", 0);
    rig.call(WEB, 1);
    assert_eq!(rig.log(), ["7#1 api_200", "8#1 api_200", "7# access_error"]);
    assert_eq!(rig.rows("select last_walk_at from repository_state where not is_readable"), walked);
}

#[test]
fn a_token_without_the_permission_covers_nothing() {
    let rig = Rig::new(&[(7, "acme/web", 1), (8, "acme/clean", 0)]);
    let refusal = Answer::error(403, "Resource not accessible by integration")
        .header("x-accepted-github-permissions", "vulnerability_alerts=read");
    rig.services.hook(move |_, seen| seen.path().contains("dependabot").then(|| refusal.clone()));
    assert_has(rig.call(ORG, 1).0.stderr, "the token needs vulnerability_alerts=read");
    assert_eq!(rig.rows("select is_readable from repository_state"), ["false", "false"]);
    rig.services.heal();
    rig.call(ORG, 0);
    assert_eq!(rig.repositories(), ["7 acme/web", "8 acme/clean"]);
}

#[test]
fn alerts_are_walked_even_if_the_repositories_cannot_be_listed() {
    let rig = Rig::new(&[(7, "acme/web", 1)]);
    rig.services.hook(|_, seen| (seen.path() == "/orgs/acme/repos").then(|| Answer::error(403, "No")));
    assert_has(rig.call(ORG, 0).0.stderr, "only repositories with alerts are recorded");
    assert_eq!(rig.repositories(), ["7 acme/web"]);
    rig.github().alert(7, 1).vanish(410);
    rig.call(ORG, 0);
    assert_eq!(rig.alerts(), ["7#1 withdrawn"]);
}

#[test]
fn a_rename_keeps_identity() {
    for command in [ORG, WEB] {
        let rig = Rig::synced(2);
        rig.github().repo(7).rename("acme/site");
        rig.github().alert(7, 2).vanish(410);
        rig.call(command, 0);
        assert_eq!(
            rig.rows(
                "select repository_id, repository_name, lifecycle from dependabot_alert_projection order by 3"
            ),
            ["7,acme/site,open", "7,acme/site,withdrawn"]
        );
        assert_eq!(rig.repositories(), ["7 acme/site"]);
    }
}

#[test]
fn a_transfer_is_no_absence() {
    let rig = Rig::new(&[(7, "acme/web", 1), (8, "acme/api", 1)]);
    rig.call(ORG, 0);
    rig.github().repo(7).rename("beta/web");
    rig.github().repo(8).rename("other/api");
    let both = "sync dependabot --org acme --org beta";
    assert_has(rig.call(both, 0).0.stderr, "other/api has left acme");
    assert_eq!(
        rig.repositories(),
        ["7 beta/web", "8 other/api it has left acme and its new name is not followed"]
    );
    assert_eq!(
        rig.rows("select repository_name from dependabot_alert_projection order by 1"),
        ["beta/web", "other/api"]
    );
    assert_eq!(rig.rows("select distinct kind from alert_observation"), ["api_200"]);
    assert!(rig.call(both, 0).1.iter().all(|seen| seen.path().starts_with("/orgs/")));
}

#[test]
fn a_reused_name_is_another_repository() {
    for (command, old_lifecycle) in [(ORG, "7#1 missing"), (WEB, "7#1 open")] {
        let rig = Rig::synced(1);
        rig.github().repos = [(9, Repo::new("acme/web", 2))].into();
        rig.github().alert(9, 1).vanish(410);
        assert_has(rig.call("alert reopen acme/web#1", 1).0.stderr, "another repository");
        assert_eq!(probed(&rig.call(command, 0).1), [0; 0]);
        assert_eq!(rig.alerts(), [old_lifecycle, "9#2 open"]);
        assert_eq!(
            rig.repositories(),
            ["7 acme/web the repository is deleted or hidden from the token", "9 acme/web"]
        );
    }
}

//! `sync sbom`

use super::Rig;
use super::github::Repo;
use crate::support::assert_has;
use crate::upstream::mock::Answer;

const SYNC: &str = "sync sbom --org acme";
const PROJECTS: &str =
    "select project, repository_id, repository_name, component_count from inventory_project order by project";

fn rig() -> Rig {
    let rig = Rig::new(&[(7, "acme/web", 0), (8, "acme/api", 0)]);
    rig.github().repo(7).graph = Some(vec!["pkg:npm/left-hand@1.0.0", "pkg:npm/right-hand@2.0.0"]);
    rig
}

#[test]
fn a_graph_is_tracked_and_stored_again_only_when_its_packages_change() {
    for is_enterprise_server in [false, true] {
        let rig = rig();
        rig.github().is_enterprise_server = is_enterprise_server;
        assert_has(rig.call(SYNC, 0).0.stderr, "in 1 repo(s), such as acme/api");
        assert_eq!(rig.rows(PROJECTS), ["acme/web,7,acme/web,2"]);
        rig.github().repo(7).graph.as_mut().unwrap().reverse();
        assert_has(rig.call(SYNC, 0).0.stdout, "0 new or changed, 1 unchanged");
        rig.github().repo(7).graph.as_mut().unwrap().pop();
        rig.call("sync sbom --repository acme/web", 0);
        assert_eq!(rig.rows("select purl from inventory_component"), ["pkg:npm/right-hand@2.0.0"]);
        assert_eq!(rig.rows("select count(*) from inventory_sbom"), ["2"]);
    }
}

#[test]
fn a_project_follows_its_repository_and_replaces_no_other() {
    let rig = rig();
    rig.write("bom.txt", "pkg:npm/by-hand@1.0.0\n");
    rig.ok(&["inventory", "add", "bom.txt", "--project", "acme/api"]);
    rig.call(SYNC, 0);
    rig.github().repo(7).rename("acme/site");
    rig.github().repo(8).graph = Some(Vec::new());
    rig.github().repos.insert(9, Repo { graph: Some(Vec::new()), ..Repo::new("acme/web", 0) });
    rig.call(SYNC, 0);
    assert_eq!(
        rig.rows(PROJECTS),
        ["acme/api,,,1", "acme/api@8,8,acme/api,0", "acme/web,7,acme/site,2", "acme/web@9,9,acme/web,0"]
    );
}

#[test]
fn a_report_that_fails_leaves_its_project_as_it_was() {
    let rig = rig();
    rig.call(SYNC, 0);
    rig.github().repo(8).graph = Some(vec!["pkg:pypi/upper-hand@1.0"]);
    for answer in [Answer::error(500, "Oops"), Answer::error(200, "No SBOM"), Answer::error(202, "Not yet")] {
        rig.services.hook(move |_, seen| (seen.path() == "/reports/7").then(|| answer.clone()));
        assert_has(rig.call(SYNC, 1).0.stderr, "acme: acme/web: ");
    }
    assert_eq!(rig.rows(PROJECTS), ["acme/api,8,acme/api,1", "acme/web,7,acme/web,2"]);
}

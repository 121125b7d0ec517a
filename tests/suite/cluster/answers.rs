//! A cluster gives the answers that one machine gives.

use itertools::Itertools;
use vulnlake::lake::Lake;
use vulnlake::query::{Session, catalog, cluster};

use super::nodes::Cluster;
use crate::advisories::{Subject, run_file};
use crate::support::records::osv;
use crate::support::{MemoryLake, Minio, SAMPLE, Sandbox, assert_has};

#[track_caller]
fn assert_same(sandbox: &Sandbox, cluster: &Cluster, args: &[&str]) {
    let (here, there) =
        (sandbox.ok(&[&["sql", "--format", "csv"], args].concat()), cluster.run(sandbox, args));
    assert_eq!(there.code, 0, "{args:?}: {}", there.stderr);
    let is_ordered = args.concat().contains("order by");
    let rows =
        |text: &str| text.lines().map(String::from).sorted_by_key(|row| (!is_ordered).then(|| row.clone()));
    assert_eq!(rows(&there.stdout).collect_vec(), rows(&here).collect_vec(), "{args:?}");
}

#[test]
#[ignore = "needs minio"]
fn the_sql_suite_passes_on_a_cluster() {
    let server = Minio::start();
    for name in ["records", "revisions", "groups", "status", "precedence", "changes", "signals"] {
        let prefix = server.new_prefix();
        let sandbox = Sandbox::on_s3(&server).with_env("VULNLAKE_LAKE", &format!("s3://{prefix}"));
        let (lake, nodes) =
            (MemoryLake(Lake::remote(server.store_at(&prefix), &prefix)), std::sync::OnceLock::new());
        let ask = |sql: &str| {
            // An executor wants a lake, and the file's first import makes it.
            let nodes = nodes.get_or_init(|| Cluster::on(&sandbox));
            let scheduler = nodes.url.parse().unwrap();
            lake.query_in(sql, |head| Ok(Session::of(cluster::engine(&lake.0, scheduler, 3)?, head)))
        };
        run_file(Subject(&lake, &ask), name);
    }
}

#[test]
#[ignore = "needs minio"]
fn every_table_is_the_same_from_raw_observations_and_folded_and_in_the_past() {
    let server = Minio::start();
    let sandbox = Sandbox::on_s3(&server);
    sandbox.ok(&["import", SAMPLE]);
    sandbox.ok(&["inventory", "add", &format!("{SAMPLE}.cdx.json"), "--project", "kiosk"]);
    sandbox.import(&[osv("OSV-1", 1, &["CVE-1970-0001"])]);
    sandbox.import(&[osv("OSV-1", 2, &[])]);
    let cluster = Cluster::on(&sandbox);
    // `--as-of` stops the clock, which some views read.
    for table in catalog::public_names() {
        assert_same(&sandbox, &cluster, &["--as-of", "4", &format!("select * from {table}")]);
    }
    sandbox.ok(&["compact", "--no-publish"]);
    for table in ["advisory_canonical", "dependabot_alert_projection", "time_to_resolve", "commit_log"] {
        assert_same(&sandbox, &cluster, &[&format!("select * from {table}")]);
        assert_same(&sandbox, &cluster, &["--as-of", "3", &format!("select * from {table}")]);
    }
}

#[test]
fn functions_orders_limits_and_subqueries_work_on_a_folder() {
    let sandbox = Sandbox::with_sample();
    let cluster = Cluster::on(&sandbox);
    for sql in [
        "select 1 as one",
        "select * from dependabot_alert_projection",
        "select source_id, raw_json ->> 'id', to_json(source), content_hash(source) from advisory_source_record",
        "select normal_package_name(ecosystem, package_name) from advisory_affected",
        "select source, source_id from advisory_record order by source_id desc, source limit 5 offset 2",
        "select count(*) from (select * from advisory_record limit 3)",
        "select canonical_id from advisory_canonical where cvss_score = (select max(cvss_score) from advisory_canonical)",
        "select source_id from advisory_record where source_id not in (select cve_id from kev)",
        "show tables",
        // The tasks of this union differ in their operators.
        "select * from (select source_id from advisory_record union all select cve_id || 'x' from kev) group by 1",
    ] {
        assert_same(&sandbox, &cluster, &[sql]);
    }
    let recursive =
        "with recursive n as (select 1 as x union all select x + 1 from n where x < 3) select * from n";
    assert_has(cluster.run(&sandbox, &[recursive]).stderr, "a cluster cannot run `with recursive`");
}

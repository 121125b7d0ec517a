//! Alerts through compaction, retention, reprocessing and publishing.

use serde_json::{Value, json};
use vulnlake::alert::tables::{FOLDED_STATE, Observation};
use vulnlake::alert::{ObservationWriter, PARSER_VERSION, log};
use vulnlake::time;

use super::{answers, block_on, files, head, lake, payload, publish, record, sbom, without_grace};
use crate::support::Sandbox;
use crate::support::records::day;

const COMPACT: &[&str] = &["compact", "--no-publish"];
const LIFECYCLES: &str = "select alert_number, lifecycle from dependabot_alert_projection order by 1";

fn webhook(number: u32, state: &str, on: u32) -> Value {
    let delivery = format!("{number}-{state}");
    json!({"kind": "webhook", "observed_at": day(on), "hook_scope": "github.com/1", "delivery_id": delivery, "body": payload(number, state, on)})
}

fn observations() -> Vec<Value> {
    let absence = json!({"kind": "api_404", "observed_at": day(5), "repository": {"id": 7, "full_name": "acme/hush"}, "alert_number": 3});
    vec![
        webhook(1, "open", 1),
        webhook(2, "open", 1),
        webhook(3, "open", 1),
        webhook(1, "withdrawn", 2),
        webhook(2, "fixed", 3),
        webhook(2, "fixed", 3),
        absence,
    ]
}

#[test]
fn retention_drops_old_bodies_at_every_commit_and_nothing_else() {
    let sandbox = without_grace(Sandbox::new());
    sandbox.import(&observations());
    let mut recent = webhook(4, "open", 1);
    recent["observed_at"] = json!(time::now());
    sandbox.import(&[recent]);
    sandbox.ok(COMPACT);
    let (hash, mut before) = (head(&sandbox).hash.clone(), answers(&lake(&sandbox), 2));
    let bodies = "select alert_number from alert_observation where raw_json is not null order by 1";
    assert_eq!(sandbox.rows(bodies).len(), 6);

    sandbox.write("vulnlake.toml", "[compact]\ngrace = \"0s\"\n[retention]\nalert_bodies = \"30d\"\n");
    assert!(sandbox.ok(&["compact", "--no-publish", "--dry-run"]).contains("Would drop the raw bodies of 4"));
    assert_eq!(head(&sandbox).hash, hash);
    sandbox.ok(COMPACT);
    assert_eq!(
        sandbox.rows("select counts ->> 'bodies dropped' from commit_log where job = 'retention'"),
        ["4"]
    );
    assert_eq!(sandbox.ok(&["sql", "--as-of", "2", "-f", "csv", bodies]), "alert_number\n1\n4\n");
    let mut after = answers(&lake(&sandbox), 2);
    assert_eq!(
        after.remove("alert_observation").unwrap().len(),
        before.remove("alert_observation").unwrap().len()
    );
    assert_eq!(after, before);
    assert_eq!(files(&sandbox.path("lake/alert/evidence")).len(), 1);

    let commit = head(&sandbox).number;
    for command in [&["verify", "--expect", &hash][..], &["reprocess"]] {
        assert!(sandbox.ok(command).contains("Skipped 4 observations"));
    }
    sandbox.ok(COMPACT);
    assert_eq!(head(&sandbox).number, commit);

    // An old observation that arrives late loses its body too.
    sandbox.import(&[webhook(5, "open", 1)]);
    sandbox.ok(COMPACT);
    assert_eq!(sandbox.rows(bodies), ["1", "4"]);
}

/// Stores the observations as a parser would that knows no withdrawal and takes `fixed` for `dismissed`.
fn faulty_lake() -> Sandbox {
    let (sandbox, lines) = (Sandbox::new(), observations().iter().map(Value::to_string).collect::<Vec<_>>());
    block_on(async || {
        let transaction = lake(&sandbox).begin("import").await.unwrap();
        let mut writer = ObservationWriter::new(transaction.stage(), 0);
        for (line, position) in lines.iter().zip(0..) {
            let mut row =
                Observation { parser_version: PARSER_VERSION - 1, ..log::line(line.as_bytes(), time::now()) };
            if row.effect.take_if(|effect| *effect == "withdrawal").is_some() {
                row.error = Some("an imagined fault".into());
            }
            row.github_state = row.github_state.map(|state| state.replace("fixed", "dismissed").into());
            writer.push(&mut row, position).unwrap();
        }
        writer.finish().unwrap();
        assert!(transaction.commit().await.unwrap().is_settled());
    });
    sandbox
}

#[test]
fn a_parser_fix_corrects_observations_in_their_old_place() {
    let sandbox = faulty_lake();
    // A late snapshot, which the corrected withdrawal must come before.
    sandbox.import(&[webhook(1, "reopened", 9)]);
    sandbox.ok(COMPACT);
    let commit = head(&sandbox).number;
    let before = answers(&lake(&sandbox), commit);
    assert_eq!(sandbox.rows(LIFECYCLES), ["1,open", "2,dismissed", "3,missing"]);
    assert!(sandbox.ok(&["status"]).contains("older parser"));
    assert!(sandbox.ok(&["reprocess", "--dry-run"]).contains(r#""dismissed" -> "fixed""#));
    assert_eq!(sandbox.run(&["verify"]).code, 1);

    sandbox.ok(&["reprocess", "dependabot"]);
    for _ in 0..2 {
        assert_eq!(sandbox.rows(LIFECYCLES), ["1,withdrawn", "2,resolved", "3,missing"]);
        let counts = "select (select count(*) from parse_error) as errors, (select count(*) from alert_observation) as seen, duplicate_delivery_count from sync_metrics";
        assert_eq!(sandbox.rows(counts), ["0,8,1"]);
        assert_eq!(
            sandbox.rows("select last_observed_at from dependabot_alert_projection where alert_number = 1"),
            [day(2)]
        );
        assert_eq!(answers(&lake(&sandbox), commit), before);
        assert!(!sandbox.ok(&["status"]).contains("older parser"));
        sandbox.ok(&["verify"]);
        sandbox.ok(COMPACT);
    }
}

#[test]
fn a_lost_file_of_the_stored_alert_tables_is_folded_again() {
    let sandbox = Sandbox::new();
    sandbox.import(&observations());
    sandbox.ok(COMPACT);
    let history =
        || sandbox.rows("select * from dependabot_alert_history order by alert_number, observed_at");
    let before = (sandbox.rows(LIFECYCLES), history());
    std::fs::remove_file(
        sandbox.path("lake").join(&head(&sandbox).files(&FOLDED_STATE).next().unwrap().path),
    )
    .unwrap();
    sandbox.ok(&["reprocess"]);
    assert_eq!((sandbox.rows(LIFECYCLES), history()), before);
    sandbox.ok(&["verify"]);
}

#[test]
fn with_pseudonyms_no_published_table_names_a_repository_or_a_manifest() {
    let sandbox = Sandbox::new();
    sandbox.import(&[observations(), vec![record(1, 1)]].concat());
    sandbox.write("hush.json", sbom(&[1]).to_string());
    sandbox.ok(&["inventory", "add", "hush.json", "--project", "acme/hush"]);
    let tracker = "[tickets.github]\nrepository = \"acme/hush-issues\"\n";
    sandbox.write("vulnlake.toml", tracker);
    sandbox.write("hush-owners.csv", "repository,team\nacme/hush*,web\n");
    sandbox.ok(&["import", "hush-owners.csv"]);
    sandbox.write("links.csv", "alert,ticket\nacme/hush#1,acme/hush-issues#5\n");
    sandbox.ok(&["tickets", "import", "links.csv"]);
    sandbox.ok(&["publish"]);
    let naming = |sandbox: &Sandbox| {
        let tables = publish::manifest(sandbox)["tables"].as_object().unwrap().clone();
        let names = |table: &String| json!(publish::rows(sandbox, table)).to_string().contains("hush");
        tables.into_iter().map(|(table, _)| table).filter(names).collect::<Vec<_>>()
    };
    let named = naming(&sandbox);
    for table in ["dependabot_alert_tombstone", "finding", "owner", "ticket_attempt", "ticket_outbox"] {
        assert!(named.iter().any(|name| name == table), "{table} is not in {named:?}");
    }

    sandbox.write("vulnlake.toml", "[publish]\npseudonyms = true\n");
    assert!(sandbox.run(&["publish"]).stderr.contains("VULNLAKE_PSEUDONYM_KEY"));
    let sandbox = sandbox.with_env("VULNLAKE_PSEUDONYM_KEY", "a key of some length");
    sandbox.ok(&["publish"]);
    assert_eq!(naming(&sandbox), [""; 0]);
    let name = |sandbox: &Sandbox| {
        publish::rows(sandbox, "dependabot_alert_projection")[0]["repository_name"].clone()
    };
    let first = name(&sandbox);
    assert_eq!(publish::rows(&sandbox, "finding")[0]["project"], first);

    let sandbox = sandbox.with_env("VULNLAKE_PSEUDONYM_KEY", "another key of some length");
    sandbox.ok(&["publish"]);
    assert_ne!(name(&sandbox), first);
}

//! The rows of exposure that `compact` stores are read only while they are right.

use serde_json::json;
use vulnlake::lake::{Lake, VERSION};
use vulnlake::query::Session;
use vulnlake::query::kept::{self, ITEM_RETRACTION, PROPERTY};

use super::{Alert, lake_of};
use crate::support::records::{day, kev, with};
use crate::support::{Sandbox, assert_has, block_on};

const ALERT: Alert = Alert { repository: (90, "acme/new"), number: 1, severity: "high", created: 1 };

fn reads_kept_rows(sandbox: &Sandbox) -> bool {
    sandbox.ok(&["sql", "--format", "csv", "explain select * from exposure"]).contains("kept_item")
}

fn episodes(sandbox: &Sandbox) -> Vec<String> {
    let mut rows = sandbox.rows("select * from exposure_episode");
    rows.sort();
    rows
}

#[test]
fn every_change_under_exposure_shows_at_once() {
    let sandbox = Sandbox::with_sample_project();
    sandbox.write("owners.csv", "repository,team\n*,everyone\n");
    let changes: [&dyn Fn() -> String; 5] = [
        &|| sandbox.import(&[ALERT.is("open", 1)]),
        &|| {
            sandbox.import(&[kev(1, &[&ALERT.cve()])
                .to_string()
                .replace("2026-01", "2099-01")
                .parse()
                .unwrap()])
        },
        &|| sandbox.import(&[ALERT.answered("api_410", 2)]),
        &|| sandbox.ok(&["import", "owners.csv"]),
        &|| sandbox.ok(&["inventory", "remove", "kiosk"]),
    ];
    let mut computed = episodes(&sandbox);
    for (index, change) in changes.into_iter().enumerate() {
        sandbox.ok(&["compact", "--no-publish"]);
        assert!(reads_kept_rows(&sandbox), "before change {index}");
        assert_eq!(episodes(&sandbox), computed, "before change {index}");
        change();
        assert!(!reads_kept_rows(&sandbox), "after change {index}");
        let before = std::mem::replace(&mut computed, episodes(&sandbox));
        assert_ne!(before, computed, "change {index} changes nothing");
    }
}

#[test]
fn the_rows_run_out_with_the_next_suppression() {
    let sandbox = Sandbox::with_sample_project();
    sandbox.ok(&["compact", "--no-publish"]);
    let head = block_on(async || lake_of(&sandbox).head().await.unwrap());
    let terms = &head.properties[PROPERTY];
    assert_has(terms, "2099-07-01");
    assert!(kept::is_current(&head));
    assert!(!kept::is_current(&head.with_property(PROPERTY, &terms.replace("2099-", "2019-"))));
}

#[test]
fn episodes_that_are_alike_in_every_column_are_all_kept() {
    let sandbox = Sandbox::new();
    let states = ["open", "dismissed", "open", "dismissed"].into_iter().zip(1..);
    let seen = states.map(|(state, on)| with(ALERT.is(state, 1), json!({"observed_at": day(on)})));
    sandbox.import(&seen.collect::<Vec<_>>());
    sandbox.ok(&["compact", "--no-publish"]);
    let rows = episodes(&sandbox);
    assert!(reads_kept_rows(&sandbox) && rows.len() == 2 && rows[0] == rows[1], "{rows:?}");
    sandbox.ok(&["verify"]);
}

async fn end_one_kept_row(lake: &Lake) -> anyhow::Result<()> {
    let transaction = lake.begin("tamper").await?;
    let sql = format!("select min({VERSION}) from stored.kept_item");
    let versions = Session::new(lake, transaction.base())?.values(&sql, &[]).await?;
    transaction.retract(&ITEM_RETRACTION, versions)?;
    assert!(transaction.commit().await?.is_settled());
    Ok(())
}

#[test]
fn verify_finds_wrong_rows_and_reprocess_gives_them_up() {
    let sandbox = Sandbox::with_sample_project();
    let right = episodes(&sandbox);
    sandbox.ok(&["compact", "--no-publish"]);
    sandbox.ok(&["verify"]);
    block_on(async || end_one_kept_row(&lake_of(&sandbox)).await.unwrap());
    assert_has(sandbox.run(&["verify"]).stdout, "the stored exposure");
    sandbox.ok(&["reprocess"]);
    assert_eq!(episodes(&sandbox), right);
    sandbox.ok(&["compact", "--no-publish"]);
    assert!(reads_kept_rows(&sandbox));
    assert_eq!(episodes(&sandbox), right);
}

//! The direct reader that matching uses, against the same question asked in SQL.

use itertools::Itertools;
use serde_json::Value;
use vulnlake::advisory::tables::MEMBER;
use vulnlake::lake::Lake;
use vulnlake::query::{KeySet, Lookup, output};

use super::lake_of;
use crate::support::records::osv;

#[tokio::test]
async fn a_lookup_skips_pages_and_ended_rows_but_no_current_one() {
    let id = |number: usize| format!("TEST-{number:05}");
    let sandbox = lake_of(&(0..9000).map(|number| osv(&id(number), 1, &[])).collect_vec());
    sandbox.import(&(0..9000).step_by(7).map(|number| osv(&id(number), 2, &[])).collect_vec());
    let lake = Lake::open(sandbox.path("lake").to_str().unwrap()).unwrap();
    let lookup = Lookup::new(&lake, lake.snapshot().await.unwrap());
    for numbers in [vec![0, 2047, 2048, 8999, 9000], (4090..4200).collect(), vec![99_999]] {
        let ids = numbers.into_iter().map(id).collect_vec();
        let found = lookup.read(&MEMBER, &["source_id", "version"], "source_id", KeySet::of_bytes(&ids));
        let found: Vec<Value> = output::deserialize(&found.await.unwrap()).unwrap();
        let found =
            found.iter().map(|row| format!("{},{}", row["source_id"].as_str().unwrap(), row["version"]));
        let query = format!(
            "select source_id, version from stored.member where source_id in ('{}') order by 1",
            ids.join("','")
        );
        assert_eq!(found.sorted().collect_vec(), sandbox.rows(&query));
    }
}

//! Any division of the input into commits gives the same current tables as one import.

use itertools::Itertools;
use rand::prelude::*;
use serde_json::{Value, json};
use vulnlake::input::Input;

use crate::support::records::{cvelist, day, epss, ghsa, kev, nvd, osv, with};
use crate::support::{MemoryLake, lines};

/// Sets of ids that link only to one another. Each is a case, and all share the cost of a commit.
const WORLDS: usize = 120;
const TABLES: [&str; 8] = [
    "advisory_record",
    "advisory_alias",
    "advisory_affected",
    "advisory_severity",
    "advisory_member",
    "advisory_canonical",
    "kev",
    "epss",
];

fn cve(world: usize, number: usize) -> String {
    format!("CVE-2026-{world:04}{number}")
}

/// With few ids, stamps and bodies, ties, returns, merges and splits are all common.
fn record(world: usize, random: &mut StdRng) -> Value {
    let others = ["GHSA-a", "GHSA-b", "GO-1", "PYSEC-1"].map(|prefix| format!("{prefix}-{world}"));
    let ids = [cve(world, 1), cve(world, 2)].into_iter().chain(others).collect_vec();
    let count = random.random_range(0..3);
    let aliases = ids.choose_multiple(random, count).map(String::as_str).collect_vec();
    let (stamp, variant) = (random.random_range(1..3), random.random_range(0..3_usize));
    let (text, label) = (format!("text {variant}"), ["low", "high", "unknown"][variant]);
    let withdrawn = random.random_bool(0.2).then(|| day(1));
    let pick = random.random_range(0..2);
    match random.random_range(0..8) {
        0 => {
            let metric = json!({"source": "nvd@nist.gov", "cvssData": {"baseScore": variant * 4}});
            let status = if withdrawn.is_some() { "Rejected" } else { "Analyzed" };
            with(
                nvd(&ids[pick], stamp),
                json!({"vulnStatus": status, "metrics": {"cvssMetricV31": [metric]}}),
            )
        }
        1 => with(cvelist(&ids[pick], stamp), json!({"containers": {"cna": {"title": text}}})),
        2 => with(
            ghsa(&ids[2 + pick], stamp, &aliases),
            json!({"summary": text, "severity": label, "withdrawn_at": withdrawn}),
        ),
        _ => {
            let affected = json!([{"package": {"ecosystem": "npm", "name": label}}]);
            let fields = json!({"details": text, "withdrawn": withdrawn, "affected": affected, "database_specific": {"severity": label}});
            with(osv(ids.choose(random).unwrap(), stamp, &aliases), fields)
        }
    }
}

fn inputs(random: &mut StdRng) -> Vec<Input> {
    let mut records = (0..WORLDS * 9).map(|index| record(index % WORLDS, random)).collect_vec();
    records.extend(records.choose_multiple(random, WORLDS * 4).cloned().collect_vec());
    records.shuffle(random);
    let mut inputs =
        records.chunks(WORLDS).map(|part| Input::bytes("part.ndjson", lines(part))).collect_vec();
    for _ in 0..3 {
        let cves = (0..WORLDS).filter(|_| random.random()).map(|world| cve(world, 1)).collect_vec();
        let scores = cves.iter().map(|cve| format!("{cve},0.{}", random.random_range(1..9))).collect_vec();
        let [cves, scores] = [&cves, &scores].map(|texts| texts.iter().map(String::as_str).collect_vec());
        inputs.push(Input::bytes("kev.json", kev(random.random_range(1..3), &cves).to_string()));
        inputs.push(Input::bytes("epss.csv", epss(random.random_range(1..3), &scores)));
    }
    inputs.shuffle(random);
    inputs
}

fn holds_for(seed: u64) {
    let mut random = StdRng::seed_from_u64(seed);
    let inputs = inputs(&mut random);
    let (whole, divided) = (MemoryLake::new(), MemoryLake::new());
    whole.read(inputs.clone()).unwrap();
    for commit in inputs.chunk_by(|_, _| random.random_bool(0.6)) {
        divided.read(commit.to_vec()).unwrap();
    }
    for table in TABLES {
        let [expected, found] =
            [&whole, &divided].map(|lake| lake.rows(&format!("select * from {table}")).into_iter().sorted());
        assert!(expected.len() > 0, "{table}");
        expected
            .zip_longest(found)
            .for_each(|pair| assert_eq!(pair.as_ref().left(), pair.as_ref().right(), "{table}, seed {seed}"));
    }

    // The change log, replayed, ends at the current table, and each change starts where the last ended.
    let changes =
        "select *, lag(new_hash) over steps as last_hash, lead(lake_commit) over steps is null as is_last
                   from advisory_change window steps as (partition by canonical_id order by lake_commit)";
    assert_eq!(
        divided.rows(&format!(
            "select canonical_id, new_hash from ({changes}) where is_last and new_hash is not null order by 1"
        )),
        whole.rows("select canonical_id, normalized_hash from advisory_canonical order by 1"),
        "seed {seed}"
    );
    let faulty =
        "(old_hash is distinct from last_hash) or (change_type = 'updated' and empty(changed_fields))
                  or (change_type = 'superseded' and successor_id is null)";
    assert_eq!(divided.rows(&format!("select * from ({changes}) where {faulty}")), [""; 0], "seed {seed}");

    for lake in [whole, divided] {
        assert_eq!(lake.read(inputs.clone()).unwrap().commit, None, "seed {seed}");
    }
}

#[test]
fn any_division_gives_the_same_tables() {
    holds_for(0);
}

#[test]
#[ignore = "slow"]
fn any_division_gives_the_same_tables_for_more_seeds() {
    (1..8).for_each(holds_for);
}

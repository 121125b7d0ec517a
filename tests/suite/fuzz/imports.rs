//! What `import` reads: archives, advisories, alerts and sheets.

use std::collections::HashSet;

use itertools::Itertools;
use serde_json::Value;
use vulnlake::advisory::{Source, epss, kev};
use vulnlake::alert::{self, log};
use vulnlake::input::{Input, Kind};
use vulnlake::{json, owner, time};
use walkdir::WalkDir;

use super::Fuzzer;
use crate::import::chunks;
use crate::support::pack::{gzip, zip};
use crate::support::{MemoryLake, SAMPLE, lines};

fn samples() -> Vec<(String, String)> {
    let files = WalkDir::new(SAMPLE).sort_by_file_name().into_iter().map(Result::unwrap);
    let files = files.filter(|entry| entry.file_type().is_file());
    files
        .map(|file| (file.path().display().to_string(), std::fs::read_to_string(file.path()).unwrap()))
        .collect()
}

fn parses(kind: Kind, bytes: &[u8]) -> bool {
    match kind {
        Kind::Kev => kev::parse(bytes).is_ok(),
        Kind::Epss => epss::parse(bytes).is_ok(),
        Kind::Owners => owner::sheet::parse(bytes).is_ok(),
        Kind::Alert(_) => {
            for kind in [alert::Kind::Api200, alert::Kind::Webhook] {
                log::saved(kind, bytes, time::now());
            }
            let is_sound = log::line(bytes, time::now()).error.is_none();
            // The short cut may decline a line, but must not take a broken one.
            assert!(is_sound || log::line_ending_in_body(bytes, &mut Vec::new()).is_none());
            is_sound
        }
        Kind::Advisory(_) => Source::ALL.into_iter().fold(false, |is_parsed, source| {
            source.salvage(bytes);
            is_parsed | json::checked(bytes).and_then(|text| source.parse(text)).is_ok()
        }),
    }
}

#[test]
fn files_and_archives() {
    let mut seeds = vec![b"cveID,dateAdded\nCVE-2026-0001,16 March 2026\n".to_vec()];
    for (name, text) in samples() {
        // One line stands for a long file of lines.
        let text = if name.ends_with(".ndjson") { text.lines().next().unwrap().to_owned() } else { text };
        let line = text.replace('\n', "") + "\n";
        seeds.extend([zip(&[("a.json", &text)]), gzip(&text), line.repeat(3).into(), text.into()]);
    }
    Fuzzer::new(2000).run(|fuzzer| {
        let (name, seed) = (fuzzer.pick(&["x", "x.json", "x.ndjson", "x.csv"]), fuzzer.pick(&seeds));
        let mut is_read = false;
        for chunk in chunks(name, fuzzer.bytes(seed)).iter().flatten() {
            for document in &chunk.documents {
                assert!(chunk.place(document).starts_with('x'));
                is_read |= document.kind.is_some_and(|kind| parses(kind, chunk.text(document)));
            }
        }
        is_read
    });
}

fn hosts(record: &Value) -> HashSet<String> {
    record
        .to_string()
        .split("://")
        .skip(1)
        .flat_map(|link| link.split('/').next())
        .map(String::from)
        .collect()
}

#[test]
fn an_odd_record_stops_neither_an_import_nor_a_view() {
    const RECORDS: usize = 400;
    let mut seeds: Vec<Vec<Value>> = Vec::new();
    for chunk in samples().into_iter().flat_map(|(name, text)| chunks(&name, text).unwrap()) {
        let records = chunk.documents.iter();
        let records = records.filter(|one| matches!(one.kind, Some(Kind::Advisory(_) | Kind::Alert(_))));
        seeds.push(records.map(|one| serde_json::from_slice(chunk.text(one)).unwrap()).collect());
    }
    seeds.retain(|records| !records.is_empty());
    let mut fuzzer = Fuzzer::new(1);
    for _ in 0..fuzzer.rounds {
        let odd = |_| {
            let file = fuzzer.pick(&seeds);
            let seed = fuzzer.pick(file);
            let mut record = seed.clone();
            fuzzer.value(&mut record);
            // A link to another GitHub host rightly refuses the whole import.
            let is_at_home =
                hosts(&record).is_subset(&hosts(seed)) && record["hook_scope"] == seed["hook_scope"];
            (record.is_object() && is_at_home).then_some(record)
        };
        let records = (0..RECORDS).filter_map(odd).collect_vec();
        let lake = MemoryLake::new();
        let total = lake.read(vec![Input::bytes("x.ndjson", lines(&records))]).unwrap().total();
        assert!(total.new.min(total.set_aside) > 10, "{total}");
        for view in [
            "advisory_canonical",
            "advisory_severity",
            "dependabot_alert_history",
            "exposure",
            "time_to_resolve",
        ] {
            lake.query(&format!("select * from {view}")).unwrap_or_else(|error| panic!("{view}: {error:#}"));
        }
    }
}

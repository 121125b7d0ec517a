//! Version orderings and ranges.

use std::cmp::Ordering;

use itertools::Itertools;
use rand::Rng;
use serde_json::json;
use vulnlake::advisory::range::Range;
use vulnlake::inventory::range::{Affected, Point, Verdict, nearest_fix};
use vulnlake::inventory::version::Scheme;

use super::Fuzzer;
use crate::inventory::ordering::LADDERS;

const WORDS: &str =
    "0 0 0 1 1 2 00 01 a b p r rc ga sp dev pre post alpha final foo git 18446744073709551616";
const JOINTS: [&str; 14] = ["", "", ".", ".", ".", ".", "-", "-", "_", "+", "~", "^", ":", "!"];

/// Versions that differ late and little, since only those can form a cycle.
fn relatives(fuzzer: &mut Fuzzer, ladder: &str) -> Vec<String> {
    let (words, rungs) = (WORDS.split(' ').collect_vec(), ladder.split([' ', '=']).collect_vec());
    let rung = fuzzer.pick(&rungs);
    let mut versions = vec![(*fuzzer.pick(&[rung, "0", "1", "1.0"])).to_owned(), fuzzer.text(rung)];
    while versions.len() < 24 {
        let mut version = fuzzer.pick(&versions).clone();
        for _ in 0..fuzzer.random.random_range(1..3) {
            version.extend([*fuzzer.pick(&JOINTS), *fuzzer.pick(&words)]);
        }
        versions.push(version);
    }
    versions
}

#[test]
fn every_ordering_is_total() {
    let (mut fuzzer, mut compared) = (Fuzzer::new(40), 0);
    for (_, (ecosystem, ladder)) in (0..fuzzer.rounds).cartesian_product(LADDERS) {
        let (scheme, texts) = (Scheme::of(ecosystem).unwrap(), relatives(&mut fuzzer, ladder));
        let versions = texts.iter().filter_map(|text| Some((text, scheme.parse(text)?))).collect_vec();
        // An order is total exactly if the number of versions below each one gives the same order.
        let below = |version| versions.iter().filter(|(_, other)| other < version).count();
        let ranked = versions.iter().map(|(text, version)| (text, version, below(version))).collect_vec();
        for (left, right) in ranked.iter().cartesian_product(&ranked) {
            let order = left.1.partial_cmp(right.1);
            assert_eq!(
                order,
                Some(left.2.cmp(&right.2)),
                "{ecosystem}: {}, {} among {texts:?}",
                left.0,
                right.0
            );
            compared += 1;
        }
    }
    assert!(compared > 100_000, "{compared}");
}

#[test]
fn a_fix_is_above_the_version_and_outside_its_ranges() {
    Fuzzer::new(2000).run(|fuzzer| {
        let (ecosystem, ladder) = *fuzzer.pick(&LADDERS);
        let (scheme, versions) = (Scheme::of(ecosystem).unwrap(), relatives(fuzzer, ladder));
        let [version, low, high, patched] = [(); 4].map(|()| fuzzer.pick(&versions));
        let edges = ["introduced", "introduced", "fixed", "fixed", "last_affected", "limit"];
        let events = [(); 4].map(|()| json!({*fuzzer.pick(&edges): fuzzer.pick(&versions)}));
        let kind = *fuzzer.pick(&["ECOSYSTEM", "ECOSYSTEM", "SEMVER", "GIT"]);
        let (whole, constraint) = (format!("<= {high}"), fuzzer.text(&format!(">= {low}, < {high}")));
        let ranges = json!([
            {"type": kind, "events": events, "last_known_affected": whole},
            {"type": "GITHUB", "constraint": constraint, "first_patched": patched},
        ])
        .to_string();
        let parsed: Vec<Range> = serde_json::from_str(&ranges).unwrap();
        let (affected, point) =
            (Affected::new(Some(scheme), &parsed, Vec::new()), Point::new(Some(scheme), version));
        if let Some(fix) = nearest_fix(&[&affected], &point) {
            let is_above =
                [scheme, Scheme::SemVer].map(|by| by.compare(version, fix)).contains(&Some(Ordering::Less));
            let verdict = affected.verdict(&Point::new(Some(scheme), fix));
            assert!(is_above && verdict != Verdict::Affected, "{ecosystem}: {version}, {fix} in {ranges}");
        }
        affected.verdict(&point) == Verdict::Affected
    });
}

//! Mutated input may be refused or set aside, but never panics or hangs.

use rand::prelude::*;
use vulnlake::advisory::{Source, epss, kev};
use vulnlake::input::Kind;
use walkdir::WalkDir;

use super::chunks;
use crate::support::SAMPLE;
use crate::support::pack::{gzip, zip};

const PIECES: [&[u8]; 20] = [
    b"{",
    b"}",
    b"[",
    b"]",
    b"\"",
    b"\\",
    b",",
    b":",
    b"\n",
    b"\r",
    b"null",
    b"1e999",
    b"-",
    b"/",
    b"\xff",
    b"\xef\xbb\xbf",
    "é".as_bytes(),
    b"\\ud800",
    b"{\"cve\":",
    b"\"vulns\":[",
];

fn mutate(bytes: &mut Vec<u8>, random: &mut StdRng) {
    let start = random.random_range(0..=bytes.len());
    let end = bytes.len().min(start + random.random_range(0..30));
    match random.random_range(0..10) {
        0 => bytes.truncate(start),
        1 => drop(bytes.drain(start..end)),
        2 => drop(bytes.splice(start..start, bytes[start..end].to_vec())),
        3 | 4 => bytes[start..end].iter_mut().take(2).for_each(|byte| *byte = random.random()),
        _ => drop(bytes.splice(start..start, PIECES.choose(random).unwrap().to_vec())),
    }
}

fn seeds() -> Vec<Vec<u8>> {
    let files = WalkDir::new(SAMPLE).sort_by_file_name().into_iter().map(Result::unwrap);
    let mut seeds = vec![b"cveID,dateAdded\nCVE-2026-0001,16 March 2026\n".to_vec()];
    for file in files.filter(|entry| entry.file_type().is_file()) {
        let text = std::fs::read_to_string(file.path()).unwrap();
        // One line stands for a long file of lines.
        let is_lines = file.path().extension().is_some_and(|end| end == "ndjson");
        let text = if is_lines { text.lines().next().unwrap().to_owned() } else { text };
        let line = text.replace('\n', "") + "\n";
        seeds.extend([zip(&[("a.json", &text)]), gzip(&text), line.repeat(3).into(), text.into()]);
    }
    seeds
}

fn parses(kind: Kind, bytes: &[u8]) -> bool {
    match kind {
        Kind::Kev => kev::parse(bytes).is_ok(),
        Kind::Epss => epss::parse(bytes).is_ok(),
        _ => Source::ALL.into_iter().fold(false, |is_parsed, source| {
            source.salvage(bytes);
            is_parsed | vulnlake::json::checked(bytes).and_then(|text| source.parse(text)).is_ok()
        }),
    }
}

/// `VULNLAKE_FUZZ_ROUNDS` asks for a longer run.
#[test]
fn mutated_input_never_panics() {
    let rounds = std::env::var("VULNLAKE_FUZZ_ROUNDS").map_or(2000, |rounds| rounds.parse().unwrap());
    let (seeds, mut random) = (seeds(), StdRng::seed_from_u64(1));
    let (mut refused, mut parsed, mut set_aside) = (0, 0, 0);
    for _ in 0..rounds {
        let mut bytes = seeds.choose(&mut random).unwrap().clone();
        (0..random.random_range(1..4)).for_each(|_| mutate(&mut bytes, &mut random));
        let found = chunks(["x", "x.json", "x.ndjson"].choose(&mut random).unwrap(), bytes);
        refused += usize::from(found.is_err());
        for chunk in found.iter().flatten() {
            for document in &chunk.documents {
                assert!(chunk.place(document).starts_with('x'));
                let is_parsed = document.kind.is_some_and(|kind| parses(kind, chunk.text(document)));
                *if is_parsed { &mut parsed } else { &mut set_aside } += 1;
            }
        }
    }
    assert!(refused.min(parsed).min(set_aside) > rounds / 20, "{refused} {parsed} {set_aside}");
}

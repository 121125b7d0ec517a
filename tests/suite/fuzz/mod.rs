//! Mutated input may be refused or set aside, but never panics or hangs. Every test is seeded.
//! `VULNLAKE_FUZZ_FACTOR` multiplies the rounds.

mod imports;
mod inventory;
mod typed;
mod versions;

use rand::prelude::*;
use serde_json::{Value, json};

/// What means something to one parser or another, with blanks between.
const PIECES: &str = "{ } [ ] \" ' \\ , ; : \n \r \t null 1e999 - / \u{feff} é İ \\ud800 {\"cve\": \"vulns\":[ < > </ & &#0; \
                      <![CDATA[ # @ % %40 %ff ? = * . 0 99999999999999999999999999999999999999999 pkg: \0";

/// Values that fit no field, or only just.
const ODD_TEXTS: [&str; 12] = [
    "",
    " ",
    "0",
    "*",
    "é",
    "\0",
    "\u{1b}[2J",
    "CVE-1970-0001",
    "0000-01-01T00:00:00Z",
    "9999-12-31T23:59:60-23:59",
    "2262-04-12T00:00:00Z",
    "+262142-12-31",
];

struct Fuzzer {
    random: StdRng,
    rounds: usize,
}

impl Fuzzer {
    fn new(rounds: usize) -> Self {
        let factor = std::env::var("VULNLAKE_FUZZ_FACTOR").map_or(1, |factor| factor.parse().unwrap());
        Self { random: StdRng::seed_from_u64(1), rounds: rounds * factor }
    }

    fn pick<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        items.choose(&mut self.random).unwrap()
    }

    /// `seed` with one to three changes.
    fn bytes(&mut self, seed: impl AsRef<[u8]>) -> Vec<u8> {
        let (mut bytes, random) = (seed.as_ref().to_vec(), &mut self.random);
        for _ in 0..random.random_range(1..4) {
            let start = random.random_range(0..=bytes.len());
            let end = bytes.len().min(start + random.random_range(0..30));
            match random.random_range(0..10) {
                0 => bytes.truncate(start),
                1 => drop(bytes.drain(start..end)),
                2 => drop(bytes.splice(start..start, bytes[start..end].to_vec())),
                3 | 4 => bytes[start..end].iter_mut().take(2).for_each(|byte| *byte = random.random()),
                _ => drop(bytes.splice(start..start, PIECES.split(' ').choose(random).unwrap().bytes())),
            }
        }
        bytes
    }

    fn text(&mut self, seed: &str) -> String {
        String::from_utf8_lossy(&self.bytes(seed)).into()
    }

    /// Changes one value somewhere. The result is still JSON, so it reaches what follows the parser.
    fn value(&mut self, value: &mut Value) {
        let inner = match value {
            Value::Object(members) => members.values_mut().choose(&mut self.random),
            Value::Array(items) => items.choose_mut(&mut self.random),
            _ => None,
        };
        if let Some(inner) = inner.filter(|_| self.random.random_bool(0.93)) {
            return self.value(inner);
        }
        *value = match (self.random.random_range(0..4), value.as_str()) {
            (0 | 1, Some(text)) => self.text(text).into(),
            (2, Some(_)) => (*self.pick(&ODD_TEXTS)).into(),
            _ => {
                let odd = json!([null, [], {}, [value, value], true, 0, -1, 1e300, i64::MAX, i64::MIN, "7"]);
                self.pick(odd.as_array().unwrap()).clone()
            }
        };
    }

    /// Runs `reads` each round, and requires that it neither takes nor refuses nearly everything.
    #[track_caller]
    fn run(mut self, mut reads: impl FnMut(&mut Self) -> bool) {
        let read = (0..self.rounds).filter(|_| reads(&mut self)).count();
        assert!(read.min(self.rounds - read) > self.rounds / 50, "{read} of {} were read", self.rounds);
    }
}

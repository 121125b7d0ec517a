//! The advisory rules, as the sqllogictest files of `tests/sql/` state them.
//!
//! Beside SQL, a query may be a commit, whose result is its counts. Its first line is `import`, or
//! `sync DAY` for copies that were produced and fetched on that day of January 2026. Each further
//! line is one input:
//!
//! ```text
//! osv|ghsa|nvd|cvelist ID DAY [ALIAS...] [{more fields}]
//! kev DAY CVE...
//! epss DAY CVE,SCORE...
//! file NAME TEXT             with \n for a line end
//! ```

use std::io;

use serde_json::json;
use sqllogictest::{DB, DBOutput, DefaultColumnType, Runner};
use vulnlake::input::Input;

use crate::support::MemoryLake;
use crate::support::records::{cvelist, day, epss, ghsa, kev, nvd, osv, with};

/// The columns that are unique and never NULL in each view. The other views list a record's items.
const GRAINS: [(&str, &str); 13] = [
    ("advisory_source_record", "lake_commit, position"),
    ("advisory_record", "source, source_id"),
    ("advisory_alias", "source, source_id, relation, alias_value"),
    ("advisory_weakness", "source, source_id, cwe_id"),
    ("advisory_member", "canonical_id, source, source_id"),
    ("advisory_canonical", "canonical_id"),
    ("advisory_change", "canonical_id, lake_commit"),
    ("parse_error", "raw_hash"),
    ("kev", "cve_id"),
    ("epss", "cve_id"),
    ("signal_file", "version"),
    ("source_summary", "source"),
    ("stored.canonical", "version"),
];

fn input(line: &str) -> Input {
    if let Some((name, text)) = line.strip_prefix("file ").and_then(|rest| rest.split_once(' ')) {
        return Input::bytes(name, text.replace("\\n", "\n"));
    }
    let (words, fields) = line.split_at(line.find('{').unwrap_or(line.len()));
    let number = |word: &str| word.parse().unwrap();
    let record = match words.split_whitespace().collect::<Vec<_>>()[..] {
        ["epss", day, ref rows @ ..] => return Input::bytes("epss.csv", epss(number(day), rows)),
        ["kev", day, ref cves @ ..] => kev(number(day), cves),
        ["osv", id, day, ref aliases @ ..] => osv(id, number(day), aliases),
        ["ghsa", id, day, ref aliases @ ..] => ghsa(id, number(day), aliases),
        ["nvd", id, day] => nvd(id, number(day)),
        ["cvelist", id, day] => cvelist(id, number(day)),
        _ => panic!("not an input: {line}"),
    };
    let fields = if fields.is_empty() { json!({}) } else { serde_json::from_str(fields).expect(line) };
    Input::bytes("record.json", with(record, fields).to_string())
}

/// A lake, and a way to query it.
#[derive(Clone, Copy)]
pub struct Subject<'a>(pub &'a MemoryLake, pub &'a (dyn Fn(&str) -> anyhow::Result<Vec<String>> + Sync));

fn answer(Subject(lake, ask): Subject, query: &str) -> anyhow::Result<Vec<String>> {
    let inputs = query.lines().skip(1).map(input);
    let inputs = match query.lines().next().unwrap_or_default().split(' ').collect::<Vec<_>>()[..] {
        ["import"] => inputs.collect(),
        ["sync", number] => {
            let fetched_at = day(number.parse()?).parse()?;
            inputs.map(|input| Input { fetched_at, produced_at: Some(fetched_at), ..input }).collect()
        }
        _ => return ask(query),
    };
    let report = lake.read(inputs)?;
    let counts =
        report.total().each().filter(|(_, count)| *count > 0).map(|(name, count)| format!("{count} {name}"));
    let no_commit = report.commit.is_none().then(|| "no commit".into());
    Ok(vec![counts.chain(no_commit).collect::<Vec<_>>().join(", ")])
}

impl DB for Subject<'_> {
    type Error = io::Error;
    type ColumnType = DefaultColumnType;

    fn run(&mut self, query: &str) -> io::Result<DBOutput<DefaultColumnType>> {
        let rows = answer(*self, query).map_err(|error| io::Error::other(format!("{error:#}")))?;
        Ok(DBOutput::Rows { types: Vec::new(), rows: rows.into_iter().map(|row| vec![row]).collect() })
    }
}

pub fn run_file(subject: Subject, name: &str) {
    let mut runner = Runner::new(|| async { Ok(subject) });
    if let Err(error) = runner.run_file(format!("{}/tests/sql/{name}.slt", env!("CARGO_MANIFEST_DIR"))) {
        panic!("{}", error.display(false));
    }
}

fn run(name: &str) {
    let lake = MemoryLake::new();
    run_file(Subject(&lake, &|sql| lake.query(sql)), name);
    for (view, key) in GRAINS {
        let has_null = key.replace(',', " is null or") + " is null";
        let faults =
            lake.rows(&format!("select {key} from {view} group by {key} having count(*) > 1 or {has_null}"));
        assert_eq!(faults, [""; 0], "the grain of {view}");
    }
}

macro_rules! files {
    ($($name:ident),+) => { $(#[test] fn $name() { run(stringify!($name)) })+ };
}

files!(records, revisions, groups, status, precedence, changes, signals);

//! Notices fields that upstream has added or retyped, by comparing new revisions with `shapes/`.
//!
//! A shape file has a line for each known field: its path and its JSON type. Null fits any field,
//! and nothing inside a field of type `any` is looked at.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use foldhash::HashMap;
use futures::future::try_join_all;
use serde_json::Value;

use crate::advisory::Source;
use crate::column;
use crate::lake::Transaction;
use crate::query::Session;
use crate::time;
use crate::upstream::tables::Drift;

/// How many of a commit's revisions are examined for each source.
const EXAMINED: usize = 1000;
/// An object that upstream keys by data would otherwise give a row for each key.
const MOST_FIELDS: usize = 100;

pub struct Shape(HashMap<&'static str, &'static str>);

impl Shape {
    pub fn of(source: Source) -> Self {
        let text = match source {
            Source::Nvd => include_str!("shapes/nvd.txt"),
            Source::Ghsa => include_str!("shapes/ghsa.txt"),
            Source::Osv => include_str!("shapes/osv.txt"),
            Source::CveList => include_str!("shapes/cvelist.txt"),
        };
        Self(text.lines().filter_map(|line| line.split_once(' ')).collect())
    }

    /// The path and type of each field of `record` that is new or of another type.
    pub fn surprises(&self, record: &Value) -> BTreeSet<(String, &'static str)> {
        let mut found = BTreeSet::new();
        self.visit_children(record, &mut String::new(), &mut found);
        found
    }

    fn visit_children(&self, value: &Value, path: &mut String, found: &mut BTreeSet<(String, &'static str)>) {
        let length = path.len();
        let mut visit = |step: [&str; 2], child: &Value| {
            path.extend(step);
            let kind = match child {
                Value::Null => "null",
                Value::Bool(_) => "boolean",
                Value::Number(_) => "number",
                Value::String(_) => "string",
                Value::Array(_) => "array",
                Value::Object(_) => "object",
            };
            match self.0.get(path.as_str()) {
                Some(&expected) if expected == kind => self.visit_children(child, path, found),
                Some(&expected) if expected == "any" || child.is_null() => {}
                _ => drop(found.insert((path.clone(), kind))),
            }
            path.truncate(length);
        };
        match value {
            Value::Array(items) => items.iter().for_each(|item| visit(["[]", ""], item)),
            Value::Object(fields) => {
                // The CVE List leaves names that start with `x_` to each publisher.
                fields
                    .iter()
                    .filter(|(name, _)| !name.starts_with("x_"))
                    .for_each(|(name, field)| visit([if length == 0 { "" } else { "." }, name], field));
            }
            _ => {}
        }
    }
}

/// Examines the revisions that `transaction` adds for these sources.
pub(super) async fn examine(transaction: &mut Transaction, sources: &[&str]) -> Result<Vec<Drift>> {
    let sources: Vec<_> = sources.iter().filter_map(|name| Source::named(name)).collect();
    if sources.is_empty() {
        return Ok(Vec::new());
    }
    let preview = transaction.preview().await?;
    let session = Session::new(transaction.lake(), preview)?.single_threaded();
    let drifts = try_join_all(sources.into_iter().map(|source| examine_source(&session, source))).await?;
    Ok(drifts.into_iter().flatten().collect())
}

async fn examine_source(session: &Session, source: Source) -> Result<Vec<Drift>> {
    let sql = format!(
        "select source_id, raw_json from stored.revision where lake_commit = {} and source = $1 limit {EXAMINED}",
        session.snapshot().number
    );
    let (shape, mut counts, seen_at) = (Shape::of(source), BTreeMap::new(), time::now());
    for batch in session.batches(&sql, &[source.name().into()]).await? {
        for (id, json) in column::texts(&batch, "source_id")?.iter().zip(column::texts(&batch, "raw_json")?) {
            let record = json.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
            for surprise in shape.surprises(&record) {
                counts.entry(surprise).or_insert_with(|| (0, id.unwrap_or_default().to_owned())).0 += 1;
            }
        }
    }
    let drifts =
        counts.into_iter().take(MOST_FIELDS).map(|((field, kind), (record_count, example_id))| Drift {
            source: source.name().into(),
            expected_type: shape.0.get(field.as_str()).map(|&kind| kind.into()),
            field,
            found_type: kind.into(),
            record_count,
            example_id,
            seen_at,
        });
    Ok(drifts.collect())
}

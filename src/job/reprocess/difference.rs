//! What a reprocessing changes, field by field, with examples.

use std::collections::BTreeMap;

use anyhow::Result;
use arrow::array::{AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use datafusion::prelude::{Expr, col, lit};
use foldhash::HashMap;
use futures::TryStreamExt;
use itertools::Itertools;
use serde::Serialize;

use crate::advisory::tables::{AFFECTED, CANONICAL, KEV_ENTRY, MEMBER, RECORD, SET_ASIDE, SIGNAL_FILE};
use crate::alert::tables::OBSERVATION;
use crate::column;
use crate::inventory::tables::{COMPONENT, FINDING, PROJECT};
use crate::job::audit::compared;
use crate::lake::{LAKE_COMMIT, Table, VERSION};
use crate::query::{KeySet, Session, print};

const EXAMPLES: usize = 3;
/// An example shows this many characters, from just before the first that differs.
const EXAMPLE_CHARS: usize = 70;
const LEAD_CHARS: usize = 20;

/// A kind of thing whose rows share a version. The first table has one row for each.
struct Subject {
    name: &'static str,
    key: &'static [&'static str],
    tables: &'static [&'static Table],
    /// The endings of columns that only follow from others.
    hidden: &'static [&'static str],
}

static SUBJECTS: &[Subject] = &[
    Subject {
        name: "advisory_record",
        key: &["source", "source_id"],
        tables: &[&RECORD, &AFFECTED],
        hidden: &["_print", "_key"],
    },
    Subject {
        name: "parse_error",
        key: &["source", "source_id", "error"],
        tables: &[&SET_ASIDE],
        hidden: &[],
    },
    Subject { name: "kev", key: &["source"], tables: &[&SIGNAL_FILE, &KEV_ENTRY], hidden: &[] },
    Subject {
        name: "advisory_canonical",
        key: &["canonical_id"],
        tables: &[&CANONICAL, &MEMBER],
        hidden: &["_record", "record_version", "canonical_id"],
    },
    Subject {
        name: "alert_observation",
        key: &["kind", "observed_at", "position"],
        tables: &[&OBSERVATION],
        hidden: &["first_commit"],
    },
    Subject {
        name: "inventory_project",
        key: &["project"],
        tables: &[&PROJECT, &COMPONENT],
        hidden: &["_key"],
    },
    Subject {
        name: "finding",
        key: &["project", "package_name", "package_version", "canonical_id"],
        tables: &[&FINDING],
        hidden: &["_key"],
    },
];

#[derive(Debug, Serialize)]
pub struct Difference {
    pub table: &'static str,
    /// A column, or `(added)` or `(removed)` for whole rows.
    pub field: String,
    pub count: u64,
    pub examples: Vec<Example>,
}

#[derive(Debug, Serialize)]
pub struct Example {
    pub key: String,
    /// The old value and the new.
    pub values: Option<(String, String)>,
}

/// One version of one thing: its key, and a short hash of each field.
#[derive(Default)]
struct Outline {
    key: String,
    fields: Vec<u32>,
}

fn keys(batch: &RecordBatch, names: &[&str]) -> Result<Vec<String>> {
    let columns: Vec<_> = names.iter().map(|name| cast(&batch[*name], &DataType::Utf8)).try_collect()?;
    let parts = |row| columns.iter().map(move |column| column.as_string::<i32>().value(row));
    Ok((0..batch.num_rows()).map(|row| parts(row).filter(|part| !part.is_empty()).join(" ")).collect())
}

impl Subject {
    fn fields(&self) -> Vec<(&'static Table, String)> {
        let fields =
            self.tables.iter().flat_map(|&table| compared(table).into_iter().map(move |name| (table, name)));
        fields.filter(|(_, name)| !self.hidden.iter().any(|ending| name.ends_with(ending))).collect()
    }

    async fn outlines(&self, session: &Session, only: Expr) -> Result<HashMap<i64, Outline>> {
        let (fields, mut outlines) = (self.fields(), HashMap::<i64, Outline>::default());
        for &table in self.tables {
            let mut batches = session.table(table)?.filter(only.clone())?.execute_stream().await?;
            while let Some(batch) = batches.try_next().await? {
                let own = fields.iter().enumerate().filter(|(_, (of, _))| of.name == table.name);
                let prints: Vec<_> = own
                    .map(|(index, (_, name))| anyhow::Ok((index, print::of_values(&batch[name.as_str()])?)))
                    .try_collect()?;
                let mut keys =
                    if table.name == self.tables[0].name { keys(&batch, self.key)? } else { Vec::new() }
                        .into_iter();
                for (row, version) in column::ints(&batch, VERSION)?.values().iter().enumerate() {
                    let outline = outlines.entry(*version).or_default();
                    outline.key.extend(keys.next());
                    outline.fields.resize(fields.len(), 0);
                    for (index, prints) in &prints {
                        outline.fields[*index] =
                            outline.fields[*index].wrapping_add(print::chain(0, prints[row]) as u32);
                    }
                }
            }
        }
        Ok(outlines)
    }

    async fn differences(&self, before: &Session, after: &Session) -> Result<Vec<Difference>> {
        let is_new = col(LAKE_COMMIT).eq(lit(after.snapshot().number.cast_signed()));
        let mut ended = Vec::new();
        if let Some(retractions) = self.tables[0].retractions {
            for batch in after.table(retractions)?.filter(is_new.clone())?.collect().await? {
                ended.extend(column::ints(&batch, VERSION)?.values().iter().copied());
            }
        }
        let old = self.outlines(before, KeySet::of_ints(ended).holds(col(VERSION))).await?;
        let new = self.outlines(after, is_new).await?;

        let fields = self.fields();
        let (added, removed) = (fields.len(), fields.len() + 1);
        // For each field: how many differ, and the key and both versions of the first few.
        let mut found = BTreeMap::<usize, (u64, Vec<(&str, i64, i64)>)>::new();
        let mut note = |field, example| {
            let (count, examples) = found.entry(field).or_default();
            *count += 1;
            examples.insert(examples.partition_point(|known| *known < example), example);
            examples.truncate(EXAMPLES);
        };
        let mut unmatched =
            old.iter().filter(|(_, old)| !old.key.is_empty()).into_group_map_by(|(_, old)| old.key.as_str());
        for (version, outline) in &new {
            match unmatched.get_mut(outline.key.as_str()).and_then(Vec::pop) {
                None => note(added, (&outline.key, 0, 0)),
                Some((old_version, old)) => (0..fields.len())
                    .filter(|field| old.fields[*field] != outline.fields[*field])
                    .for_each(|field| note(field, (&outline.key, *old_version, *version))),
            }
        }
        unmatched.into_values().flatten().for_each(|(_, old)| note(removed, (&old.key, 0, 0)));

        let mut differences = Vec::new();
        for (index, (count, firsts)) in found {
            let mut examples = Vec::new();
            for (key, old, new) in firsts {
                let values = match fields.get(index).filter(|(_, name)| !name.ends_with("_print")) {
                    Some((table, name)) => Some(excerpts(
                        &value(before, table, name, old).await?,
                        &value(after, table, name, new).await?,
                    )),
                    None => None,
                };
                examples.push(Example { key: key.into(), values });
            }
            let field = match fields.get(index) {
                Some((table, name)) if table.name != self.tables[0].name => format!("{}.{name}", table.name),
                Some((_, name)) => name.trim_end_matches("_print").into(),
                None if index == added => "(added)".into(),
                None => "(removed)".into(),
            };
            differences.push(Difference { table: self.name, field, count, examples });
        }
        Ok(differences)
    }
}

/// One column of one version, as JSON.
async fn value(session: &Session, table: &Table, column: &str, version: i64) -> Result<String> {
    let sql = format!(
        "select coalesce(to_json(\"{column}\"), 'null') as value from stored.{} where version = $1 order by 1",
        table.name
    );
    Ok(session.values::<String>(&sql, &[version.into()]).await?.join(", "))
}

fn excerpts(old: &str, new: &str) -> (String, String) {
    let shared = old.chars().zip(new.chars()).take_while(|(old, new)| old == new).count();
    let start = if shared < EXAMPLE_CHARS - LEAD_CHARS { 0 } else { shared - LEAD_CHARS };
    let excerpt = |text: &str| {
        let dots = |is_cut| if is_cut { "..." } else { "" };
        let shown: String = text.chars().skip(start).take(EXAMPLE_CHARS).collect();
        format!("{}{shown}{}", dots(start > 0), dots(text.chars().count() > start + EXAMPLE_CHARS))
    };
    (excerpt(old), excerpt(new))
}

/// `after` is `before` with one more commit.
pub async fn differences(before: &Session, after: &Session) -> Result<Vec<Difference>> {
    let mut differences = Vec::new();
    for subject in SUBJECTS {
        let mut tables = subject.tables.iter().copied().chain(subject.tables[0].retractions);
        if tables.any(|table| after.snapshot().changed_at(table.name) == after.snapshot().number) {
            differences.extend(subject.differences(before, after).await?);
        }
    }
    Ok(differences)
}

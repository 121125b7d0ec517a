//! Every stored table and every view, with their descriptions.
//!
//! A view's file opens with a header, which is where it and its columns are described:
//!
//! ```sql
//! -- name: What the view is. This may run over several lines.
//! -- Grain: one row per thing.
//! --   column: What the column is.
//! ```
//!
//! A column that the header leaves out takes its description from the first table or view that
//! the SQL names and that describes a column of that name.

use itertools::Itertools;

use super::kept;
use crate::advisory;
use crate::alert::fold;
use crate::lake::{Column, Settings, Snapshot, Table};
use crate::owner::sla;

/// Each area's stored tables.
static AREAS: &[&[&Table]] = &[
    &[&super::commit_log::LOG_ENTRY],
    &[&kept::ITEM, &kept::ITEM_RETRACTION],
    advisory::tables::ALL,
    crate::alert::tables::ALL,
    crate::alert::sync_tables::ALL,
    crate::ticket::tables::ALL,
    crate::owner::tables::ALL,
    crate::upstream::tables::ALL,
    crate::inventory::tables::ALL,
];

/// The files of `queries/`. Those in `queries/steps/` are not listed for users.
pub static VIEWS: &[View] = include!(concat!(env!("OUT_DIR"), "/views.rs"));

#[derive(Debug)]
pub struct View {
    pub name: &'static str,
    pub is_public: bool,
    pub sql: &'static str,
}

pub fn tables() -> impl Iterator<Item = &'static Table> {
    AREAS.iter().copied().flatten().copied()
}

pub fn table(name: &str) -> Option<&'static Table> {
    tables().find(|table| table.name == name)
}

/// Whether `table` ends the row versions of others.
pub fn is_retractions(table: &Table) -> bool {
    tables().filter_map(|other| other.retractions).any(|retractions| retractions.name == table.name)
}

pub fn view(name: &str) -> Option<&'static View> {
    VIEWS.iter().find(|view| view.name == name)
}

/// The names of what users query, sorted.
pub fn public_names() -> Vec<&'static str> {
    let views = VIEWS.iter().filter(|view| view.is_public).map(|view| view.name);
    views.chain(tables().filter(|table| table.is_public).map(|table| table.name)).sorted().dedup().collect()
}

/// What a view or table is.
pub fn describe(name: &str) -> Option<String> {
    let Some(view) = view(name) else { return table(name).map(|table| table.description.into()) };
    let prose = view.header().filter(|line| !line.starts_with("  ")).join(" ");
    let text = prose.strip_prefix(name)?.strip_prefix(": ")?;
    Some(text.chars().take(1).flat_map(char::to_uppercase).chain(text.chars().skip(1)).collect())
}

/// What one column of a view or table is.
pub fn describe_column(name: &str, column: &str) -> Option<&'static str> {
    match view(name) {
        Some(view) => view.describe_column(column),
        None => find_column(&table(name)?.columns_with_commit(), column),
    }
}

fn find_column(columns: &[Column], name: &str) -> Option<&'static str> {
    let own = columns.iter().find(|column| column.field.name() == name).map(|column| column.description);
    own.or_else(|| columns.iter().find_map(|column| find_column(&column.children, name)))
}

impl View {
    /// The text to plan at one commit, with numbers in the place of its `$name` parameters.
    pub fn sql_at(&self, snapshot: &Snapshot, settings: &Settings) -> String {
        let line = ("folded_through", fold::folded_through(snapshot).cast_signed().into());
        let parameters = sla::parameters(settings, snapshot).into_iter().chain([line]);
        let sql = fold::shortcut(self.name, snapshot)
            .or_else(|| kept::shortcut(self.name, snapshot))
            .unwrap_or_else(|| self.sql.into());
        parameters.fold(sql, |sql, (name, value)| sql.replace(&format!("${name}"), &value.to_string()))
    }

    /// The names and keywords of its SQL.
    pub(super) fn words(&self) -> impl Iterator<Item = &'static str> {
        let code = self.sql.lines().filter(|line| !line.trim_start().starts_with("--"));
        let is_break = |c: char| !(c.is_alphanumeric() || c == '_' || c == '.');
        code.flat_map(move |line| line.split(is_break)).filter(|word| !word.is_empty())
    }

    /// What it selects from: tables, views, and its own named subqueries.
    pub(super) fn inputs(&self) -> impl Iterator<Item = &'static str> {
        let pairs = self.words().tuple_windows();
        pairs.filter(|(before, _)| matches!(*before, "from" | "join")).map(|(_, input)| input)
    }

    fn header(&self) -> impl Iterator<Item = &'static str> {
        self.sql.lines().map_while(|line| line.strip_prefix("-- "))
    }

    fn describe_column(&self, column: &str) -> Option<&'static str> {
        let own =
            self.header().find_map(|line| line.strip_prefix("  ")?.strip_prefix(column)?.strip_prefix(": "));
        own.or_else(|| {
            self.inputs().find_map(|input| match input.split_once('.') {
                Some((_, stored)) => find_column(&table(stored)?.columns_with_commit(), column),
                None if input == self.name => None,
                None => describe_column(input, column),
            })
        })
    }
}

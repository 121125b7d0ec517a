//! What a public table is computed from, read off the SQL's text. It may name too much, never too little.

use std::collections::{BTreeMap, BTreeSet};

use crate::digest::fingerprint;
use crate::lake::{Snapshot, Table};
use crate::query::catalog;

const CLOCKS: [&str; 5] = ["now", "current_date", "current_time", "current_timestamp", "today"];
/// The one area that holds nothing of the user's own.
const PUBLIC_AREA: &str = "advisory";

#[derive(Debug, Default)]
pub struct Lineage {
    views: BTreeSet<&'static str>,
    tables: BTreeMap<&'static str, &'static Table>,
    reads_clock: bool,
}

impl Lineage {
    pub fn of(name: &str) -> Self {
        let mut lineage = Self::default();
        lineage.add(name);
        lineage
    }

    fn add(&mut self, word: &str) {
        self.reads_clock |= CLOCKS.contains(&word);
        let stored = word.strip_prefix("stored.").or(word.strip_prefix("versions."));
        if let Some(view) = catalog::view(word) {
            if self.views.insert(view.sql) {
                let code = view.sql.lines().filter(|line| !line.trim_start().starts_with("--"));
                let words =
                    code.flat_map(|line| line.split(|c: char| !(c.is_alphanumeric() || "_.".contains(c))));
                words.for_each(|word| self.add(word));
            }
        } else if let Some(table) =
            catalog::table(stored.unwrap_or(word)).filter(|table| stored.is_some() || table.is_public)
        {
            self.tables.extend([table].into_iter().chain(table.retractions).map(|table| (table.name, table)));
        }
    }

    /// Whether it may name the user's repositories or projects.
    pub fn is_private(&self) -> bool {
        self.tables.values().any(|table| table.area != PUBLIC_AREA)
    }

    /// Changes whenever the rows may. `None` if they may change with no commit.
    pub fn state(&self, snapshot: &Snapshot, settings: &str) -> Option<String> {
        let commits: Vec<String> =
            self.tables.keys().map(|table| snapshot.changed_at(table).to_string()).collect();
        let parts = self.views.iter().copied().chain(commits.iter().map(String::as_str));
        let state = fingerprint(parts.chain([env!("CARGO_PKG_VERSION"), settings]));
        (!self.reads_clock).then(|| format!("{state:016x}"))
    }
}

//! What a view is computed from, read off the SQL's text. It may name too much, never too little.

use std::collections::{BTreeMap, BTreeSet};

use super::catalog;
use crate::digest::fingerprint;
use crate::lake::{Snapshot, Table};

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

    fn add(&mut self, name: &str) {
        if let Some(view) = catalog::view(name) {
            if self.views.insert(view.sql) {
                self.reads_clock |= view.words().any(|word| CLOCKS.contains(&word));
                view.inputs().for_each(|input| self.add(input));
            }
        } else if let Some(table) = catalog::table(name.rsplit('.').next().unwrap_or(name)) {
            self.tables.extend([table].into_iter().chain(table.retractions).map(|table| (table.name, table)));
        }
    }

    /// Whether it may name the user's repositories or projects.
    pub fn is_private(&self) -> bool {
        self.tables.values().any(|table| table.area != PUBLIC_AREA)
    }

    /// Whether its rows may change with no commit.
    pub fn reads_clock(&self) -> bool {
        self.reads_clock
    }

    /// Changes with the SQL, the `settings`, and each commit that may change the rows.
    pub fn print(&self, snapshot: &Snapshot, settings: &str) -> String {
        let commits: Vec<String> =
            self.tables.keys().map(|table| snapshot.changed_at(table).to_string()).collect();
        let parts = self.views.iter().copied().chain(commits.iter().map(String::as_str));
        format!("{:016x}", fingerprint(parts.chain([env!("CARGO_PKG_VERSION"), settings])))
    }
}

#[cfg(test)]
mod tests {
    use datafusion::sql::parser::DFParser;
    use datafusion::sql::resolve::resolve_table_references;

    use super::catalog::VIEWS;

    #[test]
    fn a_views_inputs_are_those_that_the_parser_finds() {
        for view in VIEWS {
            let statement = DFParser::parse_sql(view.sql).unwrap().remove(0).unwrap();
            for table in resolve_table_references(&statement, true).unwrap().0 {
                assert!(view.inputs().any(|input| input == table.to_string()), "{}: {table}", view.name);
            }
        }
    }
}

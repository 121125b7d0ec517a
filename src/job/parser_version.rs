//! Which version of the parsers and rules wrote a lake's derived rows.
//!
//! A lake remembers the newest version that has written to it, and refuses derived rows from an
//! older one, which would bring back what the newer one fixed. Webhooks are always taken.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::advisory::tables::{RECORD, SET_ASIDE};
use crate::alert::tables::OBSERVATION;
use crate::lake::{Snapshot, Table, Transaction};
use crate::query::Session;

const COLUMN: &str = "parser_version";

/// The parsers and rules of one area.
#[derive(Clone, Copy, Debug)]
pub struct Parsers {
    pub version: i64,
    area: &'static str,
    /// Where their version is recorded, and the SQL for a row's source there.
    tables: &'static [&'static Table],
    source: &'static str,
}

/// Inventories and findings go by this version too.
pub static ADVISORIES: Parsers = Parsers {
    version: crate::advisory::PARSER_VERSION,
    area: "advisory",
    tables: &[&RECORD, &SET_ASIDE],
    source: "source",
};
pub static ALERTS: Parsers = Parsers {
    version: crate::alert::PARSER_VERSION,
    area: "alert",
    tables: &[&OBSERVATION],
    source: "'dependabot'",
};

#[derive(Debug, Deserialize, Serialize)]
pub struct Outdated {
    pub source: String,
    pub record_count: u64,
    #[serde(skip_serializing)]
    last_commit: u64,
}

impl Parsers {
    pub fn at(self, version: i64) -> Self {
        Self { version, ..self }
    }

    fn newest(self) -> String {
        format!("{COLUMN}/{}", self.area)
    }

    /// A row that `reprocess` confirms keeps its version, so this property says up to which commit
    /// this version has confirmed a source's rows.
    fn confirmed(self, source: &str) -> String {
        format!("reprocessed/{source}/{}", self.version)
    }

    fn allows(self, newest: Option<&str>) -> bool {
        newest.and_then(|newest| newest.parse().ok()).is_none_or(|newest: i64| newest <= self.version)
    }

    pub fn may_write(self, snapshot: &Snapshot) -> bool {
        self.allows(snapshot.properties.get(&self.newest()).map(String::as_str))
    }

    /// Fails if a newer version has written to the lake. If one does meanwhile, the commit is lost.
    pub fn check(self, transaction: &mut Transaction) -> Result<()> {
        let newest = transaction.property(&self.newest());
        ensure!(
            self.allows(newest),
            "the {} tables were written by parser version {}, and this vulnlake has version {}; upgrade vulnlake. \
             It can still query the lake and take webhooks",
            self.area,
            newest.unwrap_or_default(),
            self.version
        );
        Ok(())
    }

    /// For a transaction that writes derived rows: checks, and shuts older versions out.
    pub fn claim(self, transaction: &mut Transaction) -> Result<()> {
        self.check(transaction)?;
        transaction.set_property(&self.newest(), &self.version.to_string());
        Ok(())
    }

    /// The sources with rows that only an older version has read.
    pub async fn outdated(self, session: &Session) -> Result<Vec<Outdated>> {
        let (snapshot, mut parts) = (session.snapshot(), Vec::new());
        for table in self.tables {
            if snapshot
                .current_files(table)
                .any(|file| file.int_bounds(COLUMN).is_none_or(|(oldest, _)| oldest < self.version))
            {
                parts.push(format!(
                    "select {} as source, lake_commit from stored.{} where {COLUMN} < $1",
                    self.source, table.name
                ));
            }
        }
        if parts.is_empty() {
            return Ok(Vec::new());
        }
        let sql = format!(
            "select source, count(*) as record_count, max(lake_commit) as last_commit from ({}) group by 1 order by 1",
            parts.join(" union all ")
        );
        let mut outdated: Vec<Outdated> = session.rows(&sql, &[self.version.into()]).await?;
        let confirmed = |source: &str| snapshot.properties.get(&self.confirmed(source))?.parse().ok();
        outdated.retain(|one| confirmed(&one.source) < Some(one.last_commit));
        Ok(outdated)
    }

    /// Records that this version has read all that `session` holds, or all of `only` that source.
    pub async fn confirm(
        self,
        transaction: &mut Transaction,
        session: &Session,
        only: Option<&str>,
    ) -> Result<()> {
        for outdated in self.outdated(session).await? {
            if only.is_none_or(|only| only == outdated.source) {
                self.claim(transaction)?;
                transaction
                    .set_property(&self.confirmed(&outdated.source), &outdated.last_commit.to_string());
            }
        }
        Ok(())
    }
}

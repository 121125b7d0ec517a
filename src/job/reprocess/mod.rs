//! The audit after a parser fix: computes the derived tables from the evidence again, with no
//! network, and commits only what differs. Earlier rows and history stay as they are.

mod alerts;
mod difference;
mod records;
mod repair;
mod signals;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use serde::Serialize;

pub use self::difference::{Difference, Example};
pub use self::repair::{Remedy, remedy};
use super::fold_alerts::fold_alerts;
use super::keep_exposure::is_kept_rightly;
use super::parser_version::ADVISORIES;
use super::refresh::{Cause, Touched, refresh};
use super::{findings, inventory};
use crate::advisory::{PARSER_VERSION, Parsed, Source};
use crate::inventory::tables::FINDING_RETRACTION;
use crate::lake::{Damage, Lake, Snapshot, Transaction};
use crate::query::{Session, kept};

/// Reads the text of one record, whose source may not be known.
pub type Parse = fn(Option<Source>, &str) -> Result<(Source, Parsed<'_>)>;

/// The parsers of advisory records.
#[derive(Clone, Copy, Debug)]
pub struct Parser {
    pub version: i64,
    pub parse: Parse,
}

impl Default for Parser {
    fn default() -> Self {
        Self { version: PARSER_VERSION, parse: Source::parse_known }
    }
}

/// The evidence to parse again. What follows from it is always computed again in full.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[value(rename_all = "lower")]
pub enum Scope {
    Nvd,
    Ghsa,
    Osv,
    CveList,
    Kev,
    Dependabot,
    Inventory,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// `None` for everything.
    pub scope: Option<Scope>,
    pub is_dry_run: bool,
    /// Whether to go on without lost files that hold only history.
    pub may_abandon: bool,
    pub parser: Parser,
}

impl Options {
    fn advisory_source(&self) -> Option<Source> {
        match self.scope? {
            Scope::Nvd => Some(Source::Nvd),
            Scope::Ghsa => Some(Source::Ghsa),
            Scope::Osv => Some(Source::Osv),
            Scope::CveList => Some(Source::CveList),
            Scope::Kev | Scope::Dependabot | Scope::Inventory => None,
        }
    }

    fn covers(&self, scope: Scope) -> bool {
        self.scope.is_none_or(|only| only == scope)
    }
}

#[derive(Debug, Default, Serialize)]
pub struct Report {
    /// `None` in a dry run, or if there was nothing to commit.
    pub commit: Option<u64>,
    /// How many advisory revisions and alert bodies were parsed again.
    pub documents: u64,
    /// The observations whose bodies retention has dropped.
    pub skipped: u64,
    /// Whether the stored alert tables were given up, to be folded again.
    pub is_fold_discarded: bool,
    /// Whether the stored rows of exposure were given up, for `compact` to store again.
    pub is_exposure_discarded: bool,
    /// The lost or damaged files that were taken out.
    pub repaired: Vec<String>,
    /// For each stored table, the rows that were added. None are if the tables were right.
    pub written: BTreeMap<String, u64>,
    /// Only a dry run works these out.
    pub differences: Vec<Difference>,
}

impl Report {
    pub fn has_differences(&self) -> bool {
        !self.written.is_empty()
            || !self.repaired.is_empty()
            || self.is_fold_discarded
            || self.is_exposure_discarded
    }
}

pub async fn reprocess(lake: &Lake, options: Options) -> Result<Report> {
    let lake = if options.is_dry_run { lake.rehearsal()? } else { lake.clone() };
    loop {
        let head = lake.snapshot().await?;
        let damage = lake
            .damage(head.all_files().filter(|file| remedy(file) != Remedy::None).cloned().collect())
            .await?;
        let mut transaction = lake.begin("reprocess").await?;
        let report = match rebuild(&mut transaction, &damage, options).await {
            Ok(report) if !options.is_dry_run => report,
            result => {
                transaction.abandon().await;
                return result;
            }
        };
        let attempt = transaction.commit().await?;
        if attempt.is_settled() {
            // The answers are right already; this only makes them quick again.
            if report.is_fold_discarded {
                fold_alerts(&lake).await?;
            }
            return Ok(Report { commit: attempt.number(), ..report });
        }
        tracing::debug!("another writer changed the same tables; computing again");
    }
}

/// Puts into `transaction` whatever brings the derived tables in line with the evidence.
pub async fn rebuild(transaction: &mut Transaction, damage: &[Damage], options: Options) -> Result<Report> {
    // A lost file may have held rows of any source.
    let options = Options { scope: options.scope.filter(|_| damage.is_empty()), ..options };
    let parsers = ADVISORIES.at(options.parser.version);
    parsers.check(transaction)?;
    repair::take_out(transaction, damage, options.may_abandon)?;
    let mut sound = Snapshot::clone(&*transaction.preview().await?);
    sound.number -= 1;
    let before = Session::new(transaction.lake(), Arc::new(sound))?;
    let mut report = Report {
        repaired: damage.iter().map(|damage| damage.file.path.clone()).collect(),
        ..Report::default()
    };

    let only = options.advisory_source();
    if options.scope.is_none() || only.is_some() {
        records::rebuild(transaction, &before, &options, &mut report).await?;
        parsers.confirm(transaction, &before, only.map(Source::name)).await?;
    }
    if options.covers(Scope::Kev) {
        signals::rebuild(transaction, &before).await?;
    }
    end_stale_findings(transaction, &before).await?;
    // The refresh updates findings, which a lost component or rule would end or reopen.
    if options.covers(Scope::Inventory) {
        inventory::rebuild(transaction, &before).await?;
    }
    refresh(transaction, &before, Touched::default(), Cause::Reprocess).await?;
    findings::update_all(transaction).await?;
    if options.covers(Scope::Dependabot) {
        alerts::rebuild(transaction, &before, &mut report).await?;
    }

    let unchanged = before.at(before.snapshot().untracked());
    if report.is_fold_discarded && kept::is_current(unchanged.snapshot())
        || options.scope.is_none() && !is_kept_rightly(&unchanged).await?
    {
        report.is_exposure_discarded = true;
        transaction.set_property(kept::PROPERTY, "");
    }

    let after = transaction.preview().await?;
    for file in after.all_files().filter(|file| file.commit == after.number) {
        *report.written.entry(file.table.clone()).or_default() += file.rows;
    }
    if !report.written.is_empty() {
        parsers.claim(transaction)?;
        transaction.count("documents parsed", report.documents);
    }
    if options.is_dry_run {
        report.differences = difference::differences(&before, &before.at(after)).await?;
    }
    Ok(report)
}

/// Ends the earlier states of findings that are current again because a file of retractions was lost.
async fn end_stale_findings(transaction: &mut Transaction, before: &Session) -> Result<()> {
    let sql = "select version from stored.finding_state
               qualify row_number() over (partition by finding_id order by lake_commit desc) > 1";
    Ok(transaction.put_batches(&FINDING_RETRACTION, &before.batches(sql, &[]).await?)?)
}

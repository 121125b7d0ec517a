//! Checks a lake from the bottom up: the log, the files, the raw bodies, the seals, and that the
//! tables are what the evidence gives. It writes nothing to the lake.

mod files;
mod log;

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;
use futures::future::try_join_all;
use itertools::Itertools;
use serde::Serialize;
use tokio::sync::Semaphore;

use self::log::Claims;
use super::reprocess::{self, Difference, Options, Remedy};
use super::seal::{self, Seal};
use crate::lake::{Damage, LAKE_COMMIT, Lake, Snapshot, Table, VERSION};
use crate::query::{Session, catalog, print};

/// Each is held in memory while it is checked.
const PARALLEL_FILES: usize = 8;

#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub commit: u64,
    pub hash: String,
    pub files: u64,
    /// The raw bodies that were hashed.
    pub bodies: u64,
    /// The bodies that retention has dropped.
    pub skipped: u64,
    pub proof: Option<Proof>,
    /// Whether the tables were compared with the evidence. They are not if a file is damaged.
    pub is_compared: bool,
    pub problems: Vec<String>,
    pub differences: Vec<Difference>,
    /// What is no fault now, but limits what was checked.
    pub notes: Vec<String>,
}

/// What an expected hash vouches for.
#[derive(Debug, Serialize)]
pub struct Proof {
    pub commit: u64,
    /// The rows of every commit up to this one are unchanged. Later rows were merged before a seal
    /// under the hash covered them.
    pub rows_through: u64,
}

/// `expected` is a hash that `status` once printed, in lower case.
pub async fn verify(lake: &Lake, expected: Option<&str>) -> Result<Report> {
    let lake = &lake.rehearsal()?;
    lake.snapshot().await?;
    let mut transaction = lake.begin("verify").await?;
    let head = transaction.base();
    let mut report = Report {
        commit: head.number,
        hash: head.hash.clone(),
        files: head.all_files().count() as u64,
        ..Report::default()
    };
    let claims = match log::check(lake, &head, expected).await? {
        Ok(claims) => claims,
        Err(problem) => return Ok(Report { problems: vec![problem], files: 0, ..report }),
    };
    if let (Some(hash), None) = (expected, &claims.expected) {
        report.problems.push(format!("no commit has the hash {hash}: the history was changed or cut short, or the hash is of another lake"));
    }
    let damage = check_files(lake, &head, &claims, &mut report).await?;
    report.problems.extend(damage.iter().map(|Damage { file, cause }| {
        let advice = match reprocess::remedy(file) {
            Remedy::Rebuild => "restore it from a backup, or rebuild its current rows with `vulnlake reprocess`",
            Remedy::Abandon => "it holds history: restore it from a backup, or give it up with `vulnlake reprocess --abandon-history`",
            Remedy::None => "nothing can compute it again: restore it from a backup",
        };
        format!("{} {cause}; {advice}", file.path)
    }));

    if damage.is_empty() {
        let session = Session::new(lake, head.clone())?;
        for table in catalog::tables() {
            if head.lost_at(table.retractions.unwrap_or(table)) == 0
                && !is_past_set_apart_rightly(&session, table).await?
            {
                report.problems.push(format!(
                    "the rows of {} that are filed as past are not those that have ended",
                    table.name
                ));
            }
        }
        if !log::is_copied_rightly(lake, &session).await? {
            report.problems.push("the table commit_log does not say what the log does".into());
        }
        let rebuilt =
            reprocess::rebuild(&mut transaction, &[], Options { is_dry_run: true, ..Options::default() })
                .await?;
        if rebuilt.has_differences() {
            let folded = rebuilt.is_fold_discarded.then_some("the folded alerts");
            let kept = rebuilt.is_exposure_discarded.then_some("the stored exposure");
            let tables = rebuilt.written.keys().map(String::as_str).chain(folded).chain(kept).join(", ");
            report.problems.push(format!("the stored tables are not what the evidence gives ({tables}); `vulnlake reprocess` mends them"));
        }
        (report.is_compared, report.differences) = (true, rebuilt.differences);
    }
    transaction.abandon().await;
    report.proof = claims.expected.filter(|_| report.problems.is_empty()).map(|then| proof(&then, &head));
    Ok(report)
}

/// For a lake in which nothing was found wrong.
fn proof(then: &Snapshot, head: &Snapshot) -> Proof {
    let proved_through = |table: &'static Table| {
        let sealed = Seal::of(then, table, then).map_or(0, |seal| seal.through);
        let kept: HashSet<&str> = head.files(table).map(|file| file.path.as_str()).collect();
        let unproved = then
            .files(table)
            .filter(|file| file.last_commit() > sealed && !kept.contains(file.path.as_str()));
        let lost = (head.lost_at(table) > then.number).then_some(0);
        unproved.map(|file| sealed.max(file.first_commit() - 1)).chain(lost).min()
    };
    Proof {
        commit: then.number,
        rows_through: seal::tables().filter_map(proved_through).fold(then.number, u64::min),
    }
}

/// Whether queries, which pass over the files of past rows, see just the rows that have not ended.
async fn is_past_set_apart_rightly(session: &Session, table: &'static Table) -> Result<bool> {
    let snapshot = session.snapshot();
    let mut concerned = [table].into_iter().chain(table.retractions);
    if catalog::is_retractions(table)
        || concerned.all(|table| snapshot.files(table).count() == snapshot.current_files(table).count())
    {
        return Ok(true);
    }
    let name = table.name;
    let (column, unended) = match table.retractions {
        Some(ended) => {
            (VERSION, format!("versions.{name} left anti join versions.{} using (version)", ended.name))
        }
        None => (LAKE_COMMIT, format!("versions.{name}")),
    };
    let print = async |rows: String| {
        print::of_query(session.sql(&format!("select {column} from {rows}")).await?).await
    };
    Ok(print(unended).await? == print(format!("stored.{name}")).await?)
}

async fn check_files(
    lake: &Lake,
    head: &Snapshot,
    claims: &Claims,
    report: &mut Report,
) -> Result<Vec<Damage>> {
    let unknown = head.all_files().filter(|file| catalog::table(&file.table).is_none());
    let mut damage = lake.damage(unknown.cloned().collect()).await?;
    let readers = Arc::new(Semaphore::new(PARALLEL_FILES));
    let check = async |table| {
        let snapshots = [Some(head), claims.expected.as_ref()].into_iter().flatten();
        let seals = snapshots.filter_map(|then| Seal::of(then, table, head)).dedup().collect_vec();
        anyhow::Ok((table, files::check(lake, head, table, &seals, &readers).await?, seals))
    };
    for (table, found, seals) in try_join_all(catalog::tables().map(check)).await? {
        let (name, lost_at) = (table.name, head.lost_at(table));
        report.bodies += found.bodies;
        report.skipped += found.skipped;
        let false_hashes = found.false_hashes.iter();
        report.problems.extend(
            false_hashes
                .map(|(path, hash)| format!("{path} has a body whose SHA-256 is not its recorded {hash}")),
        );

        let (held, given) =
            (head.files(table).map(|file| file.rows).sum::<u64>(), claims.rows.get(name).copied());
        if lost_at > 0 {
            report.notes.push(format!(
                "{name} lost a file, which commit {lost_at} took out; its earlier rows cannot be proved"
            ));
        } else if let Some(given) = given.filter(|given| *given != held) {
            report.problems.push(format!("{name} was given {given} rows, and its files hold {held}"));
        }
        let mut broken =
            seals.iter().zip(&found.sums).filter(|(seal, sum)| found.damage.is_empty() && seal.sum != **sum);
        if let Some((seal, _)) = broken.next() {
            report.problems.push(format!(
                "the rows of {name} up to commit {} are not those that were sealed",
                seal.through
            ));
        }
        damage.extend(found.damage);
    }
    Ok(damage)
}

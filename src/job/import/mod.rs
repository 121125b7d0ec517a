//! Importing: any inputs become one commit.
//!
//! It has two steps. [`Staged::read`] reads each record once and writes its evidence and its parsed
//! rows, which depend on no other record. [`Staged::apply`] decides what is current and refreshes
//! the advisories. Only the second step is repeated after a lost race.

pub(super) mod normalise;
mod observations;
mod owners;
mod pipeline;
mod report;
mod revisions;
mod signals;
mod staged_files;

use std::sync::Arc;

use anyhow::Result;

use self::observations::Observations;
use self::owners::Owners;
pub use self::pipeline::Progress;
pub use self::report::{Counts, Report, SetAside};
use self::revisions::Revisions;
use self::signals::Signals;
use super::parser_version::ADVISORIES;
use super::refresh::{self, Cause, Touched};
use crate::input::Input;
use crate::lake::{DataFile, Lake, Transaction};
use crate::query::Session;

/// Imports `inputs` as one commit, or as none if they hold nothing new.
pub async fn import(lake: &Lake, inputs: Vec<Input>, progress: Arc<Progress>) -> Result<Report> {
    let mut staged = Staged::read(lake, inputs, progress).await?;
    loop {
        let mut transaction = lake.begin("import").await?;
        let report = match staged.apply(&mut transaction).await {
            Ok(report) => report,
            Err(error) => {
                tokio::join!(transaction.abandon(), staged.abandon(lake));
                return Err(error);
            }
        };
        let attempt = transaction.commit().await?;
        if attempt.is_settled() {
            // Freeing an entry for each record takes a while, and a command is about to exit anyway.
            tokio::task::spawn_blocking(move || drop(staged));
            return Ok(Report { commit: attempt.number(), ..report });
        }
        tracing::debug!("another writer changed the same tables; computing again");
    }
}

/// Inputs that have been read and written to data files, which no commit names yet.
#[derive(Debug)]
pub struct Staged {
    inputs: Arc<[Input]>,
    /// The lake as it was while the inputs were read.
    session: Session,
    files: Vec<DataFile>,
    revisions: Revisions,
    signals: Signals,
    observations: Observations,
    owners: Owners,
    skipped: Vec<String>,
}

impl Staged {
    /// Fails, leaving nothing behind, if any input is truncated or unreadable.
    pub async fn read(lake: &Lake, inputs: Vec<Input>, progress: Arc<Progress>) -> Result<Self> {
        let (head, stage) = tokio::try_join!(lake.head(), lake.stage())?;
        let (session, inputs) = (Session::new(lake, head)?, Arc::<[Input]>::from(inputs));
        let run = {
            let (session, stage, inputs) = (session.clone(), stage.clone(), inputs.clone());
            tokio::task::spawn_blocking(move || pipeline::run(&session, &stage, &inputs, &progress))
        };
        let (found, files) = (run.await?, stage.take().await?);
        match found {
            Ok(pipeline::Found { revisions, signals, observations, owners, skipped }) => {
                Ok(Self { inputs, session, files, revisions, signals, observations, owners, skipped })
            }
            Err(error) => {
                lake.discard(&files).await;
                Err(error)
            }
        }
    }

    /// Puts the import into `transaction`, to which the caller may add rows of its own. If that
    /// commit is lost, call this again with a new transaction.
    pub async fn apply(&mut self, transaction: &mut Transaction) -> Result<Report> {
        let mut report = Report::new(self.inputs.len(), self.skipped.clone());
        let mut step = Step {
            base: self.session.at(transaction.base()),
            transaction,
            inputs: &self.inputs,
            files: &mut self.files,
            report: &mut report,
            touched: Touched::default(),
        };
        self.observations.apply(&mut step, self.session.snapshot()).await?;
        self.revisions.apply(&mut step, self.session.snapshot()).await?;
        self.signals.apply(&mut step).await?;
        self.owners.apply(&mut step).await?;
        let Step { base, touched, .. } = step;
        if touched.is_empty() {
            ADVISORIES.check(transaction)?;
        } else {
            ADVISORIES.claim(transaction)?;
        }
        refresh::refresh(transaction, &base, touched, Cause::Upstream).await?;
        report.total().each().for_each(|(name, count)| transaction.count(name, count));
        Ok(report)
    }

    /// Deletes the staged files of an import that will not be committed.
    pub async fn abandon(self, lake: &Lake) {
        lake.discard(&self.files).await;
    }
}

/// What each kind of input works on during one attempt.
struct Step<'a> {
    transaction: &'a mut Transaction,
    /// The lake before the transaction.
    base: Session,
    inputs: &'a [Input],
    /// The staged files of every kind. Each kind adds its own to the transaction.
    files: &'a mut Vec<DataFile>,
    report: &'a mut Report,
    touched: Touched,
}

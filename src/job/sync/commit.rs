//! Gathers what the sources deliver into commits. Data, the attempts that cover it and the notes
//! that would skip it next time go into one commit, so a killed run leaves none without the others.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::time::{Instant, timeout_at};

use super::books::{Books, Tallies};
use super::outbox::{Delivery, Inbox, Message};
use super::state::State;
use crate::input::{self, Input};
use crate::job::import::Staged;
use crate::lake::Transaction;
use crate::lake::{self, Lake};
use crate::upstream::Body;
use crate::upstream::tables::{self, Finding};

pub struct Committer {
    lake: Lake,
    state: Arc<State>,
    books: Books,
}

impl Committer {
    pub fn new(lake: Lake, state: Arc<State>) -> Self {
        Self { lake, state, books: Books::default() }
    }

    /// Commits when every source is finished or waiting, or when something has waited for `interval`.
    /// One commit for several sources computes each advisory once.
    pub async fn run(mut self, mut inbox: Inbox, interval: Duration) -> Result<Tallies> {
        let (mut deliveries, mut findings, mut waiting) = (Vec::new(), Vec::new(), Vec::new());
        let (mut open, mut deadline) = (0, None);
        loop {
            let message = match deadline {
                Some(deadline) => timeout_at(deadline, inbox.recv()).await.ok(),
                None => Some(inbox.recv().await),
            };
            let is_late = message.is_none();
            match message.flatten() {
                Some(Message::Delivery(delivery)) => deliveries.push(*delivery),
                Some(Message::Findings(found)) => findings.extend(found),
                Some(Message::Flush(done)) => waiting.push(done),
                Some(Message::Opened) => open += 1,
                Some(Message::Closed) => open -= 1,
                None => {}
            }
            if is_late || waiting.len() >= open {
                self.commit(std::mem::take(&mut deliveries), std::mem::take(&mut findings)).await?;
                waiting.drain(..).for_each(|done| _ = done.send(()));
                deadline = None;
            } else if deadline.is_none() && !(deliveries.is_empty() && waiting.is_empty()) {
                deadline = Instant::now().checked_add(interval);
            }
            if open == 0 {
                return Ok(self.books.tallies);
            }
        }
    }

    async fn commit(&mut self, deliveries: Vec<Delivery>, findings: Vec<Finding>) -> Result<()> {
        if deliveries.is_empty() && findings.is_empty() {
            return Ok(());
        }
        let mut carriers: Vec<_> = deliveries.iter().filter(|delivery| delivery.payload.is_some()).collect();
        let mut staged = self.stage(&mut carriers).await?;
        let enter = async |transaction: &mut Transaction| {
            let mut books = self.books.clone();
            if let Some(staged) = &mut staged {
                let report = staged.apply(transaction).await?;
                transaction.put(&tables::HOLD, books.enter_import(&carriers, &report, &self.state))?;
                books.enter_drift(transaction, &carriers, &report).await?;
            }
            let mut rows = Vec::new();
            for delivery @ Delivery { attempt, notes, end, .. } in &deliveries {
                books.enter_changes(delivery);
                if attempt.import_error.get().is_none() {
                    notes.iter().for_each(|note| transaction.set_property(&note.key, &note.json));
                }
                rows.extend(end.as_ref().map(|end| books.close(attempt, end)));
            }
            transaction.put(&tables::ATTEMPT, rows)?;
            transaction
                .put(&tables::NVD_CHANGE, deliveries.iter().flat_map(|delivery| delivery.changes.clone()))?;
            transaction.put(&tables::FINDING, findings.clone())?;
            anyhow::Ok(books)
        };
        (self.books, _) = self.lake.transact("sync", enter).await?;
        Ok(())
    }

    /// Reads the payloads. One that cannot be read fails its own attempt, and is taken out of `carriers`.
    async fn stage(&self, carriers: &mut Vec<&Delivery>) -> Result<Option<Staged>> {
        if carriers.is_empty() {
            return Ok(None);
        }
        let error = match self.read(carriers).await? {
            Ok(staged) => return Ok(Some(staged)),
            Err(error) => error,
        };
        let (mut suspects, mut sound) = (vec![(&carriers[..], Some(error))], Vec::new());
        while let Some((group, known_error)) = suspects.pop() {
            let outcome = match known_error {
                Some(error) => Err(error),
                None => self.read(group).await?,
            };
            match (outcome, group) {
                (Ok(staged), _) => {
                    staged.abandon(&self.lake).await;
                    sound.extend(group);
                }
                (Err(error), [culprit]) => drop(culprit.attempt.import_error.set(format!("{error:#}"))),
                (Err(_), _) => {
                    let (first, second) = group.split_at(group.len() / 2);
                    suspects.extend([(second, None), (first, None)]);
                }
            }
        }
        *carriers = sound;
        if carriers.is_empty() { Ok(None) } else { self.read(carriers).await?.map(Some) }
    }

    /// The outer error is the lake's, and the inner one a payload's.
    async fn read(&self, carriers: &[&Delivery]) -> Result<Result<Staged>> {
        let inputs = carriers.iter().filter_map(|carrier| carrier.payload.as_ref()).map(|payload| Input {
            name: payload.name.clone(),
            body: match &payload.body {
                Body::Memory(bytes) => input::Body::Bytes(bytes.clone()),
                Body::File(path) => input::Body::Path(path.to_path_buf()),
            },
            fetched_at: payload.fetched_at,
            produced_at: payload.produced_at,
            repository_id: None,
        });
        match Staged::read(&self.lake, inputs.collect(), Arc::default()).await {
            Err(error) if error.chain().any(|cause| cause.is::<lake::Error>()) => Err(error),
            read => Ok(read),
        }
    }
}

//! The ticket rows as one run knows them. A row is replaced only by a run that has seen its latest
//! version, and that is all that keeps racing runs apart.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;

use crate::alert::AlertKey;
use crate::lake::{Lake, Snapshot, Transaction, VERSION, new_versions};
use crate::query::Session;
use crate::ticket::config::TicketsConfig;
use crate::ticket::tables::{POLICY, POLICY_RETRACTION, Policy, System, TICKET, TICKET_RETRACTION, Ticket};
use crate::{column, digest, time};

const POLICY_PROPERTY: &str = "ticket_policy";

pub struct Ledger {
    lake: Lake,
    session: Session,
    /// The rows are those of this commit.
    through: u64,
    rows: HashMap<(System, AlertKey), Ticket>,
}

impl Ledger {
    /// It reads nothing until it is asked to catch up or to save.
    pub fn new(lake: &Lake, session: &Session) -> Self {
        Self { lake: lake.clone(), session: session.single_threaded(), through: 0, rows: HashMap::new() }
    }

    pub async fn catch_up(&mut self, snapshot: &Arc<Snapshot>) -> Result<()> {
        if snapshot.changed_at(TICKET.name) > self.through {
            let schema = if self.through == 0 { "stored" } else { "versions" };
            let sql = format!("select * from {schema}.ticket where lake_commit > $1 order by lake_commit");
            let session = self.session.at(snapshot.untracked());
            let rows: Vec<Ticket> = session.rows(&sql, &[self.through.cast_signed().into()]).await?;
            self.rows.extend(rows.into_iter().map(|row| (row.key(), row)));
            self.through = snapshot.number;
        }
        Ok(())
    }

    pub fn get(&self, key: (System, AlertKey)) -> Option<&Ticket> {
        self.rows.get(&key)
    }

    pub fn rows(&self) -> impl Iterator<Item = &Ticket> {
        self.rows.values()
    }

    /// Commits each row whose `version` is still the latest, and returns those as they were stored.
    /// `properties` are set in any case.
    pub async fn save(&mut self, rows: &[Ticket], properties: &[(String, String)]) -> Result<Vec<Ticket>> {
        if rows.is_empty() && properties.is_empty() {
            return Ok(Vec::new());
        }
        loop {
            // A ticket takes two commits, so asking for the newest first would add two round trips to each.
            let mut transaction = self.lake.begin_unchecked("tickets").await?;
            if !rows.is_empty() {
                // Asking for the files makes this commit lose to any other that changes a ticket.
                transaction.base().files(&TICKET).next();
                self.catch_up(&transaction.base()).await?;
            }
            let latest = |row: &Ticket| self.get(row.key()).map_or(Ticket::UNSTORED, |own| own.version);
            let mut fresh: Vec<Ticket> =
                rows.iter().filter(|row| row.version == latest(row)).cloned().collect();
            let replaced = fresh.iter().map(|row| row.version).filter(|version| *version != Ticket::UNSTORED);
            transaction.retract(&TICKET_RETRACTION, replaced.collect())?;
            for (row, version) in fresh.iter_mut().zip(new_versions()..) {
                (row.version, row.recorded_at) = (version, time::now());
            }
            transaction.put(&TICKET, fresh.iter().cloned())?;
            properties.iter().for_each(|(name, value)| transaction.set_property(name, value));
            let attempt = transaction.commit().await?;
            if attempt.is_settled() {
                self.through = attempt.number().filter(|_| !fresh.is_empty()).unwrap_or(self.through);
                self.rows.extend(fresh.iter().map(|row| (row.key(), row.clone())));
                return Ok(fresh);
            }
        }
    }

    /// `None` if another run has changed the row since it was read.
    pub async fn save_one(&mut self, row: Ticket) -> Result<Option<Ticket>> {
        Ok(self.save(&[row], &[]).await?.pop())
    }
}

/// Stores the config's choice of alerts if it is new, so that `ticket_outbox` needs no config.
pub async fn store_policy(lake: &Lake, session: &Session, config: &TicketsConfig) -> Result<()> {
    let policies = config.policies();
    let stamp = digest::sha256_hex(format!("{policies:?}").as_bytes());
    if session.snapshot().properties.get(POLICY_PROPERTY) == Some(&stamp) {
        return Ok(());
    }
    let store = async |transaction: &mut Transaction| {
        for batch in session.at(transaction.base()).read(&POLICY, &[VERSION], None).await? {
            transaction.retract(&POLICY_RETRACTION, column::ints(&batch, VERSION)?.values().to_vec())?;
        }
        let version = new_versions();
        transaction.put(&POLICY, policies.clone().map(|policy| Policy { version, ..policy }))?;
        transaction.set_property(POLICY_PROPERTY, &stamp);
        Ok(())
    };
    lake.transact("tickets", store).await.map(drop)
}

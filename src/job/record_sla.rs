//! Records `[sla]` in the lake, so that readers with no config, and readers of the past, get the
//! due dates that were published.

use anyhow::Result;

use crate::lake::{Lake, Transaction};
use crate::owner::sla::Sla;
use crate::owner::tables::SLA_POLICY;
use crate::query::Session;
use crate::time;

const LAST: &str = "select critical, high, medium, low, unscored, kev from stored.sla_policy order by lake_commit desc limit 1";

/// Commits nothing if the lake's last policy is this one.
pub async fn record_sla(lake: &Lake, sla: Sla) -> Result<()> {
    // This must not be the write that creates a lake.
    lake.snapshot().await?;
    let record = async |transaction: &mut Transaction| {
        if Session::new(lake, transaction.base())?.rows::<Sla>(LAST, &[]).await? != [sla] {
            transaction.put(&SLA_POLICY, [sla.policy(time::now())])?;
        }
        Ok(())
    };
    lake.transact("sla", record).await.map(drop)
}

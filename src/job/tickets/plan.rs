//! The rows of the outbox that need work, in the order in which they are worked.

use std::collections::HashMap;

use anyhow::Result;
use serde::Deserialize;

use crate::alert::AlertKey;
use crate::lake::row::Rows;
use crate::query::Session;
use crate::ticket::config::TicketsConfig;
use crate::ticket::tables::{State, System};
use crate::ticket::text::Subject;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Pending,
    InProgress,
    Unconfirmed,
    Failed,
    Diverged,
}

/// A row of `ticket_want` that is not done.
#[derive(Clone, Debug, Deserialize)]
pub struct Want {
    repository_id: i64,
    alert_number: i64,
    repository_name: Option<String>,
    pub target_system: System,
    pub episode: i64,
    pub desired_resolution: State,
    pub ticket_id: Option<String>,
    pub status: Standing,
    pub ticket_state: Option<State>,
    pub tracker_resolution: Option<String>,
    is_chosen: bool,
    /// What its ticket would say, if it should get one.
    #[serde(skip)]
    pub subject: Option<Subject>,
}

impl Want {
    pub fn alert(&self) -> AlertKey {
        AlertKey { repository_id: self.repository_id, alert_number: self.alert_number }
    }

    pub fn name(&self) -> String {
        let repository = self.repository_name.clone().unwrap_or_else(|| self.repository_id.to_string());
        format!("{repository}#{}", self.alert_number)
    }

    fn needs_ticket(&self) -> bool {
        self.is_chosen && self.ticket_id.is_none()
    }
}

pub async fn unfinished(session: &Session, config: &TicketsConfig) -> Result<Vec<Want>> {
    let policies = config.policies().into_iter().filter(|policy| policy.is_enabled);
    let session = session.with_batch("ticket_policy", Rows::batch(policies)?)?;
    let sql = "select * exclude (error, recorded_at) from ticket_want where status <> 'done'";
    let mut wants: Vec<Want> = session.rows(sql, &[]).await?;
    wants.sort_by_key(|want| (want.alert(), want.target_system));
    Ok(wants)
}

/// Changes come before new tickets, and those worst first. What failed before comes last, so that
/// it cannot crowd out the rest.
pub async fn prepare(session: &Session, wants: &mut [Want]) -> Result<()> {
    let mut subjects = HashMap::new();
    if wants.iter().any(Want::needs_ticket) {
        let sql = "select * from ticket_subject
                   order by is_kev desc,
                       case severity when 'critical' then 0 when 'high' then 1 when 'medium' then 2 when 'low' then 4 else 3 end,
                       epss_score desc nulls last, due_at, repository_id, alert_number";
        let ranked = session.rows::<Subject>(sql, &[]).await?.into_iter().enumerate();
        subjects.extend(ranked.map(|(rank, subject)| (subject.alert(), (rank, subject))));
    }
    let ranked = |want: &Want| subjects.get(&want.alert()).filter(|_| want.needs_ticket());
    for want in wants.iter_mut() {
        want.subject = ranked(want).map(|(_, subject)| subject.clone());
    }
    wants.sort_by_cached_key(|want| (want.status == Standing::Failed, ranked(want).map(|(rank, _)| *rank)));
    Ok(())
}

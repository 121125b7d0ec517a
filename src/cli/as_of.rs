//! `--as-of`, for any command that only reads.

use std::sync::Arc;

use anyhow::{Context, Result};
use chrono::TimeDelta;

use super::note;
use crate::lake::{Lake, Snapshot};
use crate::time::{self, Time};

#[derive(Clone, Copy, Debug, clap::Args)]
pub struct AsOf {
    /// Answer as the lake did then: a commit number (see commit_log), a time (UTC unless it has an
    /// offset), or a date, which means the end of that day
    #[arg(long, value_name = "COMMIT|TIME", value_parser = parse)]
    as_of: Option<Moment>,
}

#[derive(Clone, Copy, Debug)]
enum Moment {
    Commit(u64),
    Time(Time),
}

fn parse(text: &str) -> Result<Moment, &'static str> {
    let moment = if let Ok(number) = text.trim().parse() {
        Some(Moment::Commit(number))
    } else if text.contains(':') {
        // Arrow's parser wants seconds, which people leave out.
        time::parse(text)
            .or_else(|| time::parse(&format!("{}:00", text.trim().trim_end_matches('Z'))))
            .map(Moment::Time)
    } else {
        let start = time::parse_date(text).map(|date| date.and_time(chrono::NaiveTime::MIN).and_utc());
        start.map(|start| Moment::Time(start + TimeDelta::days(1) - TimeDelta::microseconds(1)))
    };
    moment.ok_or("give a commit number, a date such as 2026-11-02, or a time such as 2026-11-02T03:04:05Z")
}

impl AsOf {
    /// The lake at the moment asked for, or else at its newest commit.
    pub async fn snapshot(self, lake: &Lake) -> Result<Arc<Snapshot>> {
        let at = match self.as_of {
            None => return Ok(lake.snapshot().await?),
            Some(Moment::Commit(number)) => return Ok(lake.as_of(number).await?),
            Some(Moment::Time(at)) => at,
        };
        let head = lake.snapshot().await?;
        let (found, first) = tokio::try_join!(lake.commit_at(at, head.number), lake.commit(1))?;
        let found = found.with_context(|| {
            format!("the lake knew nothing at {}: its first commit is of {}", time::show(at), first.time)
        })?;
        note(&format!("As of commit {}, made at {}", found.number, time::show(found.time)));
        Ok(Arc::new(head.as_of(&found)))
    }
}

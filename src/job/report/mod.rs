//! The dashboard: one HTML page that loads nothing and runs nothing. Every figure is a view's, all
//! of one commit; this module only lays them out.

mod chart;
mod period;
mod rows;
mod words;

use anyhow::{Context, Result};
use arrow::array::RecordBatch;
use askama::Template;
use datafusion::common::ScalarValue;
use datafusion::prelude::lit;
use itertools::Itertools;
use serde::de::DeserializeOwned;

use self::chart::Chart;
pub use self::period::Period;
use self::period::Span;
use self::rows::*;
use self::words::{Count, Day};
use super::publish::Pseudonyms;
use crate::alert::fold;
use crate::lake::Snapshot;
use crate::query::{Session, kept, output};
use crate::text::printable;
use crate::time::Time;

/// Up to this many days, what was closed is shown by day; past it, by week.
const MOST_DAILY: u64 = 31;

#[derive(Debug, Template)]
#[template(path = "report/page.html")]
struct Page {
    now: Time,
    commit: u64,
    is_past: bool,
    has_pseudonyms: bool,
    team: Option<String>,
    span: Span,
    total: Total,
    priorities: Vec<Priority>,
    teams: Vec<Team>,
    days: Vec<OpenDay>,
    outcomes: Vec<Outcome>,
    resolutions: Vec<Resolution>,
    coverage: Coverage,
    gaps: Vec<Gap>,
    suppressions: Vec<Suppression>,
    metrics: SyncMetrics,
    missing: Vec<Missing>,
    sources: Vec<Source>,
    failures: Vec<Failure>,
    change_counts: Vec<ChangeCount>,
    changes: Vec<Change>,
}

struct Views {
    session: Session,
    pseudonyms: Option<Pseudonyms>,
}

impl Views {
    /// Planning takes a core, so each view is a task of its own.
    async fn rows<T: DeserializeOwned>(&self, view: &'static str) -> Result<Vec<T>> {
        let session = self.session.clone();
        let task = tokio::spawn(async move { session.batches(&format!("select * from {view}"), &[]).await });
        let mut batches = task.await?.with_context(|| format!("cannot compute {view}"))?;
        if let Some(pseudonyms) = &self.pseudonyms {
            batches =
                batches.iter().map(|batch| pseudonyms.hide(batch)).collect::<Result<Vec<RecordBatch>>>()?;
        }
        output::deserialize(&batches).with_context(|| format!("cannot read {view}"))
    }

    async fn row<T: DeserializeOwned + Default>(&self, view: &'static str) -> Result<T> {
        Ok(self.rows(view).await?.pop().unwrap_or_default())
    }
}

/// The team of this name in any letter case, as the lake spells it.
async fn known_team(session: &Session, name: &str) -> Result<String> {
    let teams: Vec<String> = session.values("select team from report_team_name", &[]).await?;
    let found = teams.iter().find(|team| team.to_lowercase() == name.trim().to_lowercase());
    found.cloned().with_context(|| {
        format!("there is no team {name:?}; name one of {}, or import an owners sheet", teams.join(", "))
    })
}

/// The page for one team, or for all.
pub async fn report(
    session: &Session,
    period: Period,
    team: Option<&str>,
    pseudonyms: Option<Pseudonyms>,
) -> Result<String> {
    let snapshot = session.snapshot().clone();
    let now = if snapshot.is_past { snapshot.time } else { crate::time::now() };
    let span = period.until(now.date_naive())?;
    let team = match team {
        Some(name) => Some(known_team(session, name).await?),
        None => None,
    };
    let date = |day: chrono::NaiveDate| lit(ScalarValue::Date32(Some(day.to_epoch_days())));
    let scope = session.sql("select 1").await?.select([
        lit(ScalarValue::Utf8(team.clone())).alias("only_team"),
        date(span.first).alias("first_day"),
        date(span.last).alias("last_day"),
    ])?;
    let mut session = session.with_frame("report_scope", scope);
    for view in shared_views(session.snapshot()) {
        session = session.with_stored(view).await?;
    }

    let views = Views { session, pseudonyms };
    let exposure = async {
        tokio::try_join!(
            views.rows("report_day"),
            views.row("report_total"),
            views.rows("report_priority"),
            views.rows("report_team"),
            views.rows("report_outcome"),
            views.rows("report_resolution"),
            views.rows("report_suppression"),
        )
    };
    let health = async {
        tokio::try_join!(
            views.row("report_coverage"),
            views.rows("report_gap"),
            views.row("sync_metrics"),
            views.rows("report_missing"),
            views.rows("report_source"),
            views.rows("report_failure"),
            views.rows("report_change_count"),
            views.rows("report_change"),
        )
    };
    let (exposure, health) = tokio::try_join!(exposure, health)?;
    let (days, total, priorities, teams, outcomes, resolutions, suppressions) = exposure;
    let (coverage, gaps, metrics, missing, sources, failures, change_counts, changes) = health;
    let page = Page {
        now,
        commit: snapshot.number,
        is_past: snapshot.is_past,
        has_pseudonyms: views.pseudonyms.is_some(),
        team,
        span,
        total,
        priorities,
        teams,
        days,
        outcomes,
        resolutions,
        coverage,
        gaps,
        suppressions,
        metrics,
        missing,
        sources,
        failures,
        change_counts,
        changes,
    };
    // Escaping leaves the characters that reverse the direction of the text around them.
    Ok(printable(&page.render()?).into_owned())
}

impl Page {
    fn open_chart(&self) -> Chart {
        let days = self.days.iter().map(|row| (row.day, row.open.counts()));
        Chart::new("Open at the end of each day", (self.span, 1), SEVERITIES, days)
    }

    fn overdue_chart(&self) -> Chart {
        let days = self.days.iter().map(|row| (row.day, [row.overdue_count]));
        Chart::new("Past due at the end of each day", (self.span, 1), ["overdue"], days)
    }

    fn outcome_days(&self) -> impl Iterator<Item = (Day, [Count; 3])> {
        self.outcomes.iter().map(|row| (row.day, [row.fixed_count, row.dismissed_count, row.withdrawn_count]))
    }

    fn outcome_chart(&self) -> Chart {
        let (name, step) =
            if self.span.days() > MOST_DAILY { ("Closed each week", 7) } else { ("Closed each day", 1) };
        Chart::new(name, (self.span, step), ["fixed", "dismissed", "withdrawn"], self.outcome_days())
    }

    /// Fixed, dismissed and withdrawn.
    fn closed(&self) -> [Count; 3] {
        std::array::from_fn(|index| Count(self.outcome_days().map(|(_, counts)| counts[index].0).sum()))
    }

    fn most_open(&self) -> u64 {
        self.teams.iter().map(|team| team.open.total().0).max().unwrap_or(1)
    }

    fn stale_sources(&self) -> String {
        self.sources.iter().filter(|source| source.is_stale).map(|source| &source.source).join(", ")
    }

    /// Whether a zero on this page could mean that nothing is open.
    fn is_watching(&self) -> bool {
        self.coverage.active_count.any() || self.coverage.project_count.any() || self.total.open_count.any()
    }
}

/// The views that several figures read, and so are run once and held. What `compact` stored is read in place.
fn shared_views(snapshot: &Snapshot) -> impl Iterator<Item = &'static str> + use<> {
    let (is_folded, is_kept) = (fold::folded_through(snapshot) > 0, kept::is_current(snapshot));
    let views = [
        ("asset_team", true),
        ("alert_state", !is_folded),
        ("exposure_sighting", !is_kept),
        ("exposure_episode", !is_kept),
        ("report_exposure", true),
    ];
    views.into_iter().filter(|(_, is_held)| *is_held).map(|(view, _)| view)
}

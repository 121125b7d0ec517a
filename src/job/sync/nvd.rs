//! NVD: the feeds for whole loads, and API windows in between. Its change history pages the same way.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use chrono::{Datelike, TimeDelta, TimeZone, Utc};
use foldhash::HashSet;
use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;
use tracing::warn;

use super::attempt::{Attempt, Ending, Kind, WHOLE};
use super::history::History;
use super::outbox::Note;
use super::plan::{self, Span, Window};
use super::run::Run;
use super::windows::{self, Dated};
use crate::time::Time;
use crate::upstream::nvd::{Endpoint, FeedMeta, LONGEST_WINDOW, Nvd, NvdConfig, Page};

const FIRST_FEED_YEAR: i32 = 2002;
const MODIFIED_FEED: &str = "modified";
const MODIFIED_FEED_SPAN: TimeDelta = TimeDelta::days(8);
const PARALLEL_FEEDS: usize = 4;
/// How often a window that changes under the walk is walked.
const WALKS: usize = 3;
/// NVD changes some record every day.
const LONGEST_SILENCE: Duration = Duration::from_hours(24);

const RELOADED_AT: &str = "reloaded_at";
const BOOKMARK: &str = "bookmark";

/// How far a first load through the API has come.
#[derive(Clone, Copy, Deserialize, Serialize)]
struct Bookmark {
    started_at: Time,
    offset: u64,
    total: u64,
}

#[derive(Clone, Copy)]
enum Feeds {
    /// The lake has, or is about to have, everything up to this time.
    Through(Time),
    /// Some failed. The newest is of this time.
    Partial(Time),
    Absent,
}

struct Syncer<'a> {
    run: &'a Run<'a>,
    nvd: &'a Nvd,
    config: &'a NvdConfig,
    /// Present when it is the history that is synced.
    history: Option<History>,
    feeds: OnceCell<Feeds>,
}

pub async fn sync_cves(run: &Run<'_>, nvd: &Nvd, config: &NvdConfig) -> Result<()> {
    Syncer { run, nvd, config, history: None, feeds: OnceCell::new() }.sync().await
}

pub async fn sync_history(run: &Run<'_>, nvd: &Nvd, config: &NvdConfig) -> Result<()> {
    let history = Some(History::default());
    Syncer { run, nvd, config, history, feeds: OnceCell::new_with(Some(Feeds::Absent)) }.sync().await
}

impl Syncer<'_> {
    async fn sync(&self) -> Result<()> {
        let Self { run, config, .. } = self;
        let mut covered = run.covered(WHOLE);
        if self.needs_everything() || run.is_due(RELOADED_AT, config.reload_interval) {
            match self.feeds().await {
                Feeds::Through(to) => covered.push(Span { from: None, to }),
                // What changes from here on need not wait for the failed feed.
                Feeds::Partial(to) if covered.is_empty() => covered.push(Span { from: Some(to), to }),
                Feeds::Absent if self.needs_everything() => match self.load_from_api().await? {
                    Some(to) if to < run.now => covered.push(Span { from: None, to }),
                    _ => return Ok(()),
                },
                Feeds::Partial(_) | Feeds::Absent => {}
            }
        }
        windows::walk(run, WHOLE, plan::windows(&covered, run.now, config.overlap, config.window), self).await
    }

    fn needs_everything(&self) -> bool {
        self.run.is_audit || self.run.reached(WHOLE).is_none()
    }

    /// Loads the feeds that have changed, at most once in a run.
    async fn feeds(&self) -> Feeds {
        *self.feeds.get_or_init(|| self.load_feeds()).await
    }

    async fn load_feeds(&self) -> Feeds {
        let run = self.run;
        let attempt = run.attempt(WHOLE, Kind::Load);
        let modified = match self.nvd.meta(MODIFIED_FEED).await {
            Ok(Some(meta)) => meta,
            Ok(None) => return Feeds::Absent,
            Err(error) => {
                if self.needs_everything() {
                    warn!("taking everything from NVD's API, which is slower than the feeds: {error}");
                } else {
                    run.end(&attempt, Ending::Failed(error.to_string()), Vec::new());
                }
                return Feeds::Absent;
            }
        };
        let newest = modified.produced_at.min(run.now);
        let (mut through, mut feeds, mut failure) =
            (newest, vec![(MODIFIED_FEED.to_owned(), modified)], None);
        let mut metas = stream::iter(FIRST_FEED_YEAR..=newest.year())
            .map(|year| async move { (year, self.nvd.meta(&year.to_string()).await) })
            .buffered(PARALLEL_FEEDS);
        while let Some((year, meta)) = metas.next().await {
            match meta {
                Ok(Some(meta)) => feeds.push((year.to_string(), meta)),
                // A new year's feed appears late. What `modified` no longer holds of it comes from the API.
                Ok(None) if year == newest.year() => {
                    let new_year = Utc.with_ymd_and_hms(year, 1, 1, 0, 0, 0).single();
                    through = new_year.filter(|day| newest - *day > MODIFIED_FEED_SPAN).unwrap_or(newest);
                }
                Ok(None) => {
                    warn!("NVD has no feed for {year}, so only its API is used");
                    return Feeds::Absent;
                }
                Err(error) => failure = failure.or(Some(error)),
            }
        }

        // Of two copies under one stamp, the one that was made before the other was fetched loses.
        // So the freshest feed goes first.
        feeds.sort_by_key(|(_, meta)| Reverse(meta.produced_at));
        let key = |name: &str| format!("feed/{name}");
        let is_known =
            |name, meta: &FeedMeta| run.recall::<String>(&key(name)).as_ref() == Some(&meta.sha256);
        let changed: Vec<_> = feeds.iter().filter(|(name, meta)| !is_known(name, meta)).collect();
        run.step("feeds", changed.len());
        let mut downloads = stream::iter(changed)
            .map(|(name, meta)| async move { (name, self.nvd.feed(name, meta, run.is_audit).await) })
            .buffered(PARALLEL_FEEDS);
        while let Some((name, feed)) = downloads.next().await {
            match feed {
                Ok(feed) => {
                    run.list(feed.ids);
                    run.deliver(&attempt, feed.payload, vec![run.note(&key(name), feed.meta.sha256)]).await;
                }
                Err(error) => failure = failure.or(Some(error)),
            }
            run.progress().inc(1);
        }
        if let Some(error) = failure {
            run.end(&attempt, Ending::Failed(error.to_string()), Vec::new());
            return Feeds::Partial(newest);
        }
        run.listed_through(through);
        run.end(&attempt, Ending::through(through), vec![run.note(RELOADED_AT, run.now)]);
        Feeds::Through(through)
    }

    /// Walks everything, from where an earlier run stopped. Gives the time up to which that is complete.
    async fn load_from_api(&self) -> Result<Option<Time>> {
        let run = self.run;
        let attempt = run.attempt(WHOLE, Kind::Load);
        let mut at = run.recall(BOOKMARK).unwrap_or(Bookmark { started_at: run.now, offset: 0, total: 0 });
        run.step("first load", 0);
        let walked = async {
            loop {
                let page = self.nvd.page(self.endpoint(), None, at.offset).await?;
                if page.total == 0 && at.offset > 0 {
                    bail!("NVD answered with no records at all, {} records into the list", at.offset);
                }
                // With no filter, an edit moves no record. A removal shifts the later ones down.
                let removed = at.total.saturating_sub(page.total).min(at.offset);
                at.offset = if removed > 0 { at.offset - removed } else { at.offset + page.ids.len() as u64 };
                at.total = page.total;
                run.list(page.ids.iter().flatten());
                let bookmark = (!run.is_audit && at.total > 0).then(|| run.note(BOOKMARK, at));
                self.deliver(&attempt, page, None, bookmark.into_iter().collect()).await?;
                run.progress().set_length(at.total);
                run.progress().set_position(at.offset);
                if at.total == 0 {
                    return Ok((Ending::Empty, Vec::new()));
                } else if at.offset >= at.total {
                    let notes = vec![run.note(BOOKMARK, ()), run.note(RELOADED_AT, run.now)];
                    return Ok((Ending::through(at.started_at), notes));
                }
            }
        };
        run.conclude(&attempt, walked.await)?;
        Ok((at.total > 0).then_some(at.started_at))
    }

    fn endpoint(&self) -> Endpoint {
        if self.history.is_some() { Endpoint::History } else { Endpoint::Cves }
    }

    async fn deliver(
        &self,
        attempt: &Arc<Attempt>,
        page: Page,
        since: Option<Time>,
        notes: Vec<Note>,
    ) -> Result<()> {
        match &self.history {
            _ if page.ids.is_empty() => {}
            Some(history) => history.deliver(self.run, attempt, page.payload, since, notes).await?,
            None => self.run.deliver(attempt, page.payload, notes).await,
        }
        Ok(())
    }

    /// Delivers what changed between two times, starting from its first page, and gives its newest stamp.
    async fn walk(
        &self,
        attempt: &Arc<Attempt>,
        between: (Time, Time),
        mut page: Page,
    ) -> Result<Option<Time>> {
        let mut newest_at = None;
        for walks in 1.. {
            let (total, mut ids, mut nameless, mut offset) = (page.total, HashSet::default(), 0, 0);
            // Paging is by offset over live data, so a record that leaves the window hides another.
            let is_steady = loop {
                let is_steady = page.total == total;
                newest_at = newest_at.max(page.newest_at);
                offset += page.ids.len() as u64;
                nameless += page.ids.iter().filter(|id| id.is_none()).count();
                ids.extend(page.ids.iter().flatten().cloned());
                self.deliver(attempt, page, Some(between.0), Vec::new()).await?;
                if !is_steady || offset >= total {
                    break is_steady;
                }
                page = self.nvd.page(self.endpoint(), Some(between), offset).await?;
            };
            if is_steady && (ids.len() + nameless) as u64 >= total {
                return Ok(newest_at);
            } else if walks == WALKS {
                break;
            }
            page = self.nvd.page(self.endpoint(), Some(between), 0).await?;
        }
        bail!("the window changed while it was read, or fell short of its total, {WALKS} times")
    }
}

impl Dated for Syncer<'_> {
    async fn fetch(&self, attempt: &Arc<Attempt>, mut window: Window) -> Result<(Ending, Vec<Note>)> {
        let (mut start, mut newest_at) = (window.start, None);
        loop {
            let end = window.end.min(start + LONGEST_WINDOW);
            let page = self.nvd.page(self.endpoint(), Some((start, end)), 0).await?;
            if page.total > self.config.huge_window
                && let Feeds::Through(through) = self.feeds().await
                && through > start
            {
                if through >= window.end {
                    return Ok((Ending::Checked, Vec::new()));
                }
                // The feeds' own attempt covers the rest, if they can be imported.
                (start, window.new_from) = (through, window.new_from.max(through));
                continue;
            }
            newest_at = newest_at.max(self.walk(attempt, (start, end), page).await?);
            if end == window.end {
                // If the API has stalled, what it has yet to list must stay within the next run's overlap.
                let is_silent = newest_at < Some(end - self.config.overlap.max(LONGEST_SILENCE));
                return Ok((if is_silent { Ending::Empty } else { window.covered() }, Vec::new()));
            }
            start = end;
        }
    }
}

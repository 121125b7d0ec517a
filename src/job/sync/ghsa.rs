//! GitHub's advisories, type by type: one walk of everything, then windows, and a daily recheck.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, ensure};
use chrono::{NaiveTime, TimeDelta};
use reqwest::StatusCode;
use serde::{Deserialize, Serialize};
use url::Url;

use super::attempt::{Attempt, Ending, Kind, is_permanent};
use super::outbox::Note;
use super::plan::{self, Span, Window};
use super::run::Run;
use super::windows::{self, Dated};
use crate::time::Time;
use crate::upstream::ghsa::{self, AdvisoryType, GhsaConfig, Listing, Page};
use crate::upstream::github::{GitHub, PAGE_SIZE, Pages};
use crate::upstream::{HttpError, Request};

/// How far a first load has come.
#[derive(Deserialize, Serialize)]
struct Bookmark {
    started_at: Time,
    next: Url,
}

/// The ETag and the successor of each page of the newest window.
type Tags = BTreeMap<Url, (String, Option<Url>)>;

struct Syncer<'a> {
    run: &'a Run<'a>,
    github: &'a GitHub,
    config: &'a GhsaConfig,
    kind: AdvisoryType,
}

pub async fn sync(run: &Run<'_>, github: &GitHub, config: &GhsaConfig) -> Result<()> {
    ensure!(!config.types.is_empty(), "`types` in [ghsa] is empty; name some, or leave the key out");
    // One after another, as GitHub asks.
    for &kind in &config.types {
        match (Syncer { run, github, config, kind }).sync().await {
            Err(error) if is_permanent(&error) => return Err(error),
            _ => {}
        }
    }
    Ok(())
}

impl Syncer<'_> {
    async fn sync(&self) -> Result<()> {
        let (Self { run, config, .. }, part) = (self, self.kind.name());
        let mut covered = run.covered(part);
        let reached = run.reached(part).filter(|_| !run.is_audit);
        if reached.is_none() {
            let to = self.load().await?;
            if to == run.now {
                return Ok(());
            }
            covered.push(Span { from: None, to });
        }
        windows::walk(run, part, plan::windows(&covered, run.now, config.overlap, config.window), self)
            .await?;

        if let Some(reached) = reached
            && run.is_due(&self.key("rechecked_at"), config.recheck_interval)
        {
            let attempt = run.attempt(part, Kind::Recheck);
            run.conclude(&attempt, self.recheck(&attempt, reached - config.recheck_span).await)?;
        }
        Ok(())
    }

    fn key(&self, name: &str) -> String {
        format!("{}/{name}", self.kind.name())
    }

    fn pages(&self, listing: Listing) -> Pages {
        self.github.pages(ghsa::first_page(self.github, self.kind, listing))
    }

    /// Walks everything, from where an earlier run stopped. Gives the time up to which that is complete.
    async fn load(&self) -> Result<Time> {
        let (run, key) = (self.run, self.key("bookmark"));
        let attempt = run.attempt(self.kind.name(), Kind::Load);
        let bookmark =
            run.recall::<Bookmark>(&key).filter(|at| at.next.origin() == self.github.url("").origin());
        let (started_at, mut pages) = match bookmark {
            Some(Bookmark { started_at, next }) => (started_at, self.github.pages(Request::get(next))),
            None => (run.now, self.pages(Listing::Everything)),
        };
        run.step(format!("pages ({})", self.kind.name()), 0);
        let walked: Result<(), HttpError> = async {
            while let Some(page) = pages.next().await?.map(Page::read).transpose()? {
                let next = pages.next_url().filter(|_| !run.is_audit).cloned();
                let bookmark = next.map(|next| run.note(&key, Bookmark { started_at, next }));
                run.list(page.ids);
                run.deliver(&attempt, page.payload, bookmark.into_iter().collect()).await;
                run.progress().inc(1);
            }
            Ok(())
        }
        .await;
        let Err(error) = walked else {
            let notes = vec![run.note(&key, ()), run.note(&self.key("rechecked_at"), run.now)];
            run.end(&attempt, Ending::through(started_at), notes);
            return Ok(started_at);
        };
        // A cursor that GitHub no longer takes would stop every later run.
        let is_rejected = matches!(
            error.status(),
            Some(StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND | StatusCode::UNPROCESSABLE_ENTITY)
        );
        let notes = is_rejected.then(|| run.note(&key, ()));
        run.end(&attempt, Ending::Failed(error.to_string()), notes.into_iter().collect());
        Err(error.into())
    }

    /// Reads the newest advisories with no date filter, in case the filter has missed one.
    async fn recheck(&self, attempt: &Arc<Attempt>, back_to: Time) -> Result<(Ending, Vec<Note>)> {
        self.run.step(format!("recheck ({})", self.kind.name()), 0);
        let mut pages = self.pages(Listing::NewestFirst);
        while let Some(page) = pages.next().await?.map(Page::read).transpose()? {
            self.run.deliver(attempt, page.payload, Vec::new()).await;
            if page.last_updated_at.is_some_and(|stamp| stamp < back_to) {
                break;
            }
        }
        Ok((Ending::Checked, vec![self.run.note(&self.key("rechecked_at"), self.run.now)]))
    }
}

impl Dated for Syncer<'_> {
    async fn fetch(&self, attempt: &Arc<Attempt>, window: Window) -> Result<(Ending, Vec<Note>)> {
        let (run, key) = (self.run, self.key("tags"));
        let is_newest = window.end == run.now;
        // The newest window is widened to whole days, so that a day's runs share addresses and ETags.
        let midnight = |time: Time| time.date_naive().and_time(NaiveTime::MIN).and_utc();
        let (listing, mut old_tags) = if is_newest {
            let end = midnight(window.end) + TimeDelta::days(1);
            (Listing::ModifiedBetween(midnight(window.start), end), run.recall(&key).unwrap_or_default())
        } else {
            (Listing::ModifiedBetween(window.start, window.end), Tags::new())
        };
        let (mut pages, mut tags) = (self.pages(listing), Tags::new());
        while let Some(url) = pages.next_url().cloned() {
            let (old_etag, successor) = old_tags.remove(&url).unzip();
            let Some(reply) = pages.next_unless(old_etag.as_deref(), successor.flatten()).await? else {
                break;
            };
            let (mut etag, next) = (old_etag, pages.next_url().cloned());
            if !reply.is_unchanged() {
                let (new_etag, page) = (reply.etag().map(str::to_owned), Page::read(reply)?);
                // A full last page keeps its ETag when it gains a successor.
                etag = new_etag.filter(|_| next.is_some() || page.count < PAGE_SIZE);
                if page.count > 0 {
                    run.deliver(attempt, page.payload, Vec::new()).await;
                }
            }
            tags.extend(etag.map(|etag| (url, (etag, next))));
        }
        Ok((window.covered(), is_newest.then(|| run.note(&key, tags)).into_iter().collect()))
    }
}

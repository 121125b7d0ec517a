//! The CVE List: a baseline, then its log of changes for as long as that reaches back to the watermark.

use std::sync::Arc;

use anyhow::Result;
use foldhash::HashMap;

use super::attempt::{Attempt, Ending, Kind, WHOLE};
use super::outbox::Note;
use super::plan::Span;
use super::records::{Fetches, Served};
use super::run::Run;
use super::stored::Stamps;
use crate::time::Time;
use crate::upstream::Fetched;
use crate::upstream::cvelist::{CveList, CveListConfig, Delta};

const BASELINE: &str = "baseline";
const LOG_ETAG: &str = "log_etag";

struct Syncer<'a> {
    run: &'a Run<'a>,
    list: &'a CveList,
    config: &'a CveListConfig,
}

pub async fn sync(run: &Run<'_>, list: &CveList, config: &CveListConfig) -> Result<()> {
    let syncer = Syncer { run, list, config };
    let (reached, is_just_loaded) = match run.reached(WHOLE).filter(|_| !run.is_audit) {
        Some(reached) => (reached, false),
        None => (syncer.load().await?, true),
    };
    let attempt = run.attempt(WHOLE, Kind::Changes);
    run.conclude(&attempt, syncer.follow_log(&attempt, reached, is_just_loaded).await)
}

impl Syncer<'_> {
    /// Stores the newest baseline, unless the lake has it, and gives its time.
    async fn load(&self) -> Result<Time> {
        let run = self.run;
        let (attempt, mut through) = (run.attempt(WHOLE, Kind::Load), run.now);
        run.step("baseline", 0);
        let loaded = async {
            let baseline = self.list.newest_baseline().await?;
            through = through.min(baseline.produced_at);
            if run.recall::<String>(BASELINE).as_ref() != Some(&baseline.name) {
                let (payload, ids) = self.list.baseline(&baseline).await?;
                run.list(ids);
                run.deliver(&attempt, payload, Vec::new()).await;
            }
            Ok((Ending::through(through), vec![run.note(BASELINE, baseline.name)]))
        };
        run.conclude(&attempt, loaded.await)?;
        run.listed_through(through - self.config.overlap);
        run.flush().await;
        attempt.import_error.get().map_or(Ok(through), |error| Err(anyhow::anyhow!("{error}")))
    }

    async fn follow_log(
        &self,
        attempt: &Arc<Attempt>,
        mut reached: Time,
        is_just_loaded: bool,
    ) -> Result<(Ending, Vec<Note>)> {
        let run = self.run;
        let (log, served_at) = self.list.log(run.recall::<String>(LOG_ETAG).as_deref()).await?;
        let Fetched::Changed(log, etag) = log else { return Ok((Ending::Checked, Vec::new())) };
        let times = log.iter().map(|delta| delta.fetch_time);
        let oldest = times.clone().min().unwrap_or(served_at);
        // A log vouches only for the time up to its last entry: a mirror's can be days behind.
        let through = times.max().unwrap_or(reached).min(served_at);

        let mut wanted = self.wanted(&log, reached).await?;
        if !is_just_loaded && (oldest > reached || wanted.len() > self.config.baseline_threshold) {
            // A baseline that fails has its own row, and what the log has is worth fetching all the same.
            reached = self.load().await.map_or(reached, |loaded| loaded.max(reached));
            wanted = self.wanted(&log, reached).await?;
        }
        run.step("records", 0);
        let fetch = |(id, listed)| async move { (id, self.fetch(attempt, id, listed).await) };
        let fetches =
            Fetches::of(run, self.config.parallelism, wanted.into_iter().map(fetch).collect()).await;
        if oldest > reached {
            let gap = "the log starts after the newest baseline; the next baseline closes the gap";
            return Ok((fetches.ending(Ending::Lagging(gap.into())), Vec::new()));
        }
        let covered = Ending::Covered(Span { from: Some(reached), to: through.max(reached) });
        let note = fetches.is_settled().then(|| run.note(LOG_ETAG, etag));
        Ok((fetches.ending(covered), note.into_iter().collect()))
    }

    /// The records that the log announces and the lake may lack, with their newest stamps.
    async fn wanted<'l>(&self, log: &'l [Delta], reached: Time) -> Result<HashMap<&'l str, Option<Time>>> {
        let stamps = Stamps::read(self.run).await?;
        let stamps = stamps.by_id();
        let mut wanted = HashMap::<_, Option<Time>>::default();
        for entry in log.iter().filter(|entry| entry.fetch_time >= reached - self.config.overlap) {
            for (id, listed) in entry.changes() {
                let stored = stamps.get(id).copied();
                // An entry that is news is followed even under a known stamp.
                if stored.is_none() || listed > stored || entry.fetch_time > reached {
                    let newest = wanted.entry(id).or_default();
                    *newest = listed.max(*newest);
                }
            }
        }
        Ok(wanted)
    }

    async fn fetch(&self, attempt: &Arc<Attempt>, id: &str, listed: Option<Time>) -> Result<Served> {
        let Some((payload, stamp)) = self.list.record(id).await? else { return Ok(Served::NotYet) };
        self.run.deliver(attempt, payload, Vec::new()).await;
        Ok(if stamp.is_some() && stamp < listed { Served::NotYet } else { Served::AsAnnounced })
    }
}

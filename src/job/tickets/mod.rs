//! Brings tickets in line with alerts. Runs may race, and may be killed at any point: an alert still
//! gets one ticket in a tracker, and one closing comment an episode.

mod desk;
mod dry_run;
mod ledger;
pub mod link;
mod plan;
mod recheck;
mod report;
mod work;

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, ensure};
use itertools::Itertools;

use self::desk::Desk;
pub use self::dry_run::dry_run;
use self::ledger::Ledger;
use self::plan::{Standing, Want};
use self::recheck::Recheck;
use self::report::add_diverged;
pub use self::report::{Action, Report};
use self::work::Worker;
use crate::job::config::Config;
use crate::lake::Lake;
use crate::query::Session;
use crate::ticket::config::Target;
use crate::ticket::tables::{System, TICKET};
use crate::upstream::http::Http;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub max_creations: usize,
    /// Whether to list every ticket, and not only those that changed.
    pub is_full: bool,
}

fn targets(config: &Config) -> Result<Vec<Target>> {
    let targets = config.tickets.targets();
    ensure!(
        !targets.is_empty(),
        "no tracker is configured: add [tickets.jira] or [tickets.github] to vulnlake.toml"
    );
    Ok(targets)
}

/// Fails only if the lake does. What goes wrong with a tracker is in its report.
pub async fn run(lake: &Lake, config: &Config, options: Options) -> Result<BTreeMap<System, Report>> {
    let targets = targets(config)?;
    let mut session = Session::new(lake, lake.snapshot().await?)?;
    // Most runs find no ticket changed, so the outbox is read while the trackers are asked.
    let early = tokio::spawn({
        let (session, config) = (session.clone(), config.tickets.clone());
        async move { plan::unfinished(&session, &config).await }
    });
    let ((), places) =
        tokio::try_join!(ledger::store_policy(lake, &session, &config.tickets), recheck::places(&session))?;
    let http = Http::new(&config.http)?;
    let (mut ledger, mut desks, mut reports) = (Ledger::new(lake, &session), HashMap::new(), BTreeMap::new());
    let search_lag = config.tickets.search_lag;
    let mut recheck =
        Recheck { ledger: &mut ledger, snapshot: session.snapshot(), search_lag, is_full: options.is_full };
    for target in targets {
        let system = target.system;
        match Desk::open(&http, config, target).await {
            Ok(mut desk) => {
                recheck.run(&mut desk, &places).await?;
                desks.insert(system, desk);
            }
            Err(error) => {
                reports.insert(system, Report { problems: vec![format!("{error:#}")], ..Report::default() });
            }
        }
    }
    let mut wants = early.await??;
    refresh(lake, config, &mut session, &mut wants).await?;

    if !desks.is_empty() && wants.iter().any(|want| want.status != Standing::Diverged) {
        plan::prepare(&session, &mut wants).await?;
        ledger.catch_up(session.snapshot()).await?;
        let due = wants.iter().filter(|want| want.status != Standing::Diverged);
        let due =
            due.map(|want| (want, ledger.get((want.target_system, want.alert())).cloned())).collect_vec();
        let (creations_left, confirmed) = (options.max_creations, Vec::new());
        let mut worker = Worker { ledger: &mut ledger, config: &config.tickets, creations_left, confirmed };
        for (want, row) in due {
            if let Some(desk) = desks.get_mut(&want.target_system).filter(|desk| !desk.is_halted) {
                worker.work(desk, want, row).await?;
            }
        }
        worker.ledger.save(&worker.confirmed, &[]).await?;
        refresh(lake, config, &mut session, &mut wants).await?;
    }
    reports.extend(desks.into_iter().map(|(system, desk)| (system, desk.report)));
    add_diverged(&mut reports, &wants);
    Ok(reports)
}

/// Reads the outbox again if a ticket has changed since `session`.
async fn refresh(lake: &Lake, config: &Config, session: &mut Session, wants: &mut Vec<Want>) -> Result<()> {
    let head = lake.head().await?;
    if head.changed_at(TICKET.name) > session.snapshot().number {
        *session = session.at(head);
        *wants = plan::unfinished(session, &config.tickets).await?;
    }
    Ok(())
}

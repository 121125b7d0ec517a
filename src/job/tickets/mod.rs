//! Brings tickets in line with alerts. Runs may race, and may be killed at any point: an alert still
//! gets one ticket in a tracker, and one closing comment an episode.

mod ledger;
pub mod link;
mod plan;
mod recheck;
mod work;

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use self::ledger::Ledger;
use self::plan::{Standing, Want};
use self::recheck::Recheck;
use self::work::Worker;
use crate::config::Config;
use crate::lake::Lake;
use crate::query::Session;
use crate::ticket::config::Target;
use crate::ticket::github::Issues;
use crate::ticket::jira::Jira;
use crate::ticket::tables::{State, Status, System, TICKET, Ticket};
use crate::ticket::tracker::{Address, Failure, Remote, Tracker};
use crate::upstream::github::GitHub;
use crate::upstream::http::Http;

/// After so many failures in a row, the fault is not with single tickets.
const FAILURES_IN_A_ROW: usize = 10;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub max_creations: usize,
    /// Whether to list every ticket, and not only those that changed.
    pub is_full: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Create,
    Close(State),
    Reopen,
    Label,
    /// Only in a plan: read the ticket, or look for it, and then do what is left.
    Check,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub action: Action,
    pub alert: String,
    /// The ticket; in a plan, where a new one would go and its title.
    pub ticket: String,
}

/// What a run did, or would do, in one tracker.
#[derive(Debug, Default)]
pub struct Report {
    pub steps: Vec<Step>,
    pub adopted: usize,
    /// Rows that another run holds, or whose outcome cannot be known yet.
    pub waiting: usize,
    pub over_limit: usize,
    /// Why alerts were not filed, and how many.
    pub objections: BTreeMap<String, usize>,
    /// The tickets that differ from what is wanted, and are left alone.
    pub diverged: Vec<String>,
    pub problems: Vec<String>,
}

/// One tracker during a run.
struct Desk {
    target: Target,
    tracker: Box<dyn Tracker>,
    report: Report,
    is_halted: bool,
    /// Where this run creates nothing more.
    closed_places: HashSet<String>,
    outages: usize,
    failed_creations: HashMap<String, usize>,
}

impl Desk {
    async fn open(http: &Http, config: &Config, target: Target) -> Result<Self> {
        let tracker: Box<dyn Tracker> = match (target.system, &config.tickets.github, &config.tickets.jira) {
            (System::GitHub, Some(own), _) => {
                Box::new(Issues::new(GitHub::from_env(http, &config.github)?, own, config.http.pacing)?)
            }
            (.., own) => Box::new(Jira::log_in(http, own.as_ref().context("it is not configured")?).await?),
        };
        let (report, closed_places, failed_creations) = Default::default();
        Ok(Self { target, tracker, report, is_halted: false, closed_places, outages: 0, failed_creations })
    }

    fn did(&mut self, action: Action, want: &Want, ticket: &Address) {
        self.outages = 0;
        self.failed_creations.remove(&ticket.place);
        self.report.steps.push(Step { action, alert: want.name(), ticket: ticket.ticket_id.clone() });
    }

    fn fail(&mut self, what: &str, failure: &Failure) {
        self.report.problems.push(format!("{what}: {failure}"));
        self.outages += usize::from(matches!(failure, Failure::Unavailable(_) | Failure::Unclear(_)));
        if matches!(failure, Failure::Halted(_)) || self.outages >= FAILURES_IN_A_ROW {
            self.is_halted = true;
        }
    }

    fn fail_to_create(&mut self, alert: &str, place: &str, failure: &Failure) {
        let what = if matches!(failure, Failure::Unclear(_)) { "is unconfirmed" } else { "was not created" };
        self.fail(&format!("the ticket of {alert} {what}"), failure);
        let count = self.failed_creations.entry(place.into()).or_default();
        *count += 1;
        if *count >= FAILURES_IN_A_ROW {
            self.closed_places.insert(place.into());
        }
    }

    /// The row of an alert whose ticket has turned up.
    fn adopt(&self, mut row: Ticket, remote: &Remote) -> Ticket {
        row.read_back(Some(remote), &self.target.resolutions);
        Ticket { status: Status::Done, error: None, ..row }
    }
}

fn targets(config: &Config) -> Result<Vec<Target>> {
    let targets = config.tickets.targets();
    ensure!(
        !targets.is_empty(),
        "no tracker is configured: add [tickets.jira] or [tickets.github] to vulnlake.toml"
    );
    Ok(targets)
}

fn add_diverged(reports: &mut BTreeMap<System, Report>, wants: &[Want]) {
    for want in wants.iter().filter(|want| want.status == Standing::Diverged) {
        let state = match (&want.tracker_resolution, want.ticket_state) {
            (_, Some(State::Deleted)) => "deleted or hidden".into(),
            (Some(resolution), _) => format!("closed as {resolution}"),
            (None, Some(State::Open)) => "open".into(),
            (None, _) => "closed".into(),
        };
        let (ticket, wanted) = (want.ticket_id.as_deref().unwrap_or_default(), want.desired_resolution);
        let text = format!("{ticket} is {state}, but {} wants it {wanted}", want.name());
        reports.entry(want.target_system).or_default().diverged.push(text);
    }
}

/// What a run would do, by the lake alone: it asks no tracker and writes nothing.
pub async fn dry_run(lake: &Lake, config: &Config, options: Options) -> Result<BTreeMap<System, Report>> {
    let targets: HashMap<_, _> = targets(config)?.into_iter().map(|target| (target.system, target)).collect();
    let session = Session::new(lake, lake.snapshot().await?)?;
    let mut wants = plan::unfinished(&session, &config.tickets).await?;
    plan::prepare(&session, &mut wants).await?;
    let mut reports: BTreeMap<_, _> = targets.keys().map(|system| (*system, Report::default())).collect();
    add_diverged(&mut reports, &wants);
    let mut creations_left = options.max_creations;
    for want in wants.iter().filter(|want| want.status != Standing::Diverged) {
        let report = reports.entry(want.target_system).or_default();
        let mut ticket = want.ticket_id.clone().unwrap_or_default();
        let action = match (&want.subject, want.ticket_state, want.desired_resolution) {
            _ if matches!(want.status, Standing::InProgress | Standing::Unconfirmed) => Action::Check,
            (Some(_), ..) if creations_left == 0 => {
                report.over_limit += 1;
                continue;
            }
            (Some(subject), ..) => {
                creations_left -= 1;
                let place = targets[&want.target_system].place_of(subject.team.as_deref());
                ticket = format!("{place}: {}", subject.title(str::to_owned));
                Action::Create
            }
            (None, None, _) | (None, Some(State::Open), State::Open) => Action::Check,
            (None, Some(_), State::Open) => Action::Reopen,
            (None, Some(State::Open), reason) => Action::Close(reason),
            (None, Some(_), State::Withdrawn) => Action::Label,
            (None, Some(_), _) => Action::Check,
        };
        report.steps.push(Step { action, alert: want.name(), ticket });
    }
    Ok(reports)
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
    ledger::store_policy(lake, &session, &config.tickets).await?;
    let (http, places) = (Http::new(&config.http)?, recheck::places(&session).await?);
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
        let (config, creations_left) = (&config.tickets, options.max_creations);
        let mut worker = Worker { ledger: &mut ledger, config, creations_left, confirmed: Vec::new() };
        for (want, row) in due {
            if let Some(desk) = desks.get_mut(&want.target_system).filter(|desk| !desk.is_halted) {
                worker.work(desk, want, row).await?;
            }
        }
        worker.ledger.save(&worker.confirmed, &[]).await?;
    }
    refresh(lake, config, &mut session, &mut wants).await?;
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

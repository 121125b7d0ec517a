//! What a run would do, by the lake alone: it asks no tracker and writes nothing.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;

use super::plan::{self, Standing};
use super::report::{Action, Report, Step, add_diverged};
use super::{Options, targets};
use crate::job::config::Config;
use crate::lake::Lake;
use crate::query::Session;
use crate::ticket::tables::{State, System};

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

//! Alerts change while runs race and are killed, and the tracker lags, throttles and loses replies.
//! `VULNLAKE_SEED` picks other alerts and faults; the timing of the processes is the machine's.

use std::collections::BTreeSet;
use std::process::Child;
use std::sync::mpsc;
use std::thread::sleep;
use std::time::Duration;

use itertools::Itertools;
use rand::prelude::*;

use super::mock::{Fault, Issue, Kind};
use super::{Site, seen};

const ALERTS: u32 = 16;
const ROUNDS: u32 = 8;
const LEASE: Duration = Duration::from_secs(2);
const LAG: Duration = Duration::from_millis(500);

fn alert_of(issue: &Issue) -> u32 {
    let text = issue.created.to_string().replace("vulnlake:7:", "vulnlake-7-");
    text.split("vulnlake-7-").nth(1).unwrap().split(['"', ' ']).next().unwrap().parse().unwrap()
}

fn simulate(kind: Kind) {
    let seed = std::env::var("VULNLAKE_SEED").map_or(1, |seed| seed.parse().unwrap());
    let (site, mut rng) = (Site::new(kind), StdRng::seed_from_u64(seed));
    site.configure(&format!("lease = \"{LEASE:?}\"\nsearch_lag = \"{:?}\"", LAG * 2), "");
    site.board().lag = LAG;
    let (kill, kills) = mpsc::channel();
    let mut chance = StdRng::seed_from_u64(seed + 1);
    site.board().faults = Some(Box::new(move |_| match chance.random_range(0..100) {
        0..6 => Some(Fault::LoseReply),
        6..10 => Some(Fault::Drop),
        10..14 => Some(Fault::Throttle(0)),
        // The request is carried out, and a run is killed before the reply.
        14..17 => kill.send(()).ok().map(|()| Fault::Slow(Duration::from_millis(50))),
        _ => None,
    }));

    let mut states = vec!["open"; ALERTS as usize];
    let mut episodes = vec![0; ALERTS as usize];
    site.sandbox.import(&(0..ALERTS).map(|number| seen(number, "open", 1)).collect_vec());
    for day in 2..2 + ROUNDS {
        let mut runs: Vec<Child> = (0..3).map(|_| site.spawn()).collect();
        let mut log = Vec::new();
        for (index, state) in states.iter_mut().enumerate().filter(|(_, state)| **state != "withdrawn") {
            let choices = [("", 8), ("open", 6), ("fixed", 3), ("dismissed", 3), ("withdrawn", 1)];
            let next = choices.choose_weighted(&mut rng, |(_, weight)| *weight).unwrap().0;
            if !next.is_empty() && day > 2 {
                episodes[index] += usize::from(next == "open" && *state != "open");
                *state = next;
                log.push(seen(index as u32, next, day));
            }
        }
        if !log.is_empty() {
            site.sandbox.import(&log);
        }
        while !runs.is_empty() {
            if kills.recv_timeout(Duration::from_millis(20)).is_ok() {
                runs.choose_mut(&mut rng).unwrap().kill().unwrap();
            }
            runs.retain_mut(|run| run.try_wait().unwrap().is_none());
        }
    }

    site.board().faults = None;
    site.configure(&format!("search_lag = \"{:?}\"", LAG * 2), "");
    sleep(LEASE + LAG * 2);
    site.tickets();

    let issues = site.board().issues.clone();
    let ticketed: BTreeSet<_> = issues.iter().map(alert_of).collect();
    assert_eq!(ticketed.len(), issues.len(), "an alert has two tickets");
    assert!((0..ALERTS).all(|number| states[number as usize] != "open" || ticketed.contains(&number)));
    for issue in &issues {
        let (alert, shown) = (alert_of(issue) as usize, issue.show());
        let allowed: &[&str] = match states[alert] {
            "open" => &["open []"],
            "fixed" => &["completed [fixed]"],
            "dismissed" => &["not_planned [dismissed]"],
            _ => &[
                "not_planned [upstream_withdrawn]",
                "completed [fixed upstream_withdrawn]",
                "not_planned [dismissed upstream_withdrawn]",
            ],
        };
        assert!(
            allowed.iter().any(|start| shown.starts_with(start)),
            "{alert} is {}: {shown}",
            states[alert]
        );
        let episode_of = |comment: &serde_json::Value| -> usize {
            comment.to_string().split("-episode-").nth(1).unwrap().split('-').next().unwrap().parse().unwrap()
        };
        let commented = issue.comments.iter().map(episode_of).collect_vec();
        assert!(commented.iter().all_unique(), "{alert} has a repeated comment: {commented:?}");
        assert_eq!(commented.contains(&episodes[alert]), states[alert] != "open", "{alert}: {commented:?}");
    }
    assert_eq!((site.statuses(), site.error_count()), (vec!["done".to_owned(); issues.len()], "0".into()));
    let doubts = "select count(*) > 0 from ticket_attempt where status = 'unconfirmed'";
    assert!(issues.len() > 8 && site.sandbox.rows(doubts) == ["true"], "too little happened");
}

#[test]
fn github_ends_with_one_right_ticket_for_each_alert() {
    simulate(Kind::GitHub);
}

#[test]
fn jira_ends_with_one_right_ticket_for_each_alert() {
    simulate(Kind::Cloud);
}

//! Seeded chaos. Records are edited, withdrawn and re-stamped between runs and between pages, while
//! services fail, cut their bodies and answer with nothing, and runs are killed.

use std::collections::{BTreeMap, HashSet};
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use chrono::TimeDelta;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use vulnlake::time::{self, Time};

use super::{Rig, add};
use crate::upstream::mock::{Answer, Seen};
use crate::upstream::services::{Records, World, hours_ago, just_now};

const SOURCES: [&str; 4] = ["cvelist", "ghsa", "nvd", "osv"];
const SYNC: [&str; 5] = ["sync", "cvelist", "ghsa", "nvd", "osv"];
const CONFIG: &str =
    "nvd.window = '24h'\nnvd.overlap = '1s'\nosv.ecosystems = ['npm', 'PyPI']\nosv.zip_threshold = 3
sync.commit_interval = '20ms'";
const ROUNDS: usize = 8;
const IDS: usize = 12;

type Key = (String, String);

struct Chaos {
    rng: StdRng,
    /// The last version of each record that its source has announced, and when.
    announced: BTreeMap<Key, (u32, Time)>,
    /// The prefix of the paths that are down for this whole run.
    outage: Option<&'static str>,
    /// NVD is wrong about a window once in a run. If it were always, nothing could tell.
    emptied: HashSet<String>,
}

fn records<'a>(world: &'a mut World, source: &str) -> &'a mut Records {
    match source {
        "nvd" => &mut world.nvd,
        "ghsa" => &mut world.ghsa,
        "osv" => &mut world.osv,
        _ => &mut world.cvelist,
    }
}

impl Chaos {
    /// Creates or changes one record at `now`, and announces that.
    fn edit(&mut self, world: &mut World, source: &str, now: Time) {
        let (rng, number) = (&mut StdRng::from_rng(&mut self.rng), self.rng.random_range(0..IDS));
        let (id, parts) = match source {
            "ghsa" => (format!("GHSA-2222-2222-{number:04}"), ["reviewed", "malware"]),
            "osv" => (format!("SIM-{number}"), ["npm", "PyPI"]),
            _ => (format!("CVE-{}-1{number:03}", 2015 + number % 3), ["", ""]),
        };
        let record = add(records(world, source), &id, parts[number % 2], now);
        // Every edit is a new revision that can be told by its stamp, which in OSV can go back.
        let goes_back = source == "osv" && rng.random_bool(0.3);
        let stamp = if goes_back { now - TimeDelta::days(1000) } else { now };
        let is_restamp = rng.random_bool(0.2);
        record.edit(stamp).version -= u32::from(is_restamp);
        if !is_restamp && rng.random_bool(0.2) {
            record.is_withdrawn = true;
            record.part = if source == "osv" { "[EMPTY]" } else { record.part };
        }
        self.announced.insert((source.into(), id.clone()), (record.version, now));
        match source {
            "cvelist" => world.commit_cve(&id, now),
            "osv" => {
                // The list can be ahead of the records, and the zip behind both.
                world.export_osv_lists();
                if rng.random_bool(0.7) {
                    world.export_osv_records(just_now());
                    if rng.random_bool(0.3) {
                        world.export_osv_zips(hours_ago(0));
                    }
                }
            }
            _ => {}
        }
    }

    fn edit_any(&mut self, world: &mut World) {
        let source = *SOURCES.choose(&mut self.rng).unwrap();
        self.edit(world, source, time::now());
    }

    fn disturb(&mut self, world: &mut World, seen: &Seen) -> Option<Answer> {
        if self.outage.is_some_and(|prefix| seen.path().starts_with(prefix)) {
            return Some(Answer::status(503));
        }
        if self.rng.random_bool(0.1) {
            self.edit_any(world);
        }
        match (self.rng.random_range(0..20), seen.query("lastModEndDate")) {
            (0, _) => Some(Answer::status(*[429, 500, 502, 504].choose(&mut self.rng).unwrap())),
            (1, _) => Some(world.answer(seen).cut()),
            (2..=4, Some(window)) if self.emptied.insert(window.clone()) => Some(World::empty_nvd_page()),
            _ => None,
        }
    }
}

/// The version and the ending of each record in the lake.
fn lake(rig: &Rig) -> BTreeMap<Key, (u32, bool)> {
    let rows =
        rig.rows("select source, source_id, substr(description, 2), status <> 'active' from advisory_record");
    let row = |row: &String| {
        let cells: Vec<_> = row.split(',').collect();
        ((cells[0].into(), cells[1].into()), (cells[2].parse().unwrap(), cells[3] == "true"))
    };
    rows.iter().map(row).collect()
}

fn upstream(rig: &Rig) -> BTreeMap<Key, (u32, bool)> {
    let world = &mut *rig.services.world();
    let own = |source: &str| {
        records(world, source)
            .clone()
            .into_iter()
            .map(|(id, record)| ((source.into(), id), record))
            .collect::<Vec<_>>()
    };
    SOURCES
        .into_iter()
        .flat_map(own)
        .map(|(key, record)| (key, (record.version, record.is_withdrawn)))
        .collect()
}

fn assert_no_watermark_has_passed_a_missing_edit(rig: &Rig, chaos: &Mutex<Chaos>) {
    let run = rig.run(&["sql", "--format", "csv", "select * from watermark"]);
    if run.code != 0 {
        return assert!(run.stderr.contains("no lake"), "{run:?}");
    }
    let stored = lake(rig);
    for (source, watermark) in run.stdout.lines().skip(1).filter_map(|line| line.split_once(',')) {
        let watermark = time::parse(watermark).unwrap();
        for (key, (version, at)) in &chaos.lock().unwrap().announced {
            let is_missing = stored.get(key).is_none_or(|(stored, _)| stored < version);
            assert!(
                key.0 != source || *at > watermark || !is_missing,
                "{watermark} passed v{version} of {key:?} of {at}"
            );
        }
    }
}

fn simulate(seed: u64) {
    let rig = Rig::new(CONFIG).with_env("GITHUB_TOKEN", "good-token");
    let (announced, emptied) = Default::default();
    let mut chaos = Chaos { rng: StdRng::seed_from_u64(seed), announced, outage: None, emptied };
    let mut world = rig.services.world();
    (world.nvd_page_size, world.ghsa_page_size) = (2, 2);
    for hours in (1..=24).rev().map(|step| step * 8) {
        SOURCES.iter().for_each(|source| chaos.edit(&mut world, source, hours_ago(hours)));
        if hours == 96 {
            world.publish_feeds(hours_ago(hours - 1));
            world.release_baseline(hours_ago(hours));
            world.export_osv_records(hours_ago(hours));
            world.export_osv_zips(hours_ago(hours));
        }
    }
    drop(world);
    let chaos = Arc::new(Mutex::new(chaos));
    let shared = chaos.clone();
    rig.services.hook(move |world, seen| shared.lock().unwrap().disturb(world, seen));

    let (mut rng, mut took) = (StdRng::seed_from_u64(seed), None);
    for _ in 0..ROUNDS {
        {
            let (mut world, mut chaos) = (rig.services.world(), chaos.lock().unwrap());
            (0..10).for_each(|_| chaos.edit_any(&mut world));
            chaos.outage =
                ["/nvd/api", "/github", "/osv/npm", "/cvelist/cves/20"].get(rng.random_range(0..8)).copied();
            chaos.emptied.clear();
        }
        let started = Instant::now();
        let mut child = rig.command(&SYNC).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        match took.filter(|_| rng.random_bool(0.4)) {
            Some(took) => {
                std::thread::sleep(std::time::Duration::mul_f64(took, rng.random_range(0.1..0.8)));
                child.kill().unwrap();
                child.wait().unwrap();
            }
            None => {
                assert!(matches!(child.wait().unwrap().code(), Some(0 | 1)));
                took = Some(started.elapsed());
            }
        }
        assert_no_watermark_has_passed_a_missing_edit(&rig, &chaos);
    }

    rig.services.heal();
    rig.services.world().export_osv_records(just_now());
    rig.ok(&SYNC);
    assert_eq!(lake(&rig), upstream(&rig));

    // Edits that upstream never announces keep their stamps.
    let mut world = rig.services.world();
    for source in ["ghsa", "nvd", "osv"] {
        records(&mut world, source).values_mut().step_by(3).for_each(|record| record.version += 1);
    }
    world.publish_feeds(time::now());
    world.export_osv();
    drop(world);
    rig.ok(&[&SYNC[..], &["--full"]].concat());
    assert_eq!(lake(&rig), upstream(&rig));
    let repeats = "select source_id from advisory_source_record group by source, source_id, raw_hash having count(*) > 1";
    assert_eq!(rig.rows(repeats), [""; 0]);
}

/// `VULNLAKE_SEEDS=20` runs more.
#[test]
fn after_chaos_one_calm_run_makes_the_lake_equal_the_source() {
    for seed in 0..std::env::var("VULNLAKE_SEEDS").map_or(1, |count| count.parse().unwrap()) {
        eprintln!("seed {seed}");
        simulate(seed);
    }
}

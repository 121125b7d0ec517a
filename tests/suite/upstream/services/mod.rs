//! Stateful mocks of every source of advisories, behind one loopback server.

mod cvelist;
mod ghsa;
mod nvd;
mod osv;

use std::collections::BTreeMap;

use bytes::Bytes;
use chrono::{SubsecRound, TimeDelta};
use serde_json::{Value, json};
use vulnlake::time::{self, Time};

use super::mock::{Answer, QUICK_HTTP, Seen, Stateful};
use crate::support::pack::{gzip, zip_with};

/// What a source knows of one vulnerability. Each source writes it in its own format.
#[derive(Clone, Debug)]
pub struct Record {
    pub stamp: Time,
    /// Its description is `v{version}`.
    pub version: u32,
    pub is_withdrawn: bool,
    /// The OSV folder or GitHub's type.
    pub part: &'static str,
    /// Members that replace or add to those of the JSON.
    pub overrides: Value,
}

impl Record {
    pub fn new(part: &'static str, stamp: Time) -> Self {
        Self { stamp, version: 1, is_withdrawn: false, part, overrides: json!({}) }
    }

    pub fn edit(&mut self, stamp: Time) -> &mut Self {
        (self.stamp, self.version) = (stamp, self.version + 1);
        self
    }

    /// Makes it valid JSON that no parser can read, or mends it.
    pub fn set_broken(&mut self, is_broken: bool) {
        self.overrides = if is_broken { json!({"references": 7}) } else { json!({}) };
    }

    pub fn text(&self) -> String {
        format!("v{}", self.version)
    }

    fn finish(&self, mut json: Value) -> Value {
        json.as_object_mut().unwrap().extend(self.overrides.as_object().unwrap().clone());
        json
    }
}

pub type Records = BTreeMap<String, Record>;

/// A stored object, served with an ETag and `Last-Modified`.
#[derive(Clone, Debug)]
pub struct Object {
    pub bytes: Bytes,
    pub written_at: Time,
}

#[derive(Default)]
pub struct World {
    pub nvd: Records,
    pub nvd_history: Vec<Value>,
    /// The most records that NVD puts on a page.
    pub nvd_page_size: usize,
    pub ghsa: Records,
    pub ghsa_page_size: usize,
    pub osv: Records,
    pub cvelist: Records,
    pub cvelist_log: Vec<Value>,
    /// By decoded path.
    pub objects: BTreeMap<String, Object>,
}

impl World {
    /// Like a bucket's exporter, leaves an unchanged object alone.
    pub fn put(&mut self, path: &str, bytes: impl Into<Bytes>, written_at: Time) {
        let bytes = bytes.into();
        if self.objects.get(path).is_none_or(|old| old.bytes != bytes) {
            self.objects.insert(path.into(), Object { bytes, written_at });
        }
    }

    pub fn publish_kev(&mut self, released: &str, ids: &[&str]) {
        let entries: Vec<_> = ids.iter().map(|id| json!({"cveID": id, "dateAdded": "2026-01-05"})).collect();
        let catalog = json!({"catalogVersion": released, "count": ids.len(),
            "dateReleased": format!("{released}T17:00:00.5Z"), "vulnerabilities": entries});
        self.put("/kev.json", catalog.to_string(), just_now());
    }

    /// A file with no date inside, so that only the redirect dates it.
    pub fn publish_epss(&mut self, day: &str, id: &str, score: f64) {
        let scores = format!("cve,epss,percentile\n{id},{score},0.5\n");
        self.put(&format!("/epss/epss_scores-{day}.csv.gz"), gzip(scores.as_bytes()), just_now());
    }

    pub fn answer(&mut self, seen: &Seen) -> Answer {
        let path = percent_encoding::percent_decode_str(seen.path()).decode_utf8().unwrap();
        match &*path {
            "/nvd/api/cves/2.0" | "/nvd/api/cvehistory/2.0" => self.answer_nvd(seen),
            "/github/advisories" => self.answer_ghsa(seen),
            "/github/releases" => self.answer_releases(seen),
            "/epss/epss_scores-current.csv.gz" => {
                match self.objects.keys().rfind(|path| path.starts_with("/epss/")) {
                    Some(newest) => Answer::status(302).header("location", newest),
                    None => Answer::status(404),
                }
            }
            path => self.objects.get(path).map_or(Answer::status(404), |object| {
                let date = object.written_at.format("%a, %d %b %Y %H:%M:%S GMT");
                Answer::tagged(seen, object.bytes.clone()).header("last-modified", date)
            }),
        }
    }
}

pub type Services = Stateful<World>;

impl Services {
    pub fn start() -> Self {
        Self::of(World { nvd_page_size: 2000, ghsa_page_size: 100, ..World::default() }, World::answer)
    }

    /// A config that points every source here. `extra` holds lines such as `nvd.window = "1d"`.
    pub fn config(&self, extra: &str) -> String {
        let urls = [
            ("nvd.api_url", "/nvd/api"),
            ("nvd.feed_url", "/nvd/feeds"),
            ("github.api_url", "/github"),
            ("osv.url", "/osv"),
            ("cvelist.url", "/cvelist"),
            ("cvelist.releases_url", "/github/releases"),
            ("kev.url", "/kev.json"),
            ("epss.url", "/epss/epss_scores-current.csv.gz"),
        ];
        let urls = urls.map(|(key, path)| format!("{key} = \"{}\"\n", self.server.url(path))).concat();
        format!("{urls}{extra}\n{QUICK_HTTP}")
    }
}

pub fn hours_ago(hours: i64) -> Time {
    time::now().trunc_subsecs(0) - TimeDelta::hours(hours)
}

/// Now, rounded up: `Last-Modified` has whole seconds, and tests do not wait for the next.
pub fn just_now() -> Time {
    time::now().trunc_subsecs(0) + TimeDelta::seconds(1)
}

fn zip(entries: impl IntoIterator<Item = (String, Vec<u8>)>) -> Vec<u8> {
    zip_with(Default::default(), &Vec::from_iter(entries))
}

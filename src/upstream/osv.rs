//! The OSV bucket: for each ecosystem a zip, a list of stamps, and the records one by one.

use std::io::BufRead;

use anyhow::{Context, Result};
use foldhash::HashSet;
use itertools::Itertools;
use reqwest::StatusCode;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::download::{examine, record_ids};
use super::http::Http;
use super::{Fetched, HttpError, Payload, Reply, Request, known_url, url_under};
use crate::advisory::package::{base_ecosystem, osv_ecosystem};
use crate::time::{self, Time};

/// The folder of records with no ecosystem, where withdrawn ones often go.
pub const EMPTY: &str = "[EMPTY]";

const LANGUAGE_ECOSYSTEMS: [&str; 14] = [
    "CRAN",
    "GitHub Actions",
    "Go",
    "Hackage",
    "Hex",
    "Maven",
    "NuGet",
    "Packagist",
    "Pub",
    "PyPI",
    "RubyGems",
    "SwiftURL",
    "crates.io",
    "npm",
];

/// The `[osv]` section of the config.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OsvConfig {
    pub url: Url,
    /// By default, the language ecosystems.
    pub ecosystems: Option<Vec<String>>,
    /// The most requests in flight.
    pub parallelism: usize,
    /// The zip is taken when more records than this changed, and more than one in fifty.
    pub zip_threshold: usize,
}

impl Default for OsvConfig {
    fn default() -> Self {
        let url = known_url("https://storage.googleapis.com/osv-vulnerabilities");
        Self { url, ecosystems: None, parallelism: 16, zip_threshold: 250 }
    }
}

impl OsvConfig {
    /// The folders to follow. `pypi` and `pip` are `PyPI`, and `Alpine:v3.17` is under `Alpine`.
    pub fn folders(&self) -> Vec<String> {
        let folder = |name: &String| {
            let name = osv_ecosystem(base_ecosystem(name.trim()));
            LANGUAGE_ECOSYSTEMS
                .into_iter()
                .find(|known| known.eq_ignore_ascii_case(name))
                .unwrap_or(name)
                .to_owned()
        };
        match &self.ecosystems {
            Some(chosen) => chosen.iter().map(folder).unique().collect(),
            None => LANGUAGE_ECOSYSTEMS.map(str::to_owned).into(),
        }
    }
}

/// A folder's `modified_id.csv`: the stamp of every record in it.
#[derive(Debug)]
pub struct List {
    text: String,
    pub produced_at: Option<Time>,
}

impl List {
    /// Each id with its stamp. A stamp that cannot be read equals no other.
    pub fn rows(&self) -> impl Iterator<Item = (&str, Option<Time>)> {
        self.text
            .lines()
            .filter_map(|line| line.split_once(','))
            .map(|(stamp, id)| (id.trim(), time::parse(stamp)))
    }
}

#[derive(Debug)]
pub struct Zip {
    pub ids: Vec<String>,
    pub payload: Payload,
}

#[derive(Debug)]
pub struct Record {
    pub modified_at: Option<Time>,
    pub payload: Payload,
}

/// Where the top-level list says that a record is.
#[derive(Clone, Debug)]
pub struct Place {
    pub folder: String,
    pub id: String,
    pub modified_at: Option<Time>,
}

pub struct Osv {
    http: Http,
    url: Url,
}

impl Osv {
    pub fn new(http: &Http, config: &OsvConfig) -> Self {
        Self { http: http.clone(), url: config.url.clone() }
    }

    fn get(&self, path: &[&str]) -> Request {
        Request::get(url_under(&self.url, path))
    }

    pub async fn ecosystems(&self) -> Result<Vec<String>, HttpError> {
        let reply = self.http.send(self.get(&["ecosystems.txt"])).await?.accepted()?;
        Ok(reply.body.lines().map_while(Result::ok).collect())
    }

    pub async fn list(&self, folder: &str, etag: Option<&str>) -> Result<Fetched<List>, HttpError> {
        let read = |reply: Reply| {
            if let Some(bodiless) = Fetched::without_body(&reply)? {
                return Ok(bodiless);
            }
            let text = String::from_utf8_lossy(&reply.body).into_owned();
            // A proxy's error page, or a list that stops within a stamp, would pass for a short list.
            let mut lines = text.lines().filter(|line| !line.trim().is_empty());
            if let Some(line) =
                lines.find(|line| !line.starts_with(|c: char| c.is_ascii_digit()) || !line.contains(','))
            {
                return Err(reply.unusable(format!("a line is not a stamp and an id: {line}")));
            }
            Ok(Fetched::Changed(
                List { text, produced_at: reply.last_modified() },
                reply.etag().map(Into::into),
            ))
        };
        self.http.send_and_read(self.get(&[folder, "modified_id.csv"]).etag(etag), read).await
    }

    pub async fn zip(&self, folder: &str, etag: Option<&str>) -> Result<Fetched<Zip>, HttpError> {
        let read = |reply: Reply| async move {
            if let Some(bodiless) = Fetched::without_body(&reply)? {
                return Ok(bodiless);
            }
            let (ids, etag) = (examine(&reply, record_ids).await?, reply.etag().map(Into::into));
            Ok(Fetched::Changed(Zip { ids, payload: Payload::stored(reply) }, etag))
        };
        self.http.download(self.get(&[folder, "all.zip"]).etag(etag), read).await
    }

    /// `None` if the record is not there, or not yet.
    pub async fn record(&self, folder: &str, id: &str) -> Result<Option<Record>, HttpError> {
        #[derive(Deserialize)]
        struct Key {
            #[serde(default)]
            modified: Value,
        }
        let read = |reply: Reply| {
            if reply.status == StatusCode::NOT_FOUND {
                return Ok(None);
            }
            let modified_at = reply.json::<Key>()?.modified.as_str().and_then(time::parse);
            Ok(Some(Record { modified_at, payload: Payload::stored(reply) }))
        };
        self.http.send_and_read(self.get(&[folder, &format!("{id}.json")]), read).await
    }

    /// Looks ids up in the top-level list, which is too long to hold. A mirror may have none.
    pub async fn places(&self, ids: &HashSet<String>) -> Result<Vec<Place>, HttpError> {
        let read = |reply: Reply| async move {
            if reply.status == StatusCode::NOT_FOUND {
                return Ok(Vec::new());
            }
            let ids = ids.clone();
            examine(&reply, move |file| find_places(file, &ids)).await
        };
        self.http.download(self.get(&["modified_id.csv"]), read).await
    }
}

fn find_places(list: impl BufRead, ids: &HashSet<String>) -> Result<Vec<Place>> {
    let mut places = Vec::new();
    for line in list.lines() {
        let line = line?;
        if line.trim().is_empty() {
            continue;
        }
        let (stamp, path) = line.split_once(',').context("a line is not a stamp and a path")?;
        if let Some((folder, id)) = path.trim().split_once('/')
            && ids.contains(id)
        {
            places.push(Place { folder: folder.into(), id: id.into(), modified_at: time::parse(stamp) });
        }
    }
    Ok(places)
}

//! The CVE List v5 repository: a daily baseline among its releases, a log of changes, and the records.

use std::fs::File;
use std::io::BufReader;
use std::time::Duration;

use anyhow::Result;
use chrono::{NaiveDate, NaiveTime};
use reqwest::StatusCode;
use serde::Deserialize;
use serde_json::Value;
use tempfile::TempPath;
use url::Url;
use zip::ZipArchive;

use super::download::{examine, record_ids};
use super::github::GitHub;
use super::http::Http;
use super::{Fetched, HttpError, Payload, Reply, Request, known_url, url_under};
use crate::time::{self, Time};

/// The `[cvelist]` section of the config.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CveListConfig {
    /// The root of the repository's files.
    pub url: Url,
    pub releases_url: Url,
    /// How far before the watermark the log is read again.
    #[serde(deserialize_with = "time::duration")]
    pub overlap: Duration,
    /// The most requests in flight.
    pub parallelism: usize,
    /// The baseline is taken when more records than this changed.
    pub baseline_threshold: usize,
}

impl Default for CveListConfig {
    fn default() -> Self {
        Self {
            url: known_url("https://raw.githubusercontent.com/CVEProject/cvelistV5/main"),
            releases_url: known_url("https://api.github.com/repos/CVEProject/cvelistV5/releases"),
            overlap: Duration::from_hours(24),
            parallelism: 8,
            baseline_threshold: 5000,
        }
    }
}

/// A zip of every record as it stood at one midnight.
#[derive(Debug)]
pub struct Baseline {
    pub name: String,
    pub produced_at: Time,
    url: Url,
}

/// One entry of `deltaLog.json`.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Delta {
    pub fetch_time: Time,
    #[serde(default)]
    new: Vec<Change>,
    #[serde(default)]
    updated: Vec<Change>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Change {
    cve_id: String,
    date_updated: Option<String>,
}

impl Delta {
    /// The id and new stamp of each record that changed.
    pub fn changes(&self) -> impl Iterator<Item = (&str, Option<Time>)> {
        let changes = self.new.iter().chain(&self.updated);
        changes.map(|change| (change.cve_id.as_str(), change.date_updated.as_deref().and_then(time::parse)))
    }
}

pub struct CveList {
    http: Http,
    github: GitHub,
    config: CveListConfig,
}

impl CveList {
    /// `github` lists the releases. Its login is used only if they are on its host.
    pub fn new(http: &Http, github: GitHub, config: &CveListConfig) -> Self {
        Self { http: http.clone(), github, config: config.clone() }
    }

    pub async fn newest_baseline(&self) -> Result<Baseline, HttpError> {
        #[derive(Deserialize)]
        struct Release {
            published_at: Option<Time>,
            assets: Vec<Asset>,
        }
        #[derive(Deserialize)]
        struct Asset {
            name: String,
            browser_download_url: Url,
        }
        let reply = self.github.send(Request::get(self.config.releases_url.clone())).await?;
        let releases: Vec<Release> = reply.json()?;
        let baselines = releases.into_iter().flat_map(|release| {
            release.assets.into_iter().filter_map(move |Asset { name, browser_download_url: url }| {
                let (day, _) = name.split_once("_all_CVEs_at_midnight.zip")?;
                let midnight = day.parse::<NaiveDate>().ok()?.and_time(NaiveTime::MIN).and_utc();
                // A name can be a day ahead of its release.
                let produced_at = release.published_at.map_or(midnight, |published| published.min(midnight));
                Some(Baseline { name, produced_at, url })
            })
        });
        let newest = baselines.max_by_key(|baseline| baseline.produced_at);
        newest.ok_or_else(|| reply.unusable("no release has an asset named *_all_CVEs_at_midnight.zip.zip"))
    }

    /// The zip of records, and their ids.
    pub async fn baseline(&self, baseline: &Baseline) -> Result<(Payload, Vec<String>), HttpError> {
        let read = |mut reply: Reply| async move {
            if let Some(inner) = examine(&reply, inner_zip).await? {
                reply.file = Some(inner);
            }
            let mut ids = examine(&reply, record_ids).await?;
            ids.retain(|id| id.starts_with("CVE-"));
            Ok((Payload::new(reply, Some(baseline.produced_at)), ids))
        };
        self.http.download(Request::get(baseline.url.clone()), read).await
    }

    /// The log, and a time up to which it is complete.
    pub async fn log(&self, etag: Option<&str>) -> Result<(Fetched<Vec<Delta>>, Time), HttpError> {
        let read = |reply: Reply| {
            let reply = reply.accepted()?;
            let log = match Fetched::without_body(&reply)? {
                Some(bodiless) => bodiless,
                None => Fetched::Changed(reply.json()?, reply.etag().map(Into::into)),
            };
            Ok((log, reply.produced_at()))
        };
        let request = Request::get(url_under(&self.config.url, ["cves", "deltaLog.json"])).etag(etag);
        self.http.send_and_read(request, read).await
    }

    /// A record with its stamp; `None` if it is not there, or not yet.
    pub async fn record(&self, id: &str) -> Result<Option<(Payload, Option<Time>)>, HttpError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Key {
            #[serde(default)]
            cve_metadata: Value,
        }
        let mut parts = id.split('-').skip(1);
        let (year, number) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
        let thousands = format!("{}xxx", number.parse::<u64>().unwrap_or_default() / 1000);
        let url = url_under(&self.config.url, ["cves", year, &thousands, &format!("{id}.json")]);
        let read = |reply: Reply| {
            if reply.status == StatusCode::NOT_FOUND {
                return Ok(None);
            }
            let modified_at = reply.json::<Key>()?.cve_metadata["dateUpdated"].as_str().and_then(time::parse);
            Ok(Some((Payload::live(reply), modified_at)))
        };
        self.http.send_and_read(Request::get(url), read).await
    }
}

/// The baseline is a zip in a zip, and the inner one must be a file of its own to be read in parallel.
fn inner_zip(file: BufReader<File>) -> Result<Option<TempPath>> {
    let mut outer = ZipArchive::new(file)?;
    let Some(index) = outer.index_for_name("cves.zip") else { return Ok(None) };
    let mut inner = tempfile::NamedTempFile::new()?;
    std::io::copy(&mut outer.by_index(index)?, &mut inner)?;
    Ok(Some(inner.into_temp_path()))
}

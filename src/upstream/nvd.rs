//! NVD: the paged 2.0 API, for CVEs and their change history, and the feeds.

use std::io::{BufRead, BufReader};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Context, Result};
use chrono::SecondsFormat;
use flate2::bufread::MultiGzDecoder;
use reqwest::StatusCode;
use reqwest::header::HeaderName;
use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};
use url::Url;

use super::download::examine;
use super::http::{Http, Manners, Throttle};
use super::{Credential, HttpError, Payload, Reply, Request, known_url, url_under};
use crate::time::{self, Time};

/// The `[nvd]` section of the config.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NvdConfig {
    pub api_url: Url,
    pub feed_url: Url,
    /// How far before the watermark a run starts.
    #[serde(deserialize_with = "time::duration")]
    pub overlap: Duration,
    /// The most new time that one window covers.
    #[serde(deserialize_with = "time::duration")]
    pub window: Duration,
    /// How often the feeds are loaded again.
    #[serde(deserialize_with = "time::duration")]
    pub reload_interval: Duration,
    /// A window with more records than this is taken from the feeds.
    pub huge_window: u64,
    /// The pause between API requests. By default NVD gets what it asks for, and a mirror none.
    #[serde(deserialize_with = "time::duration")]
    pub request_interval: Option<Duration>,
    /// Whether to keep the CVE change history too.
    pub history: bool,
}

impl Default for NvdConfig {
    fn default() -> Self {
        Self {
            api_url: known_url("https://services.nvd.nist.gov/rest/json"),
            feed_url: known_url("https://nvd.nist.gov/feeds/json/cve/2.0"),
            overlap: Duration::from_hours(24),
            window: Duration::from_hours(48),
            reload_interval: Duration::from_hours(7 * 24),
            huge_window: 40_000,
            request_interval: None,
            history: false,
        }
    }
}

/// The API refuses a longer span of dates.
pub const LONGEST_WINDOW: Duration = Duration::from_hours(120 * 24);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Endpoint {
    Cves,
    History,
}

/// One page, of which only the keys are read here.
#[derive(Debug)]
pub struct Page {
    pub total: u64,
    /// The id of each record or change, if it has one.
    pub ids: Vec<Option<String>>,
    /// The newest of their stamps.
    pub newest_at: Option<Time>,
    pub payload: Payload,
}

/// What a feed's `.meta` file says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FeedMeta {
    pub produced_at: Time,
    /// Of the unpacked JSON, in lower case.
    pub sha256: String,
}

#[derive(Debug)]
pub struct Feed {
    pub meta: FeedMeta,
    pub payload: Payload,
    /// Empty unless asked for.
    pub ids: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope {
    total_results: u64,
    #[serde(alias = "cveChanges", default)]
    vulnerabilities: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    #[serde(alias = "change")]
    cve: Option<Key>,
}

/// A record with a bad id is the parser's to set aside, and must not fail its page.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Key {
    #[serde(alias = "cveChangeId", default)]
    id: Value,
    #[serde(default)]
    last_modified: Value,
    /// Of a change.
    #[serde(default)]
    created: Value,
}

impl Envelope {
    fn ids(self) -> impl Iterator<Item = Option<String>> {
        self.vulnerabilities.into_iter().map(|item| Some(item.cve?.id.as_str()?.to_owned()))
    }
}

pub struct Nvd {
    config: NvdConfig,
    api: Http,
    feeds: Http,
    key: Option<Credential>,
    page_cap: AtomicU64,
}

impl Nvd {
    pub fn new(http: &Http, config: &NvdConfig, key: Option<&str>) -> Result<Self> {
        let asked = match (config.api_url.host() == NvdConfig::default().api_url.host(), key) {
            (false, _) => Duration::ZERO,
            (true, None) => Duration::from_secs(6),
            (true, Some(_)) => Duration::from_millis(700),
        };
        let interval = config.request_interval.unwrap_or(asked);
        let key = key.map(|key| Credential::new(&config.api_url, HeaderName::from_static("apikey"), key));
        Ok(Self {
            config: config.clone(),
            api: http.for_service(Manners { interval, throttle, ..Manners::default() }),
            feeds: http.clone(),
            key: key.transpose().context("cannot use NVD_API_KEY")?,
            page_cap: u64::MAX.into(),
        })
    }

    /// The page at `offset` of what changed between two times, both included, or of everything.
    pub async fn page(
        &self,
        endpoint: Endpoint,
        between: Option<(Time, Time)>,
        offset: u64,
    ) -> Result<Page, HttpError> {
        let (path, start_name, end_name, largest) = match endpoint {
            Endpoint::Cves => ("cves", "lastModStartDate", "lastModEndDate", 2000),
            Endpoint::History => ("cvehistory", "changeStartDate", "changeEndDate", 5000),
        };
        let mut request =
            Request::get(url_under(&self.config.api_url, [path, "2.0"])).credential(self.key.clone());
        if let Some((start, end)) = between {
            let date = |time: Time| time.to_rfc3339_opts(SecondsFormat::Millis, true);
            request = request.query(start_name, date(start)).query(end_name, date(end));
        }
        loop {
            let size = self.page_cap.load(Relaxed).min(largest);
            let request = request.clone().query("startIndex", offset).query("resultsPerPage", size);
            let read = |reply: Reply| match page_cap(&reply) {
                Some(cap) if (1..size).contains(&cap) => {
                    self.page_cap.store(cap, Relaxed);
                    Ok(None)
                }
                _ => read_page(reply, offset).map(Some),
            };
            if let Some(page) = self.api.send_and_read(request, read).await? {
                return Ok(page);
            }
        }
    }

    /// `name` is a year or `modified`. `None` if there is no such feed, or none for us.
    pub async fn meta(&self, name: &str) -> Result<Option<FeedMeta>, HttpError> {
        let read = |reply: Reply| {
            if !reply.status.is_success() {
                return Ok(None);
            }
            let text = String::from_utf8_lossy(&reply.body);
            let field = |key| text.lines().find_map(|line| line.strip_prefix(key)).map(str::trim);
            match (field("lastModifiedDate:").and_then(time::parse), field("sha256:")) {
                (Some(produced_at), Some(hash)) if hash.len() == 64 => {
                    Ok(Some(FeedMeta { produced_at, sha256: hash.to_lowercase() }))
                }
                _ => Err(reply.unusable("it has no lastModifiedDate or no sha256")),
            }
        };
        self.feeds.send_and_read(self.feed_request(name, "meta"), read).await
    }

    /// A feed whose content matches its `.meta`.
    pub async fn feed(&self, name: &str, meta: &FeedMeta, wants_ids: bool) -> Result<Feed, HttpError> {
        let check = |reply: Reply| async move {
            let sha256 = examine(&reply, unpacked_sha256).await?;
            // The feed may have been replaced since its `.meta` was read.
            let meta = if sha256 == meta.sha256 { Some(meta.clone()) } else { self.meta(name).await? };
            let Some(meta) = meta.filter(|meta| meta.sha256 == sha256) else {
                return Err(reply.unusable("its SHA-256 is not the one in its .meta file"));
            };
            let ids = if wants_ids { examine(&reply, feed_ids).await? } else { Vec::new() };
            Ok(Feed { payload: Payload::new(reply, Some(meta.produced_at)), meta, ids })
        };
        self.feeds.download(self.feed_request(name, "json.gz"), check).await
    }

    fn feed_request(&self, name: &str, extension: &str) -> Request {
        Request::get(url_under(&self.config.feed_url, [format!("nvdcve-2.0-{name}.{extension}")]))
    }
}

fn read_page(reply: Reply, offset: u64) -> Result<Page, HttpError> {
    if reply.header("message").is_some_and(|message| message.contains("apiKey")) && !reply.status.is_success()
    {
        return Err(reply.refusal_with("NVD_API_KEY is wrong or not yet activated; correct it or unset it"));
    }
    let envelope: Envelope = reply.json()?;
    let total = envelope.total_results;
    let keys = envelope.vulnerabilities.iter().filter_map(|item| item.cve.as_ref());
    let newest_at =
        keys.filter_map(|key| time::parse(key.last_modified.as_str().or(key.created.as_str())?)).max();
    let ids: Vec<_> = envelope.ids().collect();
    if ids.is_empty() && offset < total {
        return Err(reply.unusable(format!("the page at {offset} of {total} records is empty")));
    }
    Ok(Page { total, ids, newest_at, payload: Payload::live(reply) })
}

fn page_cap(reply: &Reply) -> Option<u64> {
    let (_, rest) = reply.header("message")?.split_once("resultsPerPage parameter cannot exceed")?;
    rest.rsplit(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse().ok())
}

/// The limit is on a rolling 30 seconds, and 403 is the older way to say so.
fn throttle(reply: &Reply) -> Option<Throttle> {
    let is_throttled = matches!(
        reply.status,
        StatusCode::FORBIDDEN | StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE
    );
    is_throttled.then_some(Throttle::Fixed(Duration::from_secs(30)))
}

fn unpacked_sha256(file: impl BufRead) -> Result<String> {
    let (mut json, mut hash) = (BufReader::with_capacity(1 << 18, MultiGzDecoder::new(file)), Sha256::new());
    loop {
        let chunk = json.fill_buf().context("it is not a whole gzip file")?;
        if chunk.is_empty() {
            return Ok(hex::encode(hash.finalize()));
        }
        hash.update(chunk);
        let length = chunk.len();
        json.consume(length);
    }
}

fn feed_ids(file: impl BufRead) -> Result<Vec<String>> {
    let envelope: Envelope = serde_json::from_reader(BufReader::new(MultiGzDecoder::new(file)))?;
    Ok(envelope.ids().flatten().collect())
}

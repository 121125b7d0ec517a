//! Sources that are one file, replaced whole: CISA's KEV catalog and the day's EPSS scores.

use std::io::Read;

use flate2::bufread::MultiGzDecoder;
use serde::Deserialize;
use serde::de::IgnoredAny;
use url::Url;

use super::http::Http;
use super::{HttpError, Payload, Reply, Request, known_url};
use crate::digest::sha256_hex;
use crate::input::MAX_RECORD_BYTES;

/// The `[kev]` section of the config.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct KevConfig {
    pub url: Url,
}

impl Default for KevConfig {
    fn default() -> Self {
        Self {
            url: known_url(
                "https://www.cisa.gov/sites/default/files/feeds/known_exploited_vulnerabilities.json",
            ),
        }
    }
}

/// The `[epss]` section of the config.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EpssConfig {
    pub url: Url,
}

impl Default for EpssConfig {
    fn default() -> Self {
        Self { url: known_url("https://epss.empiricalsecurity.com/epss_scores-current.csv.gz") }
    }
}

#[derive(Debug)]
pub struct Catalog {
    pub etag: Option<String>,
    /// Tells an unchanged file from a server that sends no ETag.
    pub sha256: String,
    pub payload: Payload,
}

/// The file, or `None` if it still has `etag`.
pub async fn fetch(http: &Http, url: &Url, etag: Option<&str>) -> Result<Option<Catalog>, HttpError> {
    let read = |reply: Reply| {
        let reply = reply.accepted()?;
        if reply.is_unchanged() {
            return Ok(None);
        }
        match reply.body.first() {
            None => return Err(reply.unusable("it is empty")),
            Some(b'<') => return Err(reply.unusable("it is a web page, not the data")),
            Some(b'{') => drop(reply.json::<IgnoredAny>()?),
            Some(0x1f) => {
                // What is larger than this, import refuses.
                let mut text = MultiGzDecoder::new(&*reply.body).take(MAX_RECORD_BYTES as u64);
                let unpacked = std::io::copy(&mut text, &mut std::io::sink());
                unpacked.map_err(|error| reply.unusable(format!("it is not a whole gzip file: {error}")))?;
            }
            Some(_) => {}
        }
        let (etag, sha256) = (reply.etag().map(Into::into), sha256_hex(&reply.body));
        Ok(Some(Catalog { etag, sha256, payload: Payload::stored(reply) }))
    };
    http.send_and_read(Request::get(url.clone()).etag(etag), read).await
}

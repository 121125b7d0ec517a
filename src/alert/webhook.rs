//! A webhook delivery on the wire: its signature, its headers and its payload.

use anyhow::{Result, bail};
use axum::http::HeaderMap;
use axum::http::header::CONTENT_TYPE;
use bytes::Bytes;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use super::tables::Observation;
use super::{Envelope, Kind, host};
use crate::time::{self, Time};

const SECRET: &str = "VULNLAKE_WEBHOOK_SECRET";
const PREVIOUS_SECRET: &str = "VULNLAKE_WEBHOOK_SECRET_PREVIOUS";
/// No signature covers the headers, so what is kept of them is bounded.
const MAX_HEADER_BYTES: usize = 200;

/// The secrets that a delivery may be signed with: two during a rotation.
#[derive(Clone)]
pub struct Secrets(Vec<Hmac<Sha256>>);

/// What `X-Hub-Signature-256` claims.
#[derive(Debug)]
pub struct Signature(Vec<u8>);

impl Signature {
    pub fn of(headers: &HeaderMap) -> Option<Self> {
        hex::decode(header(headers, "x-hub-signature-256")?.strip_prefix("sha256=")?).ok().map(Self)
    }
}

impl Secrets {
    pub fn from_env() -> Result<Self> {
        let read = |name| std::env::var(name).ok().filter(|secret| !secret.trim().is_empty());
        let Some(current) = read(SECRET) else {
            bail!("set {SECRET} to the webhook's secret; unsigned deliveries are never taken");
        };
        Self::new([current].into_iter().chain(read(PREVIOUS_SECRET)))
    }

    fn new(secrets: impl Iterator<Item = String>) -> Result<Self> {
        // A secret read from a file often ends in a line break that GitHub's copy lacks.
        let keyed =
            secrets.map(|secret| Hmac::new_from_slice(secret.trim_end_matches(['\r', '\n']).as_bytes()));
        Ok(Self(keyed.collect::<Result<_, _>>()?))
    }

    /// Compares in constant time.
    pub fn have_signed(&self, body: &[u8], signature: &Signature) -> bool {
        self.0.iter().any(|keyed| keyed.clone().chain_update(body).verify_slice(&signature.0).is_ok())
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok().filter(|value| (1..=MAX_HEADER_BYTES).contains(&value.len()))
}

/// A delivery whose signature has been checked.
#[derive(Debug)]
pub struct Delivery {
    received_at: Time,
    enterprise_host: Option<String>,
    hook_id: String,
    id: String,
    event: Option<String>,
    payload: Bytes,
}

impl Delivery {
    /// `None` if it has no delivery id.
    pub fn new(headers: &HeaderMap, body: Bytes) -> Option<Self> {
        let is_form =
            header(headers, CONTENT_TYPE.as_str()).is_some_and(|kind| kind.contains("x-www-form-urlencoded"));
        let field =
            is_form.then(|| form_urlencoded::parse(&body).find(|(name, _)| name == "payload")).flatten();
        Some(Self {
            received_at: time::now(),
            enterprise_host: header(headers, "x-github-enterprise-host").map(str::to_ascii_lowercase),
            hook_id: header(headers, "x-github-hook-id").unwrap_or("unknown").into(),
            id: header(headers, "x-github-delivery")?.into(),
            event: header(headers, "x-github-event").map(String::from),
            payload: field.map(|(_, json)| Bytes::from(json.into_owned())).unwrap_or(body.clone()),
        })
    }

    pub fn observation(&self) -> Observation<'_> {
        let envelope = Envelope {
            kind: Kind::Webhook,
            observed_at: self.received_at,
            delivery_id: Some(self.id.as_str().into()),
            event_name: self.event.as_deref().map(Into::into),
            body: Some(&self.payload),
            ..Envelope::default()
        };
        let row = envelope.parse();
        // Only Enterprise Server names itself in a header. A GHE.com tenant shows in its links.
        let linked = || {
            let of_repository = || crate::json::salvage(&self.payload, &["repository", "html_url"]);
            let of_sender = || crate::json::salvage(&self.payload, &["sender", "html_url"]);
            let link = row.html_url.as_deref().map(String::from).or_else(of_repository).or_else(of_sender)?;
            host::of_link(&link).filter(|host| host.ends_with(".ghe.com")).map(String::from)
        };
        let host = self.enterprise_host.clone().or_else(linked).unwrap_or_else(|| "github.com".into());
        Observation { hook_scope: Some(format!("{host}/{}", self.hook_id).into()), ..row }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn githubs_own_example_verifies_under_either_secret() {
        let signature =
            hex::decode("757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17").unwrap();
        let secrets =
            Secrets::new(["another", "It's a Secret to Everybody"].into_iter().map(String::from)).unwrap();
        assert!(secrets.have_signed(b"Hello, World!", &Signature(signature.clone())));
        assert!(!secrets.have_signed(b"Hello, World?", &Signature(signature.clone())));
        assert!(!secrets.have_signed(b"Hello, World!", &Signature(signature[..16].to_vec())));
    }
}

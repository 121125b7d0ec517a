//! Logging in as a GitHub App: a signed JWT buys an installation's token, which is renewed before it ends.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow, bail};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use chrono::{DateTime, TimeDelta, Utc};
use reqwest::{Method, StatusCode};
use ring::rand::SystemRandom;
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use rustls_pki_types::PrivateKeyDer;
use rustls_pki_types::pem::PemObject;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::Mutex;
use url::Url;

use super::github::{GitHubConfig, Scope, with_api_headers};
use super::http::Http;
use super::{Credential, HttpError, Reply, Request, url_under};

const RENEWAL_MARGIN: TimeDelta = TimeDelta::minutes(5);

pub(super) struct App {
    id: u64,
    key: RsaKeyPair,
    api_url: Url,
    installation_id: Option<u64>,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    installations: HashMap<Scope, u64>,
    tokens: HashMap<u64, (Credential, DateTime<Utc>)>,
}

#[derive(Deserialize)]
struct Installation {
    id: u64,
}

#[derive(Deserialize)]
struct Grant {
    token: String,
    expires_at: DateTime<Utc>,
}

impl App {
    pub fn new(config: &GitHubConfig, pem: &[u8]) -> Result<Self> {
        // The PEM reader's errors can quote the key.
        let der = PrivateKeyDer::from_pem_reader(crate::text::decoded(pem))
            .map_err(|_| anyhow!("it is not a PEM private key; use the .pem file from the App's settings"))?;
        let key = match der {
            PrivateKeyDer::Pkcs1(der) => RsaKeyPair::from_der(der.secret_pkcs1_der()),
            PrivateKeyDer::Pkcs8(der) => RsaKeyPair::from_pkcs8(der.secret_pkcs8_der()),
            _ => bail!("it is not an RSA key"),
        };
        Ok(Self {
            id: config.app_id.context("[github] has no app_id")?,
            key: key.map_err(|cause| anyhow!("it is not a usable RSA key: {cause}"))?,
            api_url: config.api_url.clone(),
            installation_id: config.installation_id,
            known: Mutex::default(),
        })
    }

    pub async fn credential(&self, http: &Http, scope: &Scope) -> Result<Credential, HttpError> {
        if *scope == Scope::App {
            return self.jwt();
        }
        // Held across the requests, so that concurrent callers share one new token.
        let mut known = self.known.lock().await;
        let installation = match self.installation_id.or(known.installations.get(scope).copied()) {
            Some(id) => id,
            None => self.find_installation(http, scope).await?,
        };
        known.installations.insert(scope.clone(), installation);
        if let Some((token, expires_at)) = known.tokens.get(&installation)
            && Utc::now() + RENEWAL_MARGIN < *expires_at
        {
            return Ok(token.clone());
        }
        let reply =
            self.ask(http, Method::POST, &format!("app/installations/{installation}/access_tokens")).await?;
        let grant: Grant = reply.json()?;
        let token = Credential::bearer(&self.api_url, &grant.token).map_err(|error| reply.unusable(error))?;
        known.tokens.insert(installation, (token.clone(), grant.expires_at));
        Ok(token)
    }

    pub async fn forget(&self, scope: &Scope) {
        let mut known = self.known.lock().await;
        if let Some(installation) = known.installations.get(scope).copied() {
            known.tokens.remove(&installation);
        }
    }

    async fn find_installation(&self, http: &Http, scope: &Scope) -> Result<u64, HttpError> {
        let path = match scope {
            Scope::Organization(name) => format!("orgs/{name}/installation"),
            Scope::Repository(name) => format!("repos/{name}/installation"),
            Scope::Any | Scope::App => {
                let reply = self.ask(http, Method::GET, "app/installations").await?;
                let first = reply.json::<Vec<Installation>>()?.first().map(|installation| installation.id);
                return first.ok_or_else(|| reply.unusable("the GitHub App is not installed anywhere"));
            }
        };
        Ok(self.ask(http, Method::GET, &path).await?.json::<Installation>()?.id)
    }

    async fn ask(&self, http: &Http, method: Method, path: &str) -> Result<Reply, HttpError> {
        let request = Request::new(method, url_under(&self.api_url, path.split('/')));
        let reply = http.send(with_api_headers(request).credential(Some(self.jwt()?))).await?;
        match reply.status {
            StatusCode::UNAUTHORIZED => Err(reply.refusal_with("check app_id, the App's key and the clock")),
            // Not a refusal: callers must never take this 404 for an answer about what they asked for.
            StatusCode::NOT_FOUND => Err(reply.unusable("the GitHub App is not installed there")),
            _ => Ok(reply),
        }
    }

    fn jwt(&self) -> Result<Credential, HttpError> {
        let failed = || HttpError::Local {
            url: self.api_url.origin().ascii_serialization(),
            cause: "cannot sign with the GitHub App's key".into(),
        };
        // A minute is left on both sides of GitHub's ten, for clocks that differ.
        let now = Utc::now().timestamp();
        let claims = json!({"iss": self.id.to_string(), "iat": now - 60, "exp": now + 540});
        let parts = [json!({"alg": "RS256", "typ": "JWT"}), claims];
        let message = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let mut signature = vec![0; self.key.public().modulus_len()];
        self.key
            .sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), message.as_bytes(), &mut signature)
            .map_err(|_| failed())?;
        let jwt = format!("{message}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature));
        Credential::bearer(&self.api_url, &jwt).map_err(|_| failed())
    }
}

//! KEV and EPSS: one file each, imported only when it has changed.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use url::Url;

use super::attempt::{Ending, Kind, WHOLE};
use super::outbox::Delivery;
use super::run::Run;
use crate::upstream::catalog;
use crate::upstream::http::Http;

const FILE: &str = "file";

#[derive(Default, Deserialize, Serialize)]
struct Imported {
    etag: Option<String>,
    sha256: String,
}

pub async fn sync(run: &Run<'_>, http: &Http, url: &Url) -> Result<()> {
    let attempt = run.attempt(WHOLE, Kind::Load);
    let known: Imported = run.recall(FILE).unwrap_or_default();
    run.step("download", 0);
    let fetched = async {
        let mut notes = Vec::new();
        if let Some(file) = catalog::fetch(http, url, known.etag.as_deref()).await? {
            if file.sha256 != known.sha256 {
                let delivery =
                    Delivery { payload: Some(file.payload), must_hold_data: true, ..Delivery::of(&attempt) };
                run.send(0, delivery).await;
            }
            notes.push(run.note(FILE, Imported { etag: file.etag, sha256: file.sha256 }));
        }
        Ok((Ending::through(run.now), notes))
    };
    run.conclude(&attempt, fetched.await)
}

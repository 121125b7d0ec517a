//! Walks one list of alerts to its end. A page that has not changed costs no quota.

use std::collections::BTreeMap;

use anyhow::Result;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use url::Url;

use super::known::{Known, Observed};
use super::{Job, Target};
use crate::alert::AlertKey;
use crate::alert::Kind;
use crate::digest;
use crate::upstream::github::{GitHub, PAGE_SIZE};
use crate::upstream::repository::Repository;

/// A page as it was last received.
#[derive(Deserialize, Serialize)]
struct Page {
    url: Url,
    /// A repository's own list does not change with this, but its observations do.
    is_private: Option<bool>,
    etag: String,
    next: Option<Url>,
    /// Alert numbers by repository.
    alerts: BTreeMap<i64, Vec<i64>>,
    fingerprint: Option<i64>,
}

impl Page {
    fn keys(&self) -> impl Iterator<Item = AlertKey> {
        self.alerts.iter().flat_map(|(&repository_id, numbers)| {
            numbers.iter().map(move |&alert_number| AlertKey { repository_id, alert_number })
        })
    }

    /// Of its alerts as the lake has them. `None` if any body of one would be news.
    fn fingerprint_in(&self, known: &Known) -> Option<i64> {
        let each = self.keys().map(|key| known.alerts.get(&key)?.settled_fingerprint());
        each.collect::<Option<Vec<_>>>().map(digest::fingerprint)
    }

    /// Whether a 304 would tell all there is to know. It would not if the lake needs one of the
    /// bodies, nor for a full last page, which stays the same when a page appears after it.
    fn is_enough(&self, known: &Known, full_size: usize) -> bool {
        let may_hide_more = self.next.is_none() && self.keys().count() >= full_size;
        !may_hide_more && self.fingerprint.is_some() && self.fingerprint == self.fingerprint_in(known)
    }
}

impl Job<'_> {
    /// Records each alert of `repository`, or else of the organisation `target`, as present.
    /// Gives the errors of those that do not parse.
    pub(super) async fn list(
        &mut self,
        github: &GitHub,
        target: &Target,
        repository: Option<&Repository>,
    ) -> Result<Vec<String>> {
        let (path, subject) = match repository {
            Some(repository) => (repository.path("dependabot/alerts"), repository.id.to_string()),
            None => (format!("orgs/{target}/dependabot/alerts"), format!("orgs/{target}")),
        };
        let is_private = repository.and_then(|repository| repository.private);
        let mut pages = github.pages(github.oldest_first(&path));
        let (mut index, mut full_size, mut errors) = (0, PAGE_SIZE, Vec::new());
        while let Some(url) = pages.next_url().cloned() {
            let subject = format!("page/{subject}/{index}");
            let old = self.ledger.recall::<Page>(&subject).map(|(page, _)| page);
            let usable = old.as_ref().filter(|old| {
                let is_same = old.url == url && old.is_private == is_private;
                is_same && !self.is_full && old.is_enough(&self.ledger.known, full_size)
            });
            let (etag, next) = (usable.map(|old| old.etag.as_str()), usable.and_then(|old| old.next.clone()));
            let Some(reply) = pages.next_unless(etag, next).await? else { break };
            let keys: Vec<_> = match usable.filter(|_| reply.is_unchanged()) {
                Some(old) => old.keys().collect(),
                None => {
                    let (etag, next) = (reply.etag().unwrap_or_default().into(), reply.next_page()?);
                    let mut page =
                        Page { url, is_private, etag, next, alerts: BTreeMap::new(), fingerprint: None };
                    let error_count = errors.len();
                    for alert in reply.json::<Vec<Box<RawValue>>>()? {
                        let (key, error) = self.ledger.observe(Observed {
                            kind: Kind::Api200,
                            at: reply.requested_at,
                            repository: repository.cloned(),
                            body: Some(Bytes::copy_from_slice(alert.get().as_bytes())),
                            ..Observed::default()
                        });
                        page.alerts.entry(key.repository_id).or_default().push(key.alert_number);
                        errors.extend(error.map(|error| format!("alert {}: {error}", key.alert_number)));
                    }
                    page.fingerprint = page.fingerprint_in(&self.ledger.known);
                    let is_as_noted = old.is_some_and(|old| {
                        (&old.url, &old.etag, &old.next, old.fingerprint)
                            == (&page.url, &page.etag, &page.next, page.fingerprint)
                    });
                    if !page.etag.is_empty() && errors.len() == error_count && !is_as_noted {
                        self.ledger.note(subject, &page)?;
                    }
                    page.keys().collect()
                }
            };
            (index, full_size) = (index + 1, keys.len());
            self.progress.inc_length(keys.len() as u64);
            self.progress.inc(keys.len() as u64);
            self.present.extend(keys.into_iter().filter(|key| key.repository_id != 0));
            self.commit_if_due().await?;
        }
        Ok(errors)
    }
}

//! Observations as `import` reads them: lines of a log, and saved REST alerts and webhook payloads.

use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use memchr::memmem::Finder;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::payload::Repository;
use super::tables::Observation;
use super::{Envelope, Kind};
use crate::json::{self, Text, required_time};
use crate::time::Time;

/// The `hook_scope` of a saved payload, whose `delivery_id` is its own hash.
const SAVED_SCOPE: &str = "saved";

#[derive(Deserialize)]
struct Line<'a> {
    #[serde(borrow)]
    kind: Text<'a>,
    observed_at: Option<Text<'a>>,
    repository: Option<Repository<'a>>,
    alert_number: Option<i64>,
    hook_scope: Option<Text<'a>>,
    delivery_id: Option<Text<'a>>,
    event_name: Option<Text<'a>>,
    detail: Option<Text<'a>>,
    body: Option<&'a RawValue>,
}

/// Text that is kept whole, as evidence, because it could not be made an observation.
fn unreadable<'a>(bytes: &'a [u8], now: Time, error: &anyhow::Error) -> Observation<'a> {
    let row = Envelope { kind: Kind::Unreadable, observed_at: now, body: Some(bytes), ..Envelope::default() }
        .parse();
    Observation { error: Some(json::brief(error)), ..row }
}

/// One line of an observation log.
pub fn line(bytes: &[u8], now: Time) -> Observation<'_> {
    read_line(bytes).unwrap_or_else(|error| unreadable(bytes, now, &error))
}

/// What [`line`] gives, for the usual line whose last member is a sound `body`. Finding the end of a
/// body costs half as much as parsing it, so this assumes both ends, and the parses prove them right.
pub fn line_ending_in_body<'a>(bytes: &'a [u8], scratch: &'a mut Vec<u8>) -> Option<Observation<'a>> {
    static KEY: LazyLock<Finder> = LazyLock::new(|| Finder::new(br#""body":"#));
    let key = KEY.find(bytes).filter(|at| !bytes[..*at].ends_with(b"\\"))?;
    let start = json::skip_blanks(bytes, key + KEY.needle().len());
    let body = bytes[start..].strip_suffix(b"}")?.trim_ascii_end();
    scratch.clear();
    scratch.extend_from_slice(&bytes[..start]);
    scratch.extend_from_slice(b"null}");
    let line = serde_json::from_str(json::checked(scratch).ok()?).ok()?;
    let is_proved = |row: &Observation| row.github_state.is_some() && row.error.is_none();
    observation(line, Some(body)).ok().filter(is_proved)
}

fn read_line(bytes: &[u8]) -> Result<Observation<'_>> {
    let line: Line = serde_json::from_str(json::checked(bytes)?)?;
    let body = line.body.map(|body| body.get().as_bytes());
    observation(line, body)
}

fn observation<'a>(line: Line<'a>, body: Option<&'a [u8]>) -> Result<Observation<'a>> {
    let kind = Kind::named(line.kind.trim()).filter(|kind| *kind != Kind::Unreadable);
    let kind = kind.with_context(|| format!("{:?} is not a kind of observation", &*line.kind))?;
    let has_body = matches!(kind, Kind::Webhook | Kind::Api200);
    ensure!(!has_body || body.is_some(), "`body` is missing");
    ensure!(
        kind != Kind::Webhook || (line.hook_scope.is_some() && line.delivery_id.is_some()),
        "a webhook needs `hook_scope` and `delivery_id`"
    );
    let Repository { id, full_name, private } = line.repository.unwrap_or_default();
    let envelope = Envelope {
        kind,
        observed_at: required_time("observed_at", line.observed_at.as_ref())?,
        repository_id: id,
        repository_name: full_name,
        is_private: private,
        alert_number: line.alert_number,
        hook_scope: line.hook_scope,
        delivery_id: line.delivery_id,
        event_name: line.event_name,
        detail: line.detail,
        body,
    };
    let row = envelope.parse();
    let is_named = row.repository_id.is_some() && row.alert_number.is_some();
    ensure!(is_named || row.effect.is_none(), "`repository.id` or `alert_number` is missing");
    Ok(row)
}

/// A saved REST alert or webhook payload. It is dated by the alert's own stamp, so importing it
/// later cannot make it look newer than it is. The row may lack its repository.
pub fn saved(kind: Kind, bytes: &[u8], now: Time) -> Observation<'_> {
    let mut row = Envelope { kind, observed_at: now, body: Some(bytes), ..Envelope::default() }.parse();
    if kind == Kind::Webhook {
        row.hook_scope = Some(SAVED_SCOPE.into());
        row.delivery_id = row.body_digest.map(|digest| hex::encode(digest).into());
    }
    match row.withdrawn_at.or(row.updated_at).or(row.created_at) {
        Some(stamp) if row.alert_number.is_some() => Observation { observed_at: stamp, ..row },
        _ if row.effect.is_some() => {
            unreadable(bytes, now, &anyhow::anyhow!("the alert has no number, or no stamp to date it by"))
        }
        _ => row,
    }
}

/// The `owner/name` in a link such as `https://github.com/acme/web/security/dependabot/42`.
pub fn repository_in_link(link: &str) -> Option<&str> {
    Some(link.split_once("://")?.1.split_once('/')?.1.rsplit_once("/security/dependabot/")?.0)
}

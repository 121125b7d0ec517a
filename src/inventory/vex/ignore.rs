//! The ignore list: accepted risks in TOML, each with a reason and a last day.

use anyhow::{Context, Result, ensure};
use chrono::{Days, NaiveTime};
use serde::Deserialize;
use toml::{Spanned, Value};

use super::{Statement, Target};
use crate::inventory::purl::parse_purl;
use crate::text::{from_toml, line_at};
use crate::time::{self, Time};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct List {
    #[serde(default)]
    ignore: Vec<Spanned<Entry>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    id: String,
    package: Option<String>,
    reason: String,
    expires: Value,
    by: Option<String>,
}

pub fn read(text: &str) -> Result<Vec<Statement>> {
    let list: List = from_toml(text).context("it is neither VEX nor a valid list of [[ignore]] entries")?;
    let read_entry = |entry: Spanned<Entry>| {
        let start = entry.span().start;
        statement(entry.into_inner()).with_context(|| format!("the entry at line {}", line_at(text, start)))
    };
    list.ignore.into_iter().map(read_entry).collect()
}

fn statement(entry: Entry) -> Result<Statement> {
    ensure!(!entry.id.trim().is_empty(), "its `id` is empty");
    ensure!(!entry.reason.trim().is_empty(), "its `reason` is empty");
    if let Some(package) = &entry.package {
        parse_purl(package).with_context(|| format!("`{package}` is not a purl such as pkg:npm/lodash"))?;
    }
    Ok(Statement {
        ids: vec![entry.id.trim().into()],
        targets: vec![entry.package.map_or(Target::Everything, Target::Product)],
        status: "ignored".into(),
        is_suppressing: true,
        author: entry.by,
        reason: Some(entry.reason),
        stated_at: None,
        expires_at: Some(expiry(&entry.expires)?),
    })
}

/// A day lasts to its end in UTC.
fn expiry(value: &Value) -> Result<Time> {
    let text = match value {
        Value::String(text) => text.trim().into(),
        Value::Datetime(time) => time.to_string(),
        other => other.to_string(),
    };
    let end_of_day =
        || Some(time::parse_date(&text)?.checked_add_days(Days::new(1))?.and_time(NaiveTime::MIN).and_utc());
    let end = if text.contains(':') { time::parse(&text) } else { end_of_day() };
    end.with_context(|| format!("`expires` is {text}; write the day as YYYY-MM-DD"))
}

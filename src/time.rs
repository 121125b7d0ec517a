//! Times are UTC, with microseconds.

use std::time::Duration;

use arrow::compute::kernels::cast_utils::string_to_datetime;
use chrono::{DateTime, Datelike, NaiveDate, NaiveTime, SecondsFormat, SubsecRound, Utc};
use itertools::Itertools;
use serde::{Deserializer, de};

pub type Time = DateTime<Utc>;

pub fn now() -> Time {
    Utc::now().trunc_subsecs(6)
}

/// Reads an ISO 8601 date or time. One without a zone is UTC.
pub fn parse(text: &str) -> Option<Time> {
    let time = string_to_datetime(&Utc, text.trim()).ok()?;
    Some(if time.timestamp_subsec_nanos().is_multiple_of(1000) { time } else { time.trunc_subsecs(6) })
}

/// RFC 3339 to the second, for people.
pub fn show(time: Time) -> String {
    time.to_rfc3339_opts(SecondsFormat::Secs, true)
}

/// Reads a date as people write it, unless its day and month could be swapped.
pub fn parse_date(text: &str) -> Option<NaiveDate> {
    let text = text.trim();
    let spellings = [
        "%Y/%m/%d",
        "%Y.%m.%d",
        "%Y%m%d",
        "%d.%m.%Y",
        "%d %B %Y",
        "%d-%B-%Y",
        "%B %d, %Y",
        "%m/%d/%Y",
        "%d/%m/%Y",
    ];
    let readings = spellings.iter().filter_map(|spelling| NaiveDate::parse_from_str(text, spelling).ok());
    let only = || readings.filter(|date| date.year() >= 1000).all_equal_value().ok();
    parse(text).map(|time| time.date_naive()).or_else(only)
}

/// The start of the first day that `text` names with its year first, such as `scores-2026-08-16.csv`.
pub fn find_date(text: &str) -> Option<Time> {
    let numbers: Vec<&str> = text.split(|c: char| !c.is_ascii_digit()).collect();
    let dates = (0..numbers.len()).filter_map(|start| match numbers[start..] {
        [year, month, day, ..] if [year.len(), month.len(), day.len()] == [4, 2, 2] => {
            Some([year, month, day].concat())
        }
        [packed, ..] if packed.len() == 8 => Some(packed.into()),
        _ => None,
    });
    let mut dates = dates.filter_map(|digits| NaiveDate::parse_from_str(&digits, "%Y%m%d").ok());
    dates.find(|date| (2000..2100).contains(&date.year())).map(|date| date.and_time(NaiveTime::MIN).and_utc())
}

/// Reads a duration of the config, such as `"24h"`. It can be added to any time without overflow.
pub fn duration<'de, D: Deserializer<'de>, T: From<Duration>>(input: D) -> Result<T, D::Error> {
    const CENTURY: Duration = Duration::from_hours(36_525 * 24);
    let hinted =
        |error: D::Error| de::Error::custom(format!(r#"{} such as "24h""#, error.to_string().trim_end()));
    match humantime_serde::deserialize(input).map_err(hinted)? {
        duration if duration <= CENTURY => Ok(T::from(duration)),
        _ => Err(de::Error::custom("a duration may be 100 years at most")),
    }
}

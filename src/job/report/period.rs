//! The days that a report looks back on.

use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use chrono::{Days, NaiveDate};

use crate::time::parse_date;

const MOST_DAYS: u64 = 3660;
const DAY_SECONDS: u64 = 86_400;

/// A period as the user gave it.
#[derive(Clone, Copy, Debug)]
pub enum Period {
    LastDays(u64),
    Dates(NaiveDate, Option<NaiveDate>),
}

/// Whole days in UTC, both ends included.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub first: NaiveDate,
    pub last: NaiveDate,
}

impl FromStr for Period {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let period = match text.split_once("..") {
            Some((first, last)) => {
                parse_date(first).zip(parse_date(last)).map(|(first, last)| Self::Dates(first, Some(last)))
            }
            None => parse_date(text).map(|first| Self::Dates(first, None)).or_else(|| {
                let days = humantime::parse_duration(text).ok()?.as_secs() / DAY_SECONDS;
                (days > 0).then_some(Self::LastDays(days))
            }),
        };
        period.context(
            "give a day or more, such as 30d or 6months; a first day, such as 2026-10-01; or 2026-07-01..2026-09-30",
        )
    }
}

impl Period {
    pub fn until(self, today: NaiveDate) -> Result<Span> {
        let (first, last) = match self {
            Self::LastDays(days) => (today - Days::new((days - 1).min(MOST_DAYS)), today),
            Self::Dates(first, last) => (first, last.unwrap_or(today).min(today)),
        };
        ensure!(
            first <= last,
            "the period starts on {first}, after its end on {last}; give an earlier first day"
        );
        let span = Span { first, last };
        ensure!(span.days() <= MOST_DAYS, "a period may have {MOST_DAYS} days; give a shorter one");
        Ok(span)
    }
}

impl Span {
    pub fn days(self) -> u64 {
        (self.last - self.first).num_days().unsigned_abs() + 1
    }
}

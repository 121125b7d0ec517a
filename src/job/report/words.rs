//! Values that show themselves as a reader would say them.

use std::fmt::{self, Display, Formatter};

use chrono::NaiveDate;
use serde::Deserialize;

use crate::text::grouped;

#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub struct Count(pub u64);

impl Count {
    pub fn any(self) -> bool {
        self.0 > 0
    }

    pub fn exceeds(self, length: usize) -> bool {
        self.0 > length as u64
    }

    /// `1 alert`, `2 alerts`.
    pub fn of(self, one: &str, many: &str) -> String {
        format!("{self} {}", if self.0 == 1 { one } else { many })
    }
}

impl Display for Count {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        out.write_str(&grouped(self.0))
    }
}

/// A length of time in days.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Days(pub f64);

impl Days {
    pub fn is_negative(self) -> bool {
        self.0 < 0.0
    }
}

impl Display for Days {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match (self.0.abs() * 24.0).round() as u64 {
            0 => out.write_str("under an hour"),
            hours @ ..48 => out.write_str(&Count(hours).of("hour", "hours")),
            _ => write!(out, "{} days", Count(self.0.abs().round() as u64)),
        }
    }
}

/// A fraction of one. Only all is 100%, and only none is 0%.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Share(pub f64);

impl Display for Share {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self.0 * 100.0 {
            percent if percent > 0.0 && percent < 1.0 => out.write_str("<1%"),
            percent if percent > 99.0 && percent < 100.0 => out.write_str(">99%"),
            percent => write!(out, "{percent:.0}%"),
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Day(pub NaiveDate);

impl Display for Day {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        self.0.format("%-d %b %Y").fmt(out)
    }
}

/// An address from upstream, which is followed only if it is a web page's.
#[derive(Clone, Debug, Deserialize)]
pub struct Link(Option<String>);

impl Link {
    pub fn web(&self) -> Option<&str> {
        self.0.as_deref().filter(|link| link.starts_with("https://"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_hides_neither_a_gap_nor_a_risk() {
        let shares = [0.0, 0.0004, 0.5, 0.998, 1.0].map(|share| Share(share).to_string());
        assert_eq!(shares, ["0%", "<1%", "50%", ">99%", "100%"]);
        let days = [0.01, 0.04, -1.5, 1200.4].map(|days| Days(days).to_string());
        assert_eq!(days, ["under an hour", "1 hour", "36 hours", "1,200 days"]);
    }
}

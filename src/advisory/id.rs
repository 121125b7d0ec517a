//! Advisory ids, such as `CVE-2021-44228` and `GHSA-jfh8-c2jp-5v3q`. Any prefix is accepted.

use std::borrow::Cow;

use crate::json::Text;

pub fn is_cve(id: &str) -> bool {
    let digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let parts = id.strip_prefix("CVE-").and_then(|rest| rest.split_once('-'));
    parts.is_some_and(|(year, number)| year.len() == 4 && number.len() >= 4 && digits(year) && digits(number))
}

pub fn is_ghsa(id: &str) -> bool {
    id.starts_with("GHSA-")
}

pub fn trim(id: &str) -> &str {
    id.trim_matches(|c: char| c == ',' || c.is_whitespace())
}

/// An id as a record gives it, without blanks and stray commas.
pub fn trimmed(id: Text<'_>) -> Text<'_> {
    match id.0 {
        Cow::Borrowed(id) => trim(id).into(),
        Cow::Owned(id) => trim(&id).to_owned().into(),
    }
}

/// The usual spelling of an id that a person typed.
pub fn usual_case(typed: &str) -> String {
    let upper = trim(typed).to_uppercase();
    upper.strip_prefix("GHSA-").map_or(upper.clone(), |rest| format!("GHSA-{}", rest.to_lowercase()))
}

pub const MAX_LENGTH: usize = 256;

pub fn is_usable(id: &str) -> bool {
    (1..=MAX_LENGTH).contains(&id.len())
}

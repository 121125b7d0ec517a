//! JSON read in place: text that borrows from its record, and the bounds of a value without
//! parsing it.

use std::borrow::Cow;
use std::fmt;
use std::ops::{Deref, Range};

use anyhow::{Result, anyhow};
use arrow::datatypes::DataType;
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use crate::lake::row::{Builder, Cell};
use crate::time::{self, Time};

/// The deepest nesting that a record may have. Real ones stay under 20.
pub const MAX_DEPTH: usize = 512;

/// A JSON string, borrowed unless it holds escapes. A bare `Cow` borrows only as a direct field.
#[derive(Clone, Debug, Default, Deserialize, Serialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(transparent)]
pub struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<'a> From<&'a str> for Text<'a> {
    fn from(text: &'a str) -> Self {
        Self(text.into())
    }
}

impl From<String> for Text<'_> {
    fn from(text: String) -> Self {
        Self(text.into())
    }
}

impl Cell for Text<'_> {
    fn data_type() -> DataType {
        DataType::Utf8
    }

    #[inline]
    fn append(&self, column: &mut Builder) {
        self.0.append(column);
    }
}

/// An array of strings as one text, a line each. OSV lists tens of millions of versions, and one
/// value a list is far cheaper to store than one a version.
#[derive(Debug, Default)]
pub struct Lines(pub String);

impl<'de> Deserialize<'de> for Lines {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self(String::with_capacity(256)))
    }
}

impl<'de> Visitor<'de> for Lines {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an array of strings")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(Text(item)) = items.next_element()? {
            match item {
                Cow::Borrowed(plain) => self.0.push_str(plain),
                // Only a string with escapes can hold a line feed.
                Cow::Owned(unescaped) => self.0.push_str(&unescaped.replace('\n', " ")),
            }
            self.0.push('\n');
        }
        self.0.pop();
        Ok(self)
    }
}

/// The items of an array that may be null or absent.
pub fn items<T>(list: Option<Vec<T>>) -> std::vec::IntoIter<T> {
    list.unwrap_or_default().into_iter()
}

/// A part whose shape each publisher chooses: what does not fit `T` counts as absent.
pub fn free_form<'a, T: Deserialize<'a>>(part: Option<&'a RawValue>) -> Option<T> {
    serde_json::from_str(part?.get()).ok()
}

/// The time in `field`, which may be absent but not garbled.
pub fn optional_time(field: &str, text: Option<&Text>) -> Result<Option<Time>> {
    let garbled =
        |text: &str| anyhow!("`{field}` is not a time: {:?}", text.chars().take(60).collect::<String>());
    text.filter(|text| !text.is_empty())
        .map(|text| time::parse(text).ok_or_else(|| garbled(text)))
        .transpose()
}

pub fn required_time(field: &str, text: Option<&Text>) -> Result<Time> {
    optional_time(field, text)?.ok_or_else(|| anyhow!("`{field}` is missing"))
}

/// A record's bytes as text that is safe to parse.
pub fn checked(bytes: &[u8]) -> Result<&str> {
    let text =
        simdutf8::compat::from_utf8(bytes).map_err(|error| anyhow!("the record is not UTF-8: {error}"))?;
    // Counting brackets is far quicker than following them, and settles nearly every record.
    let opened =
        |block: &[u8]| usize::from(block.iter().map(|byte| u8::from(byte | 0x20 == b'{')).sum::<u8>());
    if bytes.chunks(128).map(opened).sum::<usize>() > MAX_DEPTH && value_end(bytes, 0) == Err(Stop::TooDeep) {
        return Err(anyhow!("{}", Stop::TooDeep));
    }
    Ok(text)
}

/// A parser's error, cut to a length fit for a message: serde quotes a mistyped value whole.
pub fn brief(error: &anyhow::Error) -> String {
    let text: Vec<char> = format!("{error:#}").chars().collect();
    if text.len() <= 300 {
        return text.iter().collect();
    }
    text[..150].iter().chain(&['…']).chain(&text[text.len() - 150..]).collect()
}

/// Why the end of a value was not found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Stop {
    #[error("the JSON is cut short")]
    Incomplete,
    #[error("the JSON is nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
    #[error("this is not JSON")]
    Malformed,
}

pub fn skip_blanks(bytes: &[u8], at: usize) -> usize {
    bytes.len() - bytes[at..].trim_ascii_start().len()
}

/// The index after the string whose opening quote is at `at`.
#[inline]
fn string_end(bytes: &[u8], mut at: usize) -> Result<usize, Stop> {
    at += 1;
    loop {
        at += bytes.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)).ok_or(Stop::Incomplete)?;
        if bytes[at] == b'"' {
            return Ok(at + 1);
        }
        at += 2;
    }
}

/// The index after the value that starts at `at`. Only strings and brackets are followed.
pub fn value_end(bytes: &[u8], at: usize) -> Result<usize, Stop> {
    match bytes.get(at).ok_or(Stop::Incomplete)? {
        b'"' => string_end(bytes, at),
        b'{' | b'[' => container_end(bytes, at + 1),
        _ => match bytes[at..].iter().position(|byte| b",]}".contains(byte) || byte.is_ascii_whitespace()) {
            Some(0) => Err(Stop::Malformed),
            Some(length) => Ok(at + length),
            None => Err(Stop::Incomplete),
        },
    }
}

/// The index after the bracket that closes the object or array which `at` is inside.
pub fn container_end(bytes: &[u8], mut at: usize) -> Result<usize, Stop> {
    let mut depth = 1;
    while depth > 0 {
        match bytes.get(at).ok_or(Stop::Incomplete)? {
            b'"' => at = string_end(bytes, at)? - 1,
            b'{' | b'[' if depth == MAX_DEPTH => return Err(Stop::TooDeep),
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        at += 1;
    }
    Ok(at)
}

/// Walks the members of the object at `at`, giving each key and where its value starts. A value is
/// passed over only when the next member is asked for, so a caller can stop before a huge one.
pub fn members(bytes: &[u8], at: usize) -> impl Iterator<Item = Result<(&[u8], usize), Stop>> {
    let next = move |after: usize| {
        let mut at = skip_blanks(bytes, after);
        if bytes.get(at) == Some(&b',') {
            at = skip_blanks(bytes, at + 1);
        }
        let key: Range<usize> = match bytes.get(at).ok_or(Stop::Incomplete)? {
            b'}' => return Ok(None),
            b'"' => at + 1..string_end(bytes, at)? - 1,
            _ => return Err(Stop::Malformed),
        };
        let colon = skip_blanks(bytes, key.end + 1);
        if *bytes.get(colon).ok_or(Stop::Incomplete)? != b':' {
            return Err(Stop::Malformed);
        }
        let value = skip_blanks(bytes, colon + 1);
        if value < bytes.len() { Ok(Some((&bytes[key], value))) } else { Err(Stop::Incomplete) }
    };
    let mut previous: Option<usize> = None;
    let mut is_done = bytes.get(at) != Some(&b'{');
    std::iter::from_fn(move || {
        if is_done {
            return None;
        }
        let member = previous.map_or(Ok(at + 1), |value| value_end(bytes, value)).and_then(next).transpose();
        previous = member.and_then(Result::ok).map(|(_, value)| value);
        is_done = previous.is_none();
        member
    })
}

/// The string at `path`, even in a record that is broken further on.
pub fn salvage(bytes: &[u8], path: &[&str]) -> Option<String> {
    let member =
        |at, name: &&str| members(bytes, at).flatten().find(|(key, _)| *key == name.as_bytes()).map(|m| m.1);
    let at = path.iter().try_fold(0, member)?;
    serde_json::from_slice(&bytes[at..value_end(bytes, at).ok()?]).ok()
}

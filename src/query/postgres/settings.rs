//! `SET` and `SHOW`. A setting belongs to one connection, and none reaches the query engine.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use datafusion_postgres::pgwire::api::ClientInfo;
use datafusion_postgres::pgwire::api::auth::ServerParameterProvider;

use super::error::Code;

pub const ISOLATION: &str = "transaction_isolation";
pub const DEFAULT_ISOLATION: &str = "default_transaction_isolation";
const TIMEOUT: &str = "statement_timeout";

/// Clients choose their catalog queries by this version.
pub const VERSION: &str = "16.0";

/// What is the same for everyone. Clients are told at login.
pub const FIXED: &[(&str, &str)] = &[
    ("server_version", VERSION),
    ("server_version_num", "160000"),
    ("server_encoding", "UTF8"),
    ("client_encoding", "UTF8"),
    ("TimeZone", "UTC"),
    ("DateStyle", "ISO, MDY"),
    ("IntervalStyle", "postgres"),
    ("integer_datetimes", "on"),
    ("standard_conforming_strings", "on"),
    ("search_path", "public"),
    ("is_superuser", "off"),
    ("in_hot_standby", "off"),
    ("default_transaction_read_only", "on"),
    ("transaction_read_only", "on"),
    ("max_identifier_length", "63"),
    ("max_index_keys", "32"),
];

pub fn fixed(name: &str) -> Option<&'static str> {
    FIXED.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, value)| *value)
}

pub struct Announced;

impl ServerParameterProvider for Announced {
    fn server_parameters<C: ClientInfo>(&self, _: &C) -> Option<HashMap<String, String>> {
        Some(FIXED.iter().map(|&(name, value)| (name.into(), value.into())).collect())
    }
}

#[derive(Debug, Default)]
pub struct Settings(HashMap<String, String>);

impl Settings {
    /// `name` is in lower case. With no value, the setting returns to its default.
    pub fn set(&mut self, name: &str, value: Option<&str>) -> Result<()> {
        let Some(value) = value else {
            self.0.remove(name);
            return Ok(());
        };
        // To accept these and do nothing would give the client other results than it expects.
        let refusal = match (name, value.to_lowercase().as_str()) {
            ("timezone", "utc" | "etc/utc" | "gmt" | "z" | "+00:00" | "0") => None,
            ("timezone", _) => {
                Some("times are always UTC; convert one with to_local_time(TIME at time zone 'ZONE')")
            }
            ("client_encoding", "utf8" | "utf-8" | "unicode") => None,
            ("client_encoding", _) => Some("text is always UTF8"),
            (TIMEOUT, _) if duration(value).is_none() => Some("give milliseconds, or a time such as '30s'"),
            _ if name.starts_with("datafusion.") => Some("the engine's settings cannot be changed"),
            _ => None,
        };
        if let Some(reason) = refusal {
            return Err(Code::InvalidValue.error(format!("cannot set {name} to {value}: {reason}")));
        }
        self.0.insert(name.into(), value.into());
        Ok(())
    }

    pub fn get(&self, name: &str) -> Result<&str> {
        match (fixed(name).or(self.0.get(name).map(String::as_str)), name) {
            (Some(value), _) => Ok(value),
            (None, ISOLATION) => self.get(DEFAULT_ISOLATION),
            (None, DEFAULT_ISOLATION) => Ok("read committed"),
            (None, TIMEOUT) => Ok("0"),
            (None, _) => Err(Code::UnknownSetting.error(format!("there is no setting {name}"))),
        }
    }

    /// Whether a transaction reads one commit throughout.
    pub fn is_repeatable(&self) -> bool {
        self.get(ISOLATION).is_ok_and(|level| !level.to_lowercase().starts_with("read "))
    }

    /// A client may lower the server's limit, and never raise it.
    pub fn time_limit(&self, most: Duration) -> Duration {
        let own = self.0.get(TIMEOUT).and_then(|text| duration(text));
        own.filter(|own| !own.is_zero()).map_or(most, |own| own.min(most))
    }
}

fn duration(text: &str) -> Option<Duration> {
    text.parse().map(Duration::from_millis).ok().or_else(|| humantime::parse_duration(text).ok())
}

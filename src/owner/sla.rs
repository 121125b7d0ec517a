//! The `[sla]` section, and how it reaches the view `sla`, which chooses between it and the policy
//! that the lake has recorded.

use datafusion::common::ScalarValue;
use serde::{Deserialize, Deserializer, de};

use super::tables::Policy;
use crate::lake::{Settings, Snapshot};
use crate::time::Time;

/// Days to fix.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(default, deny_unknown_fields)]
pub struct Sla {
    #[serde(deserialize_with = "days")]
    critical: u16,
    #[serde(deserialize_with = "days")]
    high: u16,
    #[serde(deserialize_with = "days")]
    medium: u16,
    #[serde(deserialize_with = "days")]
    low: u16,
    #[serde(deserialize_with = "days")]
    unscored: u16,
    #[serde(deserialize_with = "days")]
    kev: u16,
}

fn days<'de, D: Deserializer<'de>>(input: D) -> Result<u16, D::Error> {
    u16::deserialize(input).map_err(|_| de::Error::custom("give a whole number of days, from 0 to 65535"))
}

impl Default for Sla {
    fn default() -> Self {
        Self { critical: 7, high: 30, medium: 90, low: 180, unscored: 90, kev: 7 }
    }
}

impl Sla {
    /// For [`crate::lake::Lake::with_settings`], through which every session on that handle gets them.
    pub fn settings(self) -> Settings {
        let Self { critical, high, medium, low, unscored, kev } = self;
        let names = ["sla_critical", "sla_high", "sla_medium", "sla_low", "sla_unscored", "sla_kev"];
        names.into_iter().zip([critical, high, medium, low, unscored, kev].map(i64::from)).collect()
    }

    pub fn policy(self, recorded_at: Time) -> Policy {
        let [critical, high, medium, low, unscored, kev] =
            [self.critical, self.high, self.medium, self.low, self.unscored, self.kev].map(i64::from);
        Policy { recorded_at, critical, high, medium, low, unscored, kev }
    }
}

/// The values of the `$name` parameters in `queries/sla.sql`.
pub fn parameters(settings: &Settings, snapshot: &Snapshot) -> Vec<(&'static str, ScalarValue)> {
    let defaults = Sla::default().settings();
    let is_configured = defaults.keys().any(|name| settings.contains_key(name));
    let days =
        defaults.iter().map(|(name, default)| (*name, (*settings.get(name).unwrap_or(default)).into()));
    days.chain([("has_sla_config", is_configured.into()), ("is_past", snapshot.is_past.into())]).collect()
}

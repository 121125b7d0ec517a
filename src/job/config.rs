//! The optional `vulnlake.toml`. An unknown key is an error, and secrets never stand in it.

use std::path::Path;

use anyhow::{Result, anyhow};
use serde::Deserialize;

use crate::job::compact::{CompactConfig, RetentionConfig};
use crate::job::dependabot::DependabotConfig;
use crate::job::publish::PublishConfig;
use crate::job::sync::SyncConfig;
use crate::owner::sla::Sla;
use crate::text;
use crate::ticket::config::TicketsConfig;
use crate::upstream::catalog::{EpssConfig, KevConfig};
use crate::upstream::cvelist::CveListConfig;
use crate::upstream::ghsa::GhsaConfig;
use crate::upstream::github::GitHubConfig;
use crate::upstream::http::HttpConfig;
use crate::upstream::nvd::NvdConfig;
use crate::upstream::osv::OsvConfig;

const DEFAULT_PATH: &str = "vulnlake.toml";
const LARGEST_MIB: u64 = 16;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub github: GitHubConfig,
    pub http: HttpConfig,
    pub tickets: TicketsConfig,
    /// Without this section, the one that the lake has recorded applies.
    pub sla: Option<Sla>,

    pub sync: SyncConfig,
    pub nvd: NvdConfig,
    pub ghsa: GhsaConfig,
    pub osv: OsvConfig,
    /// With this section, a bare `sync` follows the CVE List too.
    pub cvelist: Option<CveListConfig>,
    pub kev: KevConfig,
    pub epss: EpssConfig,
    pub dependabot: DependabotConfig,

    pub compact: CompactConfig,
    pub retention: RetentionConfig,
    pub publish: PublishConfig,
}

impl Config {
    /// Reads `path`, or else `./vulnlake.toml` if there is one.
    pub fn load(path: Option<&Path>) -> Result<Self> {
        let file = path.unwrap_or(DEFAULT_PATH.as_ref());
        if path.is_none() && file.try_exists().is_ok_and(|exists| !exists) {
            return Ok(Self::default());
        }
        text::from_toml(&text::read_file(file, LARGEST_MIB)?)
            .map_err(|error| anyhow!("{}, {error}", file.display()))
    }
}

//! The optional `vulnlake.toml`. An unknown key is an error, and secrets never stand in it.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use serde::Deserialize;

use crate::job::compact::{CompactConfig, RetentionConfig};
use crate::job::dependabot::DependabotConfig;
use crate::job::publish::PublishConfig;
use crate::job::sync::SyncConfig;
use crate::owner::sla::Sla;
use crate::text::decoded;
use crate::ticket::config::TicketsConfig;
use crate::upstream::catalog::{EpssConfig, KevConfig};
use crate::upstream::cvelist::CveListConfig;
use crate::upstream::ghsa::GhsaConfig;
use crate::upstream::github::GitHubConfig;
use crate::upstream::http::HttpConfig;
use crate::upstream::nvd::NvdConfig;
use crate::upstream::osv::OsvConfig;

const DEFAULT_PATH: &str = "vulnlake.toml";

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
        match File::open(file).and_then(|file| io::read_to_string(decoded(file))) {
            Err(error) if path.is_none() && error.kind() == ErrorKind::NotFound => Ok(Self::default()),
            text => {
                let text = text.with_context(|| format!("cannot read the config {}", file.display()))?;
                // The parser's own message quotes the line, which might hold a misplaced secret.
                toml::from_str(&text).map_err(|error| {
                    let line = text[..error.span().map_or(0, |span| span.start)].matches('\n').count() + 1;
                    anyhow!("{}, line {line}: {}", file.display(), error.message())
                })
            }
        }
    }
}

//! The four forms in which advisory records are published.

use anyhow::{Context, Result};

use super::{Parsed, cvelist, ghsa, id, nvd, osv};
use crate::json;
use crate::time::{self, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, clap::ValueEnum)]
#[value(rename_all = "lower")]
pub enum Source {
    Nvd,
    Ghsa,
    Osv,
    CveList,
}

impl Source {
    pub const ALL: [Self; 4] = [Self::Nvd, Self::Ghsa, Self::Osv, Self::CveList];

    pub fn name(self) -> &'static str {
        match self {
            Self::Nvd => "nvd",
            Self::Ghsa => "ghsa",
            Self::Osv => "osv",
            Self::CveList => "cvelist",
        }
    }

    pub fn name_or_unknown(source: Option<Self>) -> &'static str {
        source.map_or("unknown", Self::name)
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|source| source.name() == name)
    }

    /// Parses one record, whose text has passed [`json::checked`].
    pub fn parse(self, text: &str) -> Result<Parsed<'_>> {
        let parsed = match self {
            Self::Nvd => nvd::parse(text),
            Self::Ghsa => ghsa::parse(text),
            Self::Osv => osv::parse(text),
            Self::CveList => cvelist::parse(text),
        };
        parsed?.finish(self)
    }

    /// Like [`Self::parse`], for text whose source may not be known.
    pub fn parse_known(source: Option<Self>, text: &str) -> Result<(Self, Parsed<'_>)> {
        let source = source.context("this is not a record of any known format")?;
        Ok((source, source.parse(text)?))
    }

    /// The id and modification time of a record that does not parse, as far as they can be read.
    pub fn salvage(self, bytes: &[u8]) -> (Option<String>, Option<Time>) {
        let (id_path, time_path): (&[&str], &[&str]) = match self {
            Self::Nvd => (&["id"], &["lastModified"]),
            Self::Ghsa => (&["ghsa_id"], &["updated_at"]),
            Self::Osv => (&["id"], &["modified"]),
            Self::CveList => (&["cveMetadata", "cveId"], &["cveMetadata", "dateUpdated"]),
        };
        let found = json::salvage(bytes, id_path).map(|found| id::trim(&found).to_owned());
        (
            found.filter(|id| id::is_usable(id)),
            json::salvage(bytes, time_path).and_then(|text| time::parse(&text)),
        )
    }
}

impl std::fmt::Display for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}

//! The sources that can be synced.

use crate::job::config::Config;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, clap::ValueEnum)]
#[value(rename_all = "lower")]
pub enum Source {
    Nvd,
    #[value(skip)]
    NvdHistory,
    Ghsa,
    Osv,
    CveList,
    Kev,
    Epss,
    Dependabot,
    Sbom,
}

impl Source {
    pub fn name(self) -> &'static str {
        match self {
            Self::Nvd => "nvd",
            Self::NvdHistory => "nvd_history",
            Self::Ghsa => "ghsa",
            Self::Osv => "osv",
            Self::CveList => "cvelist",
            Self::Kev => "kev",
            Self::Epss => "epss",
            Self::Dependabot => "dependabot",
            Self::Sbom => "sbom",
        }
    }

    /// What a bare `sync` follows.
    pub(super) fn defaults(config: &Config) -> Vec<Self> {
        let cvelist = config.cvelist.is_some().then_some(Self::CveList);
        let own = &config.dependabot;
        let alerts = (own.has_targets() || own.redeliver).then_some(Self::Dependabot);
        let advisories = [Self::Nvd, Self::Ghsa, Self::Osv].into_iter().chain(cvelist);
        advisories
            .chain([Self::Kev, Self::Epss])
            .chain(alerts)
            .chain(own.sbom.then_some(Self::Sbom))
            .collect()
    }
}

//! `vulnlake sync`

use std::time::Duration;

use anyhow::Result;
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use super::page::Page;
use super::tell;
use super::{Context, Exit, note, signals};
use crate::job::sync::{Options, Source, sync};

/// Fetch what has changed upstream
///
/// The first run loads everything; later ones fetch only changes. It is safe to repeat, to interrupt
/// and to run twice at once. Sources fail alone: the rest is committed, and the exit code is 1.
/// NVD_API_KEY makes NVD quicker, and GITHUB_TOKEN is needed for GitHub's advisories, alerts and SBOMs.
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Examples:\n  vulnlake sync\n  vulnlake sync osv kev epss --ecosystem npm\n  vulnlake sync dependabot --org acme"
)]
pub struct Args {
    /// [default: nvd, osv, kev, epss; ghsa with a token; others when the config has their section]
    #[arg(value_enum, ignore_case = true, value_name = "SOURCE")]
    sources: Vec<Source>,
    /// Also read each source whole, repair the lake and report what earlier runs missed
    #[arg(long)]
    full: bool,
    /// The OSV ecosystems to follow, instead of the config's [default: the language ecosystems]
    #[arg(long = "ecosystem", value_name = "NAME", value_delimiter = ',')]
    ecosystems: Vec<String>,
    /// Keep NVD's change history too, as the table nvd_change_history
    #[arg(long)]
    nvd_history: bool,
    /// The organisations for dependabot and sbom, instead of the config's targets
    #[arg(long = "org", value_name = "NAME", value_delimiter = ',')]
    orgs: Vec<String>,
    /// The repositories for dependabot and sbom, instead of the config's targets
    #[arg(long = "repository", visible_alias = "repo", value_name = "OWNER/NAME", value_delimiter = ',')]
    repositories: Vec<String>,
    /// Have GitHub send again the Dependabot webhooks that failed
    #[arg(long)]
    redeliver: bool,
}

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let mut config = context.config.clone();
    config.nvd.history |= args.nvd_history;
    if !args.ecosystems.is_empty() {
        config.osv.ecosystems = Some(args.ecosystems);
    }
    config.dependabot.redeliver |= args.redeliver;
    if !(args.orgs.is_empty() && args.repositories.is_empty()) {
        (config.dependabot.orgs, config.dependabot.repositories) = (args.orgs, args.repositories);
    }
    let options = Options { sources: args.sources, is_full: args.full };

    let bars = MultiProgress::new();
    let style = ProgressStyle::with_template("{prefix:10} {bar:24} {human_pos}/{human_len} {msg} {elapsed}")?;
    let new_bar = |source: &str| {
        let bar = bars.add(ProgressBar::new(0).with_style(style.clone()).with_prefix(source.to_owned()));
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(200));
        }
        bar
    };
    let summaries = sync(&context.lake, &config, &options, new_bar, interrupted()).await;
    bars.clear().ok();

    let (summaries, mut page) = (summaries?, Page::default());
    for summary in &summaries {
        summary.remarks.iter().for_each(|text| note(&format!("{}: {text}", summary.source)));
        tell(&format!("error: {}", summary.source), &summary.problems, "");
        let failures = (!summary.problems.is_empty()).then(|| "FAILED".to_owned());
        page.line(&format!(
            "{}: {}",
            summary.source,
            itertools::join(failures.iter().chain(&summary.facts), "; ")
        ));
    }
    page.print()?;
    Ok(if summaries.iter().all(|summary| summary.problems.is_empty()) {
        Exit::Done
    } else {
        Exit::SomethingFailed
    })
}

/// Completes at the first Ctrl-C. A second one ends the process at once, which is safe too.
async fn interrupted() {
    signals::spare(1);
    if tokio::signal::ctrl_c().await.is_err() {
        return std::future::pending().await;
    }
    note("Storing what has been fetched. Ctrl-C again stops at once.");
}

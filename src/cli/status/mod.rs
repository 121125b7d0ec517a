//! `vulnlake status`: the lake itself, then a section from each area.

mod advisories;
mod alerts;
mod coverage;
mod parsers;
mod sync;

use anyhow::Result;
use indicatif::HumanBytes;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::page::{self, Format, Page};
use super::{Context, Exit};
use crate::lake::{FORMAT, Snapshot};
use crate::text::grouped;
use crate::time;

/// Show what the lake holds and how fresh it is
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  vulnlake status --format json")]
pub struct Args {
    #[arg(long, short, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    staleness: sync::Staleness,
}

/// The status in both of its forms. Each section adds to both.
#[derive(Debug, Default)]
struct Status {
    page: Page,
    json: Map<String, Value>,
}

#[derive(Deserialize)]
struct Tally {
    name: String,
    count: u64,
}

impl Status {
    fn add_tallies(&mut self, key: &str, heading: &str, tallies: Vec<Tally>) {
        self.page.section(heading, tallies.iter().map(|tally| [tally.name.clone(), grouped(tally.count)]));
        self.json.insert(key.into(), tallies.into_iter().map(|tally| (tally.name, tally.count)).collect());
    }
}

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let session = context.session().await?;
    // Every section is read at once, and then added in its turn.
    let (advisories, parsers, sync, coverage, alerts) = tokio::try_join!(
        advisories::read(&session),
        parsers::read(&session),
        sync::read(&session, &args.staleness),
        coverage::read(&session),
        alerts::read(&session),
    )?;
    let mut status = Status::default();
    add_lake(&mut status, context.lake.location(), session.snapshot());
    advisories(&mut status);
    parsers(&mut status);
    let is_stale = sync(&mut status);
    coverage(&mut status);
    alerts(&mut status);
    match args.format {
        Format::Text => status.page.print()?,
        Format::Json => page::print_json(&status.json)?,
    }
    Ok(if is_stale { Exit::Matched } else { Exit::Done })
}

fn add_lake(status: &mut Status, location: &str, snapshot: &Snapshot) {
    let (files, bytes) =
        snapshot.all_files().fold((0, 0), |(files, bytes), file| (files + 1, bytes + file.size));
    status.page.line(&format!("Lake {location}"));
    status.page.rows([
        ["Commit".into(), format!("{} at {}", snapshot.number, time::show(snapshot.time))],
        ["Hash".into(), snapshot.hash.clone()],
        ["Data".into(), format!("{} in {} files, format {FORMAT}", HumanBytes(bytes), grouped(files))],
    ]);
    let lake = json!({
        "location": location, "commit": snapshot.number, "committed_at": snapshot.time, "hash": snapshot.hash,
        "format": FORMAT, "files": files, "bytes": bytes,
    });
    status.json.insert("lake".into(), lake);
}

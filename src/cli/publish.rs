//! `vulnlake publish`

use anyhow::Result;
use indicatif::HumanBytes;

use super::page::Page;
use super::{Context, Exit};
use crate::job::publish::{Engine, ddl, publish};
use crate::job::record_sla::record_sla;
use crate::text::grouped;

/// Write each current table to published/TABLE/data.parquet, for BI tools
///
/// `compact` does this too. Only the tables that changed are written, and never a raw payload.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  vulnlake --lake s3://acme/lake publish --ddl athena")]
pub struct Args {
    /// Say what would be written, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Only print the statements that define the published tables in this engine
    #[arg(long, value_enum, value_name = "ENGINE", conflicts_with = "dry_run")]
    ddl: Option<Engine>,
}

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let Some(engine) = args.ddl else { return tables(context, args.dry_run).await };
    let mut page = Page::default();
    page.line(ddl(&context.lake, &context.config.publish, engine).await?.trim_end());
    page.print()?;
    Ok(Exit::Done)
}

pub async fn tables(context: &Context, is_dry_run: bool) -> Result<Exit> {
    if let Some(sla) = context.config.sla.filter(|_| !is_dry_run) {
        record_sla(&context.lake, sla).await?;
    }
    let report =
        publish(&context.lake, &context.session().await?, &context.config.publish, is_dry_run).await?;
    let mut page = Page::default();
    let verb = if is_dry_run { "Would publish" } else { "Published" };
    page.line(&format!(
        "{verb} commit {}: {} written, {} unchanged",
        report.commit,
        report.written.len(),
        report.unchanged
    ));
    page.rows(report.written.iter().map(|(table, rows, bytes)| {
        [table.to_string(), format!("{} rows", grouped(*rows)), HumanBytes(*bytes).to_string()]
    }));
    if report.is_overtaken {
        page.line("Another run is publishing a newer commit, and takes care of the rest");
    }
    page.print()?;
    Ok(Exit::Done)
}

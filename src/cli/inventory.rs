//! `vulnlake inventory`

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use clap::Subcommand;
use itertools::Itertools;
use rayon::prelude::*;

use super::page::Page;
use super::scan::{note_unchecked, read_statements};
use super::{Context, Exit, explain, note};
use crate::inventory::document::File;
use crate::job::alerts::repository_id;
use crate::job::findings::{Coverage, Tally};
use crate::job::inventory::{Edit, NewSbom, NewStatements};
use crate::text::grouped;

/// This many SBOMs are in memory, and in one commit.
const SBOMS_AT_ONCE: usize = 250;
const ENDINGS: [&str; 5] = [".json", ".xml", ".txt", ".cdx", ".spdx"];

/// Track projects, so that their findings follow the advisories
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  vulnlake inventory add bom.json --project web")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    Add(Add),
    /// Retire a project: its findings end, and its SBOMs and history stay
    Remove {
        #[arg(value_name = "NAME", value_parser = project_name)]
        project: String,
    },
    Suppress(Suppress),
}

/// Make an SBOM a project's current inventory; earlier ones are kept
#[derive(Debug, clap::Args)]
struct Add {
    /// CycloneDX, SPDX 2 JSON or a list of purls; `-` is standard input
    #[arg(required = true, value_name = "SBOM")]
    sboms: Vec<PathBuf>,
    /// The project that the one SBOM describes
    #[arg(long, value_name = "NAME", value_parser = project_name, required_unless_present = "name_by_file")]
    project: Option<String>,
    /// Add any number of SBOMs, each as the project that its file is named for: `web` for web.cdx.json
    #[arg(long, conflicts_with_all = ["project", "vex", "repository"])]
    name_by_file: bool,
    /// Tie the project to a repository that the lake has alerts of, so that `exposure` counts each flaw once
    #[arg(long, value_name = "OWNER/NAME")]
    repository: Option<String>,
    /// A VEX document or ignore list to store with it, as `inventory suppress` does; may be repeated
    #[arg(long, visible_alias = "ignore", value_name = "FILE")]
    vex: Vec<PathBuf>,
}

/// Store VEX documents or ignore lists, which suppress findings
///
/// A file replaces the earlier one of the same name, and what that one suppressed opens again.
#[derive(Debug, clap::Args)]
struct Suppress {
    /// OpenVEX, CycloneDX VEX or an ignore list
    #[arg(required_unless_present = "replace", value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The project that the statements are for
    #[arg(long, value_name = "NAME", value_parser = project_name, required_unless_present = "all_projects")]
    project: Option<String>,
    /// The statements are for every project, now and later
    #[arg(long, conflicts_with = "project")]
    all_projects: bool,
    /// End the earlier files of other names too
    #[arg(long)]
    replace: bool,
    /// The author of statements that name none [default: $USER]
    #[arg(long, value_name = "NAME")]
    by: Option<String>,
}

fn project_name(text: &str) -> Result<String> {
    let name = text.trim();
    ensure!(!name.is_empty() && !name.contains(char::is_control), "a project needs a name, on one line");
    Ok(name.into())
}

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let edit = match args.command {
        Command::Add(args) => return add(context, args).await,
        Command::Remove { project } => Edit { removed: vec![project], ..Edit::default() },
        Command::Suppress(Suppress { files, project, replace, by, .. }) => {
            let statements = NewStatements { replaces_all: replace, ..statements(project, &files, by)? };
            Edit { statements: Some(statements), ..Edit::default() }
        }
    };
    context.lake.snapshot().await?;
    commit(context, &edit).await?;
    Ok(Exit::Done)
}

fn statements(project: Option<String>, paths: &[PathBuf], by: Option<String>) -> Result<NewStatements> {
    Ok(NewStatements {
        project,
        files: read_statements(paths)?,
        replaces_all: false,
        added_by: by.or_else(|| std::env::var("USER").ok()),
    })
}

async fn add(context: &Context, args: Add) -> Result<Exit> {
    let named =
        args.sboms.iter().map(|path| Ok((args.project.clone().map_or_else(|| named_for(path), Ok)?, path)));
    let named = named.collect::<Result<Vec<_>>>()?;
    if let Some(name) = named.iter().map(|(name, _)| name).duplicates().next() {
        bail!(
            "several files would be the project `{name}`, which has one SBOM; give each file its own project"
        );
    }
    let (repository_id, repository_name) = match &args.repository {
        Some(name) => {
            let id = repository_id(&context.session().await?, name).await?;
            let unknown = || format!("the lake knows no repository {name}; sync or import its alerts first");
            (Some(id.with_context(unknown)?), Some(name))
        }
        None => (None, None),
    };
    let read = |name: &str, path: &Path| -> Result<NewSbom> {
        let new = NewSbom::parse(name, File::read(path)?)?;
        Ok(NewSbom { repository_id, repository_name: repository_name.cloned(), ..new })
    };
    let mut exit = Exit::Done;
    for named in named.chunks(SBOMS_AT_ONCE) {
        let read: Vec<_> = named.par_iter().map(|(name, path)| read(name, path)).collect();
        let (sboms, errors): (Vec<_>, Vec<_>) = read.into_iter().partition_result();
        for error in errors {
            note(&format!("error: {}", explain(&error)));
            exit = Exit::SomethingFailed;
        }
        if sboms.is_empty() {
            continue;
        }
        let statements = (!args.vex.is_empty()).then(|| statements(args.project.clone(), &args.vex, None));
        let edit = Edit { sboms, statements: statements.transpose()?, ..Edit::default() };
        commit(context, &edit).await?;
        let head = context.lake.head().await?;
        for new in &edit.sboms {
            note_unchecked(&Coverage::new(&new.project, &new.sbom.components, &head, |_| None), false);
            if new.sbom.components.iter().all(|component| component.known_as.is_none()) {
                note(&format!(
                    "{}: the SBOM lists no component that can be checked, so it ends no finding; `inventory remove` does",
                    new.project
                ));
            }
        }
    }
    Ok(exit)
}

fn named_for(path: &Path) -> Result<String> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    project_name(ENDINGS.iter().fold(&*name, |name, ending| name.strip_suffix(ending).unwrap_or(name)))
}

async fn commit(context: &Context, edit: &Edit) -> Result<()> {
    let report = edit.commit(&context.lake).await?;
    let Tally { opened, suppressed, closed } = report.findings;
    let [opened, suppressed, closed] = [opened, suppressed, closed].map(grouped);
    let count: usize = edit.sboms.iter().map(|new| new.sbom.components.len()).sum();
    let components = if edit.sboms.is_empty() {
        String::new()
    } else {
        format!("components: {}; ", grouped(count as u64))
    };
    let mut page = Page::default();
    page.line(&match report.commit {
        Some(commit) => format!(
            "Commit {commit}: {components}findings: {opened} opened, {suppressed} suppressed, {closed} closed"
        ),
        None => "Nothing to commit: the lake already has this".into(),
    });
    page.print()
}

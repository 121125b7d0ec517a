//! Reads a sheet of the tickets that a team already has.

use anyhow::{Context, Result, anyhow};

use super::config::Project;
use super::tables::System;
use super::tracker::Address;
use super::{github, jira};
use crate::sheet::Sheet;
use crate::upstream::name;

#[derive(Clone, Debug)]
pub struct Link {
    pub line: u64,
    /// In lower case.
    pub repository: String,
    pub alert_number: i64,
    pub system: System,
    pub ticket: Address,
}

pub fn read(text: &[u8]) -> Result<Vec<Link>> {
    let (sheet, ticket) = (["ticket", "ticket_id"].into_iter())
        .find_map(|name| {
            let with = |other| Sheet::with_header(text, &[name, other]);
            Some((with("alert").or_else(|| with("alert_number"))?, name))
        })
        .context("it has no header with the columns `alert` and `ticket`")?;
    let either = |name, other| sheet.column(name).or(sheet.column(other));
    let (alert, repository) = (either("alert", "alert_number"), either("repository", "repository_name"));
    let mut links = Vec::new();
    sheet.each_row(|row| {
        // An export of all alerts has no ticket for some.
        let Some(ticket) = row.get(sheet.column(ticket)) else { return Ok(()) };
        let alert = row.get(alert).context("it has a ticket but no alert")?;
        let (repository, alert_number) = numbered(alert, "/security/dependabot/")
            .or_else(|| numbered(&format!("{}#{}", row.get(repository)?, alert.trim_start_matches('#')), "#"))
            .ok_or_else(|| anyhow!("{alert:?} is not an alert; write owner/repo#42 or its link"))?;
        let (system, ticket) = address(ticket)
            .ok_or_else(|| anyhow!("{ticket:?} is not a ticket; write SEC-12, owner/repo#12 or its link"))?;
        links.push(Link { line: row.line, repository, alert_number, system, ticket });
        Ok(())
    })?;
    Ok(links)
}

/// `owner/repo#42`, or a link in which `section` stands between the two.
fn numbered(text: &str, section: &str) -> Option<(String, i64)> {
    let (repository, number) = match url::Url::parse(text) {
        Ok(link) => {
            link.path().trim_matches('/').split_once(section).map(|(a, b)| (a.to_owned(), b.to_owned()))?
        }
        Err(_) => text.split_once('#').map(|(a, b)| (a.to_owned(), b.to_owned()))?,
    };
    let number = number.trim().trim_end_matches(".0").parse().ok()?;
    Some((name::repository(&repository).ok()?, number))
}

fn address(text: &str) -> Option<(System, Address)> {
    if let Some((repository, number)) = numbered(text, "/issues/") {
        return Some((System::GitHub, github::address(&repository, number)));
    }
    let key = text.rsplit("/browse/").next()?.split(['?', '#', '/']).next()?;
    let (project, number) = key.rsplit_once('-')?;
    let key = format!("{}-{}", Project::try_from(project.to_owned()).ok()?.0, number.parse::<u64>().ok()?);
    // Jira takes a key wherever it takes an id.
    Some((System::Jira, jira::address(&key, &key)))
}

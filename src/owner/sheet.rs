//! The owners sheet. It replaces the one before it, so one with any fault is refused whole, and one
//! that is accepted gives every name at most one team.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::pattern::Pattern;
use super::tables::OwnerRow;
use crate::sheet::{Sheet, SheetRow};
use crate::text::visible;

const REPOSITORY: &str = "repository";
const TEAM: &str = "team";
/// The columns by which its header is known.
pub const COLUMNS: [&str; 2] = [REPOSITORY, TEAM];
/// The team that the views show where no row applies.
const UNOWNED: &str = "unowned";
/// Patterns are checked for ties in pairs. Plain names have no limit.
const MAX_PATTERNS: usize = 10_000;

/// The owners sheet in `text`, if that is one.
pub fn sheet(text: &[u8]) -> Option<Sheet<'_>> {
    Sheet::with_header(text, &COLUMNS)
}

/// The rows of a sheet, whose `version` is left to the caller.
pub fn parse(text: &[u8]) -> Result<Vec<OwnerRow>> {
    let sheet = sheet(text).context("no header names the columns `repository` and `team`")?;
    for name in COLUMNS {
        let count = sheet.header.iter().filter(|column| column.eq_ignore_ascii_case(name)).count();
        ensure!(count < 2, "the header has {count} columns named `{name}`; rename all but one");
    }
    let (repository, team) = (sheet.column(REPOSITORY), sheet.column(TEAM));
    let mut spellings = HashMap::from_iter([(UNOWNED.to_owned(), UNOWNED.to_owned())]);
    let (mut rows, detail_names) = (Vec::new(), detail_names(&sheet.header));
    sheet.each_row(|row| {
        let name = name_in(row, repository).context("the row names no repository")?;
        if name.starts_with('#') {
            return Ok(());
        }
        let pattern = Pattern::parse(&name)?;
        let written = name_in(row, team)
            .with_context(|| format!("{name:?} has no team; name one, or write {UNOWNED}"))?;
        ensure!(!written.contains(['\n', '\r']), "the team runs over several lines");
        let others = (0..row.width()).filter(|index| ![repository, team].contains(&Some(*index)));
        let detail: BTreeMap<&String, &str> = others
            .filter_map(|index| Some((row.get(Some(index))?, index)))
            .map(|(cell, index)| (&detail_names[index], cell))
            .collect();
        let parsed = OwnerRow {
            version: 0,
            line: row.line.cast_signed(),
            pattern: pattern.as_str().into(),
            team: spellings.entry(written.to_lowercase()).or_insert(written).clone(),
            specificity: pattern.specificity(),
            detail: serde_json::to_string(&detail)?,
        };
        rows.push((pattern, parsed));
        Ok(())
    })?;
    ensure!(!rows.is_empty(), "the owners sheet has no rows; to clear it, give it the row `*,{UNOWNED}`");
    refuse_ties(&rows)?;
    Ok(rows.into_iter().map(|(_, row)| row).collect())
}

/// Quotes that follow a blank, as in `acme/web, "Web"`, are left in the cell by the reader.
fn name_in(row: &SheetRow, column: Option<usize>) -> Option<String> {
    let cell = visible(row.get(column)?);
    let name = cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(&cell).trim();
    (!name.is_empty()).then(|| name.into())
}

/// A column with no name, or a repeated one, goes by its number.
fn detail_names(header: &[String]) -> Vec<String> {
    let mut taken = HashSet::from_iter([String::new()]);
    let names = header.iter().map(|name| name.to_lowercase()).zip(1..);
    names
        .map(|(name, number)| if taken.insert(name.clone()) { name } else { format!("column {number}") })
        .collect()
}

fn refuse_ties(rows: &[(Pattern, OwnerRow)]) -> Result<()> {
    let (mut first_rows, mut patterns) = (HashMap::default(), Vec::new());
    for (pattern, row) in rows {
        let first: &OwnerRow = first_rows.entry(pattern).or_insert(row);
        if first.team != row.team {
            bail!("{}; keep one of them", disagreement(first, row));
        }
        patterns.extend(pattern.parts().filter(|_| first.line == row.line).map(|parts| (parts, row)));
    }
    ensure!(patterns.len() <= MAX_PATTERNS, "the owners sheet has more than {MAX_PATTERNS} rows with a *");
    patterns.sort_by_key(|(_, row)| row.specificity);
    for equals in patterns.chunk_by(|a, b| a.1.specificity == b.1.specificity) {
        for ((parts, first), (other_parts, second)) in equals.iter().tuple_combinations() {
            if first.team != second.team
                && let Some(name) = parts.shared_name(*other_parts)
            {
                bail!(
                    "{}, and are equally specific for a name such as {name:?}; make one of them longer",
                    disagreement(first, second)
                );
            }
        }
    }
    Ok(())
}

fn disagreement(first: &OwnerRow, second: &OwnerRow) -> String {
    let [first, second] =
        [first, second].map(|row| format!("line {} ({}: {})", row.line, row.pattern, row.team));
    format!("{first} and {second} disagree")
}

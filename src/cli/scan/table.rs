//! A scan's findings as a table for people.

use std::io::Write;

use anyhow::Result;

use super::kind;
use crate::cli::page;
use crate::job::scan::Found;
use crate::query::output;
use crate::text::printable;

/// A longer summary is cut in the table.
const SUMMARY_CHARACTERS: usize = 60;

pub fn print(findings: &[Found], names_files: bool) -> Result<()> {
    if findings.is_empty() {
        return Ok(());
    }
    let skipped = usize::from(!names_files);
    let header = ["file", "severity", "advisory", "package", "version", "fixed in", "KEV", "EPSS", "summary"];
    let mut table = output::table(page::terminal_width());
    table.set_header(&header[skipped..]);
    for found in findings {
        let score = found.cvss_score.map(|score| format!(" {score:.1}")).unwrap_or_default();
        let remark = match &found.suppressed_reason {
            Some(reason) => format!("suppressed: {reason}"),
            None => found.summary.clone().unwrap_or_default(),
        };
        let cut =
            remark.char_indices().nth(SUMMARY_CHARACTERS).map(|(end, _)| format!("{}…", &remark[..end]));
        let cells: [&str; 9] = [
            &found.project,
            &format!("{}{score}", kind(found)),
            &found.canonical_id,
            &found.package_name,
            &found.version,
            found.fixed_version.as_deref().unwrap_or_default(),
            if found.is_kev { "KEV" } else { "" },
            &found.epss_score.map(|score| format!("{:.1}%", score * 100.0)).unwrap_or_default(),
            cut.as_ref().unwrap_or(&remark),
        ];
        table.add_row(cells[skipped..].iter().map(|cell| printable(cell).replace(['\t', '\n'], " ")));
    }
    let mut out = page::stdout();
    writeln!(out, "{table}")?;
    Ok(out.flush()?)
}

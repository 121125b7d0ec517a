//! A day of EPSS scores: FIRST's daily CSV, or the same rows with no header.

use anyhow::{Result, anyhow, ensure};

use super::id;
use super::tables::EpssScore;
use crate::sheet::Sheet;
use crate::time::{self, Time};

#[derive(Debug)]
pub struct Scores {
    pub dated_at: Option<Time>,
    pub model: Option<String>,
    /// Sorted by CVE, each once.
    pub scores: Vec<EpssScore>,
}

/// The columns by which its header is known.
pub const COLUMNS: [&str; 2] = ["cve", "epss"];

/// A number from 0 to 1. No such number has a thousands separator, so a comma is its decimal mark.
fn share(text: &str) -> Option<f64> {
    let number: f64 = text.parse().ok().or_else(|| text.replace(',', ".").parse().ok())?;
    (0.0..=1.0).contains(&number).then_some(number)
}

/// The scores in `text`, if it holds any.
pub fn sheet(text: &[u8]) -> Option<Sheet<'_>> {
    let is_row = |cells: &[String]| match cells {
        [cve, shares @ ..] if (1..=2).contains(&shares.len()) => {
            id::is_cve(&id::usual_case(cve)) && shares.iter().all(|cell| share(cell).is_some())
        }
        _ => false,
    };
    // Under a header of another kind, a CVE and a small number could be anything.
    let has_no_header = |sheet: &Sheet| sheet.title.trim_ascii().is_empty() || sheet.title.starts_with(b"#");
    Sheet::with_header(text, &COLUMNS)
        .or_else(|| Sheet::without_header(text, &["cve", "epss", "percentile"], is_row).filter(has_no_header))
}

pub fn parse(text: &[u8]) -> Result<Scores> {
    let sheet = sheet(text).ok_or_else(|| anyhow!("these are not EPSS scores"))?;
    let [cve, epss, percentile] = ["cve", "epss", "percentile"].map(|name| sheet.column(name));
    let (mut scores, mut width) = (Vec::new(), None);
    sheet.each_row(|row| {
        let number = |text: &str| share(text).ok_or_else(|| anyhow!("{text:?} is not a number from 0 to 1"));
        let cve_id = id::usual_case(row.get(cve).unwrap_or_default());
        ensure!(id::is_cve(&cve_id), "{cve_id:?} is not a CVE id");
        ensure!(row.width() >= *width.get_or_insert(row.width().min(3)), "the row is cut short");
        scores.push(EpssScore {
            version: 0,
            cve_id,
            epss_score: number(row.get(epss).unwrap_or_default())?,
            epss_percentile: row.get(percentile).map(number).transpose()?,
            score_date: None,
        });
        Ok(())
    })?;
    ensure!(!scores.is_empty(), "the EPSS file has no scores");
    // Of two rows for one CVE, the later stays.
    scores.reverse();
    scores.sort_by(|a, b| a.cve_id.cmp(&b.cve_id));
    scores.dedup_by(|a, b| a.cve_id == b.cve_id);

    let title = String::from_utf8_lossy(sheet.title);
    let noted = |key: &str| title.split_once(key)?.1.split([',', ';', '|', '"', '\t', '\r', '\n']).next();
    Ok(Scores {
        dated_at: noted("score_date:").and_then(time::find_date),
        model: noted("model_version:").map(Into::into),
        scores,
    })
}

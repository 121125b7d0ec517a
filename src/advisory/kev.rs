//! CISA's catalog of known exploited vulnerabilities, as JSON or CSV. A catalog replaces the one
//! before it, so one that is not whole is refused.

use anyhow::{Context, Result, anyhow, ensure};
use chrono::NaiveDate;
use serde::Deserialize;

use super::id;
use super::tables::KevEntry;
use crate::sheet::Sheet;
use crate::time::{self, Time};

#[derive(Debug)]
pub struct Catalog {
    pub released_at: Option<Time>,
    pub edition: Option<String>,
    /// Sorted by CVE, each once.
    pub entries: Vec<KevEntry>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Document {
    catalog_version: Option<String>,
    date_released: Option<String>,
    count: Option<usize>,
    vulnerabilities: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    #[serde(rename = "cveID")]
    cve_id: String,
    vendor_project: Option<String>,
    product: Option<String>,
    vulnerability_name: Option<String>,
    date_added: Option<String>,
    due_date: Option<String>,
    required_action: Option<String>,
    known_ransomware_campaign_use: Option<String>,
}

fn date(text: Option<String>) -> Result<Option<NaiveDate>> {
    let read = |text: String| {
        time::parse_date(&text)
            .ok_or_else(|| anyhow!("{text:?} is not a date that reads one way only; write YYYY-MM-DD"))
    };
    text.filter(|text| !text.trim().is_empty()).map(read).transpose()
}

impl Entry {
    fn row(self) -> Result<KevEntry> {
        let cve_id = id::usual_case(&self.cve_id);
        ensure!(id::is_cve(&cve_id), "{:?} is not a CVE id", self.cve_id);
        let trimmed =
            |text: Option<String>| text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
        Ok(KevEntry {
            version: 0,
            cve_id,
            vendor: trimmed(self.vendor_project),
            product: trimmed(self.product),
            name: trimmed(self.vulnerability_name),
            date_added: date(self.date_added)?,
            due_date: date(self.due_date)?,
            required_action: trimmed(self.required_action),
            is_used_by_ransomware: self
                .known_ransomware_campaign_use
                .is_some_and(|text| text.eq_ignore_ascii_case("known")),
        })
    }
}

/// The columns by which the header of its CSV form is known.
pub const COLUMNS: [&str; 2] = ["cveID", "dateAdded"];

/// The catalog in `text`, if that is its CSV form.
pub fn sheet(text: &[u8]) -> Option<Sheet<'_>> {
    Sheet::with_header(text, &COLUMNS)
}

pub fn parse(text: &[u8]) -> Result<Catalog> {
    let is_json = text.trim_ascii_start().starts_with(b"{");
    let mut catalog = match sheet(text).filter(|_| !is_json) {
        Some(sheet) => from_sheet(&sheet)?,
        None => from_json(text)?,
    };
    ensure!(!catalog.entries.is_empty(), "the KEV catalog has no entries");
    catalog.entries.sort_by(|a, b| a.cve_id.cmp(&b.cve_id));
    catalog.entries.dedup_by(|a, b| a.cve_id == b.cve_id);
    Ok(catalog)
}

fn from_json(text: &[u8]) -> Result<Catalog> {
    let document: Document = serde_json::from_slice(text)?;
    let held = document.vulnerabilities.len();
    let count = document.count.unwrap_or(held);
    ensure!(count == held, "the KEV catalog says it has {count} entries but holds {held}");
    let dates = [&document.date_released, &document.catalog_version];
    let released_at =
        dates.into_iter().flatten().find_map(|text| time::parse(text).or_else(|| time::find_date(text)));
    let entries = document.vulnerabilities.into_iter().enumerate();
    Ok(Catalog {
        released_at,
        entries: entries
            .map(|(index, entry)| entry.row().with_context(|| format!("entry {}", index + 1)))
            .collect::<Result<_>>()?,
        edition: document.catalog_version,
    })
}

fn from_sheet(sheet: &Sheet) -> Result<Catalog> {
    let (mut entries, mut width) = (Vec::new(), None);
    sheet.each_row(|row| {
        let cell = |name| row.get(sheet.column(name)).map(String::from);
        ensure!(cell("dateAdded").is_some(), "the row has no dateAdded; is the file cut short?");
        ensure!(row.width() >= *width.get_or_insert(row.width()), "the row is cut short");
        let entry = Entry {
            cve_id: cell("cveID").unwrap_or_default(),
            vendor_project: cell("vendorProject"),
            product: cell("product"),
            vulnerability_name: cell("vulnerabilityName"),
            date_added: cell("dateAdded"),
            due_date: cell("dueDate"),
            required_action: cell("requiredAction"),
            known_ransomware_campaign_use: cell("knownRansomwareCampaignUse"),
        };
        entries.push(entry.row()?);
        Ok(())
    })?;
    Ok(Catalog { released_at: None, edition: None, entries })
}

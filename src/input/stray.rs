//! Why a file is passed over, in words that tell what to do about it.

use super::name::{has_extension, is_json, is_workbook};
use crate::advisory::{epss, kev};
use crate::owner;
use crate::sheet::Sheet;

pub(super) const HIDDEN: &str = "it is hidden";
pub(super) const LAKE: &str = "it is a lake";
pub(super) const NO_FILE: &str = "it is neither a file nor a folder";

const SHEETS: [(&str, [&str; 2]); 3] = [
    ("an owners sheet", owner::sheet::COLUMNS),
    ("a KEV catalog", kev::COLUMNS),
    ("an EPSS file", epss::COLUMNS),
];

/// For a file that was opened. `start` is as much of it as was read.
pub(super) fn reason(name: &str, start: &[u8]) -> String {
    let holds = |mark: &str| memchr::memmem::find(start, mark.as_bytes()).is_some();
    let half_header =
        |(what, columns)| Some(format!("{}, which {what} needs", Sheet::half_header(start, columns)?));
    if start.trim_ascii().is_empty() {
        "it is empty".into()
    } else if is_workbook(name) {
        "it is a workbook; save the sheet as CSV UTF-8".into()
    } else if has_extension(name, &["tar", "tgz", "xz", "bz2", "zst", "7z", "rar"]) {
        "it is packed with neither gzip nor zip alone; unpack it first".into()
    } else if ["\"bomFormat\"", "\"spdxVersion\"", "<bom "].into_iter().any(holds) {
        "it is an SBOM, for `vulnlake scan` or `vulnlake inventory add`".into()
    } else if let Some(reason) = SHEETS.into_iter().filter(|_| !is_json(name)).find_map(half_header) {
        reason
    } else if has_extension(name, &["csv", "tsv"]) {
        let headers = SHEETS.map(|(what, [one, other])| format!("`{one}` and `{other}` for {what}"));
        format!("no header names the columns {}", headers.join(", or "))
    } else {
        "it is of no format that `vulnlake import --help` lists".into()
    }
}

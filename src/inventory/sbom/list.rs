//! Purls on lines, perhaps among other cells, with `#` comments. Lines above the first that holds a
//! purl are a heading. Any later line without one is kept, so that it is reported as not checked.

use anyhow::{Result, bail, ensure};
use itertools::Itertools;

use super::{Contents, FORMATS};
use crate::inventory::component::Listed;
use crate::inventory::document::MOST_ITEMS;
use crate::inventory::purl::is_purl;
use crate::text::{grouped, line_at, visible};

pub fn read(text: &str) -> Result<Contents> {
    refuse_other_formats(text)?;
    let (mut listed, text) = (Vec::new(), visible(text));
    for line in text.split(['\n', '\r']).map(|line| line.trim_matches(is_separator)) {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        // Before the first purl, a `#` belongs to another cell.
        let cells = line.split(is_separator).skip_while(|cell| !is_purl(cell));
        let mut purls = cells.take_while(|cell| *cell != "#").filter(|cell| is_purl(cell)).collect_vec();
        if purls.is_empty() && (!listed.is_empty() || line.contains("pkg:")) {
            purls.push(line);
        }
        ensure!(
            listed.len() + purls.len() <= MOST_ITEMS,
            "it has more than {} purls",
            grouped(MOST_ITEMS as u64)
        );
        listed.extend(purls.into_iter().map(|purl| Listed { purl: Some(purl.into()), ..Listed::default() }));
    }
    ensure!(!listed.is_empty(), "no line is a purl; {FORMATS}");
    Ok(Contents { listed, ..Contents::default() })
}

fn is_separator(c: char) -> bool {
    c.is_whitespace() || matches!(c, '"' | '\'' | '`' | ',' | ';' | '|')
}

/// Most of these hold purls too, and picking those out would drop the packages that have none.
fn refuse_other_formats(text: &str) -> Result<()> {
    ensure!(!text.trim().is_empty(), "it is empty; {FORMATS}");
    ensure!(!text.contains('\0'), "it is not text, so unpack it or save it as UTF-8; {FORMATS}");
    ensure!(!text.trim_start().starts_with('['), "it is a JSON array; {FORMATS}");
    let marks = ["SPDXVersion:", "spdxVersion:", "bomFormat:"];
    let is_other = text.lines().any(|line| marks.iter().any(|mark| line.starts_with(mark)));
    ensure!(!is_other, "it is SPDX tag-value or YAML; {FORMATS}");
    let marks = ["\"bomFormat\"", "\"spdxVersion\"", "cyclonedx.org/schema/bom"];
    if let Some(mark) = marks.iter().find_map(|mark| text.find(mark)) {
        let start = text[..mark].find(['{', '<']).unwrap_or(mark);
        bail!("other text stands before the SBOM, which starts at line {}; remove it", line_at(text, start));
    }
    Ok(())
}

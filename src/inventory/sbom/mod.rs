//! SBOM readers. The format is read from the content, and nothing that a file lists is dropped unseen.

mod cyclonedx;
mod spdx;

use anyhow::{Result, bail, ensure};
use foldhash::HashMap;
use itertools::Itertools;
use serde_json::Value;

use super::component::{Component, Listed};
use super::document::{self, Node};
use super::vex::{self, Statement};

const FORMATS: &str = "expected CycloneDX (JSON or XML), SPDX 2 JSON, or one purl a line";

#[derive(Debug, Default)]
pub struct Sbom {
    /// Each package version once, in the file's order.
    pub components: Vec<Component>,
    /// What the SBOM describes.
    pub subjects: Vec<Listed>,
    /// The purl behind each id that VEX statements may point at.
    pub references: HashMap<String, String>,
    /// The VEX statements that it carries itself.
    pub statements: Vec<Statement>,
}

/// What a reader found, before the purls are understood.
#[derive(Default)]
pub(super) struct Contents {
    pub listed: Vec<Listed>,
    pub subjects: Vec<Listed>,
    systems: Vec<String>,
}

impl Contents {
    pub fn of_cyclonedx(tree: &Value) -> Self {
        cyclonedx::read(tree)
    }

    fn add_system(&mut self, system: &Listed) {
        self.systems.extend(
            system.name.iter().zip(&system.version).map(|(name, version)| format!("{name}-{version}")),
        );
    }
}

impl Sbom {
    pub fn parse(text: &str) -> Result<Self> {
        let (contents, statements) = match document::parse(text)? {
            None => (read_purls(text)?, Vec::new()),
            Some(tree) if is_cyclonedx(&tree) => {
                let contents = cyclonedx::read(&tree);
                let statements = vex::cyclonedx::read(&tree, &contents);
                (contents, statements)
            }
            Some(tree) if !tree["spdxVersion"].is_null() || !tree["SPDXID"].is_null() => {
                (spdx::read(&tree), Vec::new())
            }
            Some(tree) if tree["@context"].text().is_some_and(|context| context.contains("spdx.org")) => {
                bail!("it is SPDX 3; {FORMATS}")
            }
            Some(_) => bail!("it is JSON with neither `bomFormat` nor `spdxVersion`; {FORMATS}"),
        };
        let system = contents.systems.iter().all_equal_value().ok().map(String::as_str);
        let all = contents.listed.iter().map(|listed| Component::new(listed, system)).collect_vec();
        let components = all.iter().unique_by(|component| component.identity()).cloned().collect();
        let references = contents.listed.into_iter().zip(all);
        let references =
            references.filter_map(|(listed, component)| listed.reference.zip(component.purl)).collect();
        Ok(Self { components, subjects: contents.subjects, references, statements })
    }
}

pub(super) fn is_cyclonedx(tree: &Value) -> bool {
    !tree["bomFormat"].is_null() || tree["components"].is_array()
}

pub fn is_purl(text: &str) -> bool {
    text.get(..4).is_some_and(|scheme| scheme.eq_ignore_ascii_case("pkg:"))
}

/// Purls on lines, perhaps among other cells, with `#` comments. Lines above the first purl are a heading.
/// Any later line without one is kept, so that it is reported as not checked.
fn read_purls(text: &str) -> Result<Contents> {
    ensure!(!text.trim().is_empty(), "it is empty; {FORMATS}");
    // These hold purls too, and picking those out would drop the packages that have none.
    ensure!(!text.trim_start().starts_with('['), "it is a JSON array; {FORMATS}");
    let marks = ["SPDXVersion:", "spdxVersion:", "bomFormat:"];
    let is_other = text.lines().any(|line| marks.iter().any(|mark| line.starts_with(mark)));
    ensure!(!is_other, "it is SPDX tag-value or YAML; {FORMATS}");
    let is_separator = |c: char| c.is_whitespace() || matches!(c, '"' | '\'' | ',' | ';' | '|');
    let mut listed = Vec::new();
    for line in text.split(['\n', '\r']) {
        let line = line.split_once(" #").map_or(line, |(purls, _)| purls).trim_matches(is_separator);
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let mut purls = line.split(is_separator).filter(|cell| is_purl(cell)).collect_vec();
        if purls.is_empty() && !listed.is_empty() {
            purls.push(line);
        }
        listed.extend(purls.into_iter().map(|purl| Listed { purl: Some(purl.into()), ..Listed::default() }));
    }
    ensure!(!listed.is_empty(), "no line is a purl; {FORMATS}");
    Ok(Contents { listed, ..Contents::default() })
}

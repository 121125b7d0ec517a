//! SBOM readers. The format is read from the content, and nothing that a file lists is dropped unseen.

mod cyclonedx;
mod list;
mod spdx;

use anyhow::{Result, bail};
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
            None => (list::read(text)?, Vec::new()),
            Some(tree) if is_cyclonedx(&tree) => {
                let contents = cyclonedx::read(&tree);
                let statements = vex::cyclonedx::read(&tree, &contents)?;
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
        // A merged SBOM may list a distro package both with its source package and without.
        let mut fullest = HashMap::default();
        for component in all.iter().filter(|component| component.names_its_source()) {
            fullest.entry(component.identity()).or_insert(component);
        }
        let firsts = all.iter().unique_by(|component| component.identity());
        let components =
            firsts.map(|first| (*fullest.get(&first.identity()).unwrap_or(&first)).clone()).collect();
        let references = contents.listed.into_iter().zip(all);
        let references =
            references.filter_map(|(listed, component)| listed.reference.zip(component.purl)).collect();
        Ok(Self { components, subjects: contents.subjects, references, statements })
    }
}

pub(super) fn is_cyclonedx(tree: &Value) -> bool {
    !tree["bomFormat"].is_null() || tree["components"].is_array()
}

//! SBOMs and VEX documents as one kind of tree, whether they came as JSON or as XML. The tree holds only
//! the fields that are read, and any field may have any type: a file need not fit its schema.

mod json;
mod xml;

use std::fs;
use std::io::{Read, stdin};
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::text::{decoded, grouped, read_bytes};
use crate::time::{self, Time};

const LARGEST_MIB: u64 = 512;
/// Of one list, such as the components. An item takes far more memory than its text need have.
pub const MOST_ITEMS: usize = 2_000_000;

fn too_many_items() -> String {
    format!("a list has more than the limit of {} items", grouped(MOST_ITEMS as u64))
}

/// A file as it was received.
#[derive(Clone, Debug)]
pub struct File {
    pub name: String,
    pub bytes: Vec<u8>,
}

impl File {
    /// `-` is standard input.
    pub fn read(path: &Path) -> Result<Self> {
        let (name, bytes) = if path.as_os_str() == "-" {
            ("standard input".into(), read_bytes(stdin(), LARGEST_MIB))
        } else {
            let opened = fs::File::open(path).map_err(Into::into);
            (path.display().to_string(), opened.and_then(|file| read_bytes(file, LARGEST_MIB)))
        };
        Ok(Self { bytes: bytes.with_context(|| format!("cannot read {name}"))?, name })
    }

    /// Hands the text to `parse`. A byte that is not UTF-8, as in an author's name, does not spoil the rest.
    pub fn parse<T>(&self, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
        let mut text = Vec::with_capacity(self.bytes.len());
        decoded(self.bytes.as_slice()).read_to_end(&mut text)?;
        let text =
            String::from_utf8(text).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into());
        parse(&text).with_context(|| format!("cannot read {}", self.name))
    }
}

/// None if the text is neither JSON nor XML.
pub fn parse(text: &str) -> Result<Option<Value>> {
    let mut tree = match text.trim_start().as_bytes().first() {
        Some(b'{') => json::parse(text)?,
        Some(b'<') => xml::parse(text)?,
        _ => return Ok(None),
    };
    // GitHub's export and in-toto attestations wrap the document.
    let wrapper = ["sbom", "predicate"].into_iter().find(|key| tree[key].is_object());
    Ok(Some(match wrapper {
        Some(key) => tree[key].take(),
        None => tree,
    }))
}

/// Whether any reader looks at a field of this name.
fn is_read(key: &str) -> bool {
    matches!(
        key,
        // Wrappers, and what tells the formats apart
        "sbom" | "predicate" | "bomFormat" | "spdxVersion" | "@context"
        // CycloneDX
        | "metadata" | "component" | "components" | "type" | "group" | "name" | "version" | "purl" | "bom-ref"
        | "properties" | "value" | "serialNumber" | "authors" | "supplier" | "timestamp"
        | "vulnerabilities" | "id" | "references" | "analysis" | "state" | "justification" | "detail"
        | "firstIssued" | "lastUpdated" | "affects" | "ref" | "versions"
        // SPDX
        | "packages" | "SPDXID" | "versionInfo" | "externalRefs" | "referenceLocator" | "sourceInfo"
        | "primaryPackagePurpose" | "documentDescribes" | "relationships" | "relationshipType"
        | "relatedSpdxElement"
        // OpenVEX
        | "statements" | "author" | "vulnerability" | "aliases" | "products" | "subcomponents" | "@id"
        | "identifiers" | "status" | "impact_statement" | "status_notes" | "last_updated"
    )
}

/// Lenient access to a tree's values.
pub trait Node {
    /// A list's items. A lone value counts as a list of one.
    fn items(&self) -> &[Value];
    /// Trimmed text that says something.
    fn text(&self) -> Option<&str>;

    fn string(&self) -> Option<String> {
        self.text().map(Into::into)
    }

    fn time(&self) -> Option<Time> {
        time::parse(self.text()?)
    }
}

impl Node for Value {
    fn items(&self) -> &[Value] {
        match self {
            Value::Array(items) => items,
            Value::Null => &[],
            lone => std::slice::from_ref(lone),
        }
    }

    fn text(&self) -> Option<&str> {
        self.as_str().map(str::trim).filter(|text| !matches!(*text, "" | "NOASSERTION" | "NONE"))
    }
}

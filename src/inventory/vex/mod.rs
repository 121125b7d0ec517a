//! What people have decided about findings: OpenVEX, CycloneDX VEX and ignore lists, read into one form.
//! A statement whose target is in doubt suppresses nothing.

pub(super) mod cyclonedx;
mod ignore;
mod openvex;
mod rules;
mod scope;

use anyhow::{Result, bail};

pub use self::rules::{Origin, Rules};
pub use self::scope::{Scope, Selector};
use super::document;
use super::sbom::{Contents, is_cyclonedx};
use crate::time::Time;

/// What a statement is about. Each is a purl, or an id or name from the SBOM.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Target {
    Everything,
    /// A package, or the whole of what the SBOM describes.
    Product(String),
    /// A package, but only as a part of this product.
    Part {
        product: String,
        package: String,
    },
}

#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Statement {
    /// The vulnerability, by each id that the statement gives it.
    pub ids: Vec<String>,
    pub targets: Vec<Target>,
    /// In the format's own words, such as `not_affected`.
    pub status: String,
    /// False for a statement that says "affected" or "under investigation", and so lifts an earlier one.
    pub is_suppressing: bool,
    pub author: Option<String>,
    pub reason: Option<String>,
    pub stated_at: Option<Time>,
    pub expires_at: Option<Time>,
}

/// Reads a file of any of the three formats.
pub fn parse(text: &str) -> Result<Vec<Statement>> {
    match document::parse(text)? {
        None => ignore::read(text),
        Some(tree) if !tree["statements"].is_null() => openvex::read(&tree),
        Some(tree) if is_cyclonedx(&tree) => Ok(cyclonedx::read(&tree, &Contents::of_cyclonedx(&tree))),
        Some(_) => bail!("it has neither OpenVEX's `statements` nor CycloneDX's `bomFormat`"),
    }
}

/// The justification and the free text beside it, as one line.
fn reason<'a>(parts: impl IntoIterator<Item = Option<&'a str>>) -> Option<String> {
    Some(itertools::join(parts.into_iter().flatten(), ": ")).filter(|reason| !reason.is_empty())
}

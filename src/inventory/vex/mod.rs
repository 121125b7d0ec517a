//! What people have decided about findings: OpenVEX, CycloneDX VEX and ignore lists, read into one form.
//! A statement whose target is in doubt suppresses nothing.

pub(super) mod cyclonedx;
mod ignore;
mod openvex;
mod rules;
mod scope;

use anyhow::{Result, bail, ensure};

pub use self::rules::{Origin, Rules};
pub use self::scope::{Scope, Selector};
use super::document;
use super::sbom::{Contents, is_cyclonedx};
use crate::text::grouped;
use crate::time::Time;

const MOST_PAIRS: usize = 2_000_000;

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

/// Counts the pairs of an id and a package that a file states. Each becomes a rule, and short lists
/// multiply to many.
#[derive(Default)]
struct Pairs(usize);

impl Pairs {
    fn add(&mut self, ids: usize, packages: usize) -> Result<()> {
        self.0 += ids.max(1) * packages;
        ensure!(
            self.0 <= MOST_PAIRS,
            "the file states more than the limit of {} pairs of a vulnerability and a package",
            grouped(MOST_PAIRS as u64)
        );
        Ok(())
    }
}

/// Reads a file of any of the three formats.
pub fn parse(text: &str) -> Result<Vec<Statement>> {
    match document::parse(text)? {
        None => ignore::read(text),
        Some(tree) if !tree["statements"].is_null() => openvex::read(&tree),
        Some(tree) if is_cyclonedx(&tree) => cyclonedx::read(&tree, &Contents::of_cyclonedx(&tree)),
        Some(_) => bail!("it has neither OpenVEX's `statements` nor CycloneDX's `bomFormat`"),
    }
}

/// The justification and the free text beside it, as one line.
fn reason<'a>(parts: impl IntoIterator<Item = Option<&'a str>>) -> Option<String> {
    Some(itertools::join(parts.into_iter().flatten(), ": ")).filter(|reason| !reason.is_empty())
}

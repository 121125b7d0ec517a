//! Advisories: ids, a parser per format, revisions and alias groups.

pub mod package;
pub mod range;

//! Advisories: ids, a parser per format, revisions and alias groups.

mod cvelist;
pub mod epss;
mod ghsa;
pub mod group;
pub mod id;
pub mod kev;
mod nvd;
mod osv;
pub mod package;
pub mod range;
mod rating;
mod record;
pub mod revision;
mod source;
pub mod tables;

pub use self::record::{PARSER_VERSION, Parsed, package_key};
pub use self::source::Source;

//! What projects ship: SBOM and VEX readers, version ordering, ranges and the life of a finding.

pub mod component;
mod distro;
pub mod document;
pub mod doubt;
pub mod functions;
pub mod lifecycle;
pub mod purl;
pub mod range;
pub mod rows;
pub mod sbom;
pub mod tables;
pub mod version;
pub mod vex;

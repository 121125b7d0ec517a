//! What projects ship: SBOM readers, version ordering and ranges.

pub mod component;
mod distro;
pub mod document;
pub mod functions;
pub mod range;
pub mod sbom;
pub mod version;
pub mod vex;

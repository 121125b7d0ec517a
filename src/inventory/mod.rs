//! What projects ship: SBOM readers, version ordering and ranges.

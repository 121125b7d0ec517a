//! SBOMs, versions and findings.

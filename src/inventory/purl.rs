//! Package URLs as generators really write them.

use packageurl::PackageUrl;

/// Whether `text` is meant as one. It may still be invalid.
pub fn is_purl(text: &str) -> bool {
    text.get(..4).is_some_and(|scheme| scheme.eq_ignore_ascii_case("pkg:"))
}

pub fn parse_purl(text: &str) -> Option<PackageUrl<'static>> {
    let (scheme, rest) = text.trim().split_once(':')?;
    let mut purl: PackageUrl = format!("{}:{rest}", scheme.to_ascii_lowercase()).parse().ok()?;
    // Microsoft's SBOM tool escapes the `@` before the version.
    if purl.version().is_none() && purl.name().rfind('@').is_some_and(|at| at > 0) {
        let (package, version) = rest.rsplit_once("%40")?;
        purl = format!("pkg:{package}@{version}").parse().ok()?;
    }
    if purl.version() == Some("") {
        purl.without_version();
    }
    Some(purl)
}

pub(super) fn qualifier<'a>(purl: &'a PackageUrl, key: &str) -> Option<&'a str> {
    purl.qualifiers().get(key).map(AsRef::as_ref)
}

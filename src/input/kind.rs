//! Tells what a document is from its content, reading no more of it than that takes.

use crate::advisory::{Source, epss, kev};
use crate::json::{Stop, members, skip_blanks};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Advisory(Source),
    Kev,
    Epss,
}

/// What a JSON object is. Offsets are from its opening brace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    Document(Kind),
    /// A page or feed, whose documents are in the array at this offset.
    Page(usize),
    /// NVD's `{"cve": ...}`, whose record is at this offset.
    Wrapper(usize),
    Unknown,
}

pub(super) fn of_object(bytes: &[u8]) -> Result<Shape, Stop> {
    let advisory = |source| Ok(Shape::Document(Kind::Advisory(source)));
    // Many formats have an `id` or a `modified`, so OSV takes two signs.
    let mut osv_signs = 0;
    let mut is_nvd_page = false;
    for member in members(bytes, 0) {
        let (key, value) = member?;
        match (key, bytes[value]) {
            (b"cve", b'{') => return Ok(Shape::Wrapper(value)),
            (b"sourceIdentifier" | b"vulnStatus", _) => return advisory(Source::Nvd),
            (b"lastModified", b'"') => return advisory(Source::Nvd),
            (b"ghsa_id", b'"') => return advisory(Source::Ghsa),
            (b"cveMetadata", b'{') => return advisory(Source::CveList),
            (b"catalogVersion" | b"dateReleased", b'"') => return Ok(Shape::Document(Kind::Kev)),
            (b"id" | b"modified" | b"schema_version", b'"') | (b"aliases", b'[') => osv_signs += 1,
            (b"resultsPerPage" | b"totalResults", _) => is_nvd_page = true,
            (b"vulns", b'[') => return Ok(Shape::Page(value)),
            (b"vulnerabilities", b'[') if is_nvd_page => return Ok(Shape::Page(value)),
            // NVD, KEV and GitHub all use this name, so the first item decides.
            (b"vulnerabilities", b'[') => {
                let first = skip_blanks(bytes, value + 1);
                bytes.get(first).ok_or(Stop::Incomplete)?;
                for member in members(bytes, first) {
                    match member? {
                        (b"cve", at) if bytes[at] == b'{' => return Ok(Shape::Page(value)),
                        (b"cveID", _) => return Ok(Shape::Document(Kind::Kev)),
                        _ => {}
                    }
                }
            }
            _ => {}
        }
        if osv_signs == 2 {
            return advisory(Source::Osv);
        }
    }
    Ok(Shape::Unknown)
}

/// The kind of the delimited text that starts with `start`.
pub(super) fn of_sheet(start: &[u8]) -> Option<Kind> {
    kev::sheet(start).map(|_| Kind::Kev).or_else(|| epss::sheet(start).map(|_| Kind::Epss))
}

//! Tells what a document is from its content, reading no more of it than that takes.

use crate::advisory::{Source, epss, kev};
use crate::json::{Stop, members, skip_blanks};
use crate::owner;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Advisory(Source),
    Kev,
    Epss,
    Owners,
    Alert(AlertForm),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AlertForm {
    /// A line of an observation log.
    Line,
    /// An alert as the REST API gave it.
    Rest,
    /// A webhook's payload.
    Webhook,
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
    let alert = |form| Ok(Shape::Document(Kind::Alert(form)));
    let (mut is_nvd_page, mut alert_signs, mut line_signs) = (false, 0, 0);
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
            (b"kind" | b"observed_at" | b"hook_scope" | b"delivery_id" | b"alert_number", _) => {
                line_signs += 1
            }
            (b"number", _) | (b"dependency" | b"security_vulnerability", b'{') => alert_signs += 1,
            (b"alert", b'{') if is_dependabot_alert(bytes, value)? => return alert(AlertForm::Webhook),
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
        match (osv_signs, line_signs, alert_signs) {
            (2, ..) => return advisory(Source::Osv),
            (_, 2, _) => return alert(AlertForm::Line),
            (.., 2) => return alert(AlertForm::Rest),
            _ => {}
        }
    }
    Ok(Shape::Unknown)
}

/// Code scanning and secret scanning send an `alert` too.
fn is_dependabot_alert(bytes: &[u8], at: usize) -> Result<bool, Stop> {
    for member in members(bytes, at) {
        if matches!(member?.0, b"dependency" | b"security_advisory" | b"withdrawn_at") {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The source of which `bytes` are one record, if they look like one.
pub fn source_of(bytes: &[u8]) -> Option<Source> {
    match of_object(bytes) {
        Ok(Shape::Document(Kind::Advisory(source))) => Some(source),
        _ => None,
    }
}

/// The kind of the delimited text that starts with `start`.
pub(super) fn of_sheet(start: &[u8]) -> Option<Kind> {
    let signal = kev::sheet(start).map(|_| Kind::Kev).or_else(|| epss::sheet(start).map(|_| Kind::Epss));
    signal.or_else(|| owner::sheet::sheet(start).map(|_| Kind::Owners))
}

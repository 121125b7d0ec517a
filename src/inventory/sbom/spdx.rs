//! SPDX 2 JSON: each package, under each purl that it has.

use foldhash::HashSet;
use itertools::Itertools;
use serde_json::Value;

use super::Contents;
use crate::inventory::component::Listed;
use crate::inventory::distro::Source;
use crate::inventory::document::Node;
use crate::inventory::purl::is_purl;

/// What a document describes is often a repository or an image, which no advisory names.
const CONTAINERS: [&str; 5] = ["pkg:github/", "pkg:oci/", "pkg:docker/", "pkg:generic/", "pkg:swid/"];

pub fn read(tree: &Value) -> Contents {
    let describing =
        tree["relationships"].items().iter().filter(|link| link["relationshipType"] == "DESCRIBES");
    let described =
        describing.map(|link| &link["relatedSpdxElement"]).chain(tree["documentDescribes"].items());
    let described: HashSet<&str> = described.filter_map(Node::text).collect();
    let mut contents = Contents::default();
    for package in tree["packages"].items() {
        let unidentified = Listed {
            purl: None,
            name: package["name"].string(),
            version: package["versionInfo"].string(),
            reference: package["SPDXID"].string(),
            source: package["sourceInfo"].text().and_then(source),
        };
        let locators =
            package["externalRefs"].items().iter().filter_map(|link| link["referenceLocator"].text());
        let mut purls = locators.filter(|locator| is_purl(locator)).map(Some).collect_vec();
        if purls.is_empty() {
            if matches!(
                package["primaryPackagePurpose"].text(),
                Some("OPERATING-SYSTEM" | "OPERATING_SYSTEM")
            ) {
                contents.add_system(&unidentified);
                continue;
            }
            purls.push(None);
        }
        // Some generators say that the document describes every package. None of them is then the whole.
        let is_subject =
            described.len() == 1 && package["SPDXID"].text().is_some_and(|id| described.contains(id));
        for purl in purls {
            let listed = Listed { purl: purl.map(Into::into), ..unidentified.clone() };
            if is_subject {
                contents.subjects.push(listed.clone());
            }
            if !is_subject || purl.is_some_and(|purl| !CONTAINERS.iter().any(|kind| purl.starts_with(kind))) {
                contents.listed.push(listed);
            }
        }
    }
    contents
}

/// Trivy writes `built package from: glibc 2.36-9`.
fn source(information: &str) -> Option<Source> {
    let mut words = information.strip_prefix("built package from:")?.split_whitespace();
    Some(Source { name: words.next()?.into(), version: words.next().map(Into::into) })
}

//! The `vulnerabilities` of a CycloneDX document that carry an analysis.

use anyhow::Result;
use foldhash::HashMap;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::{Pairs, Statement, Target, reason};
use crate::inventory::component::Listed;
use crate::inventory::document::Node;
use crate::inventory::purl::parse_purl;
use crate::inventory::sbom::Contents;

pub fn read(tree: &Value, contents: &Contents) -> Result<Vec<Statement>> {
    let entries = tree["vulnerabilities"].items();
    if entries.is_empty() {
        return Ok(Vec::new());
    }
    let own = contents.listed.iter().chain(&contents.subjects);
    let own = own.filter_map(|listed| Some((listed.reference.as_deref()?, listed))).collect();
    let (statements, mut pairs) =
        (entries.iter().filter_map(|entry| statement(&tree["metadata"], entry, &own)), Pairs::default());
    statements.map(|one| pairs.add(one.ids.len(), one.targets.len()).map(|()| one)).collect()
}

fn statement(metadata: &Value, entry: &Value, own: &HashMap<&str, &Listed>) -> Option<Statement> {
    let analysis = &entry["analysis"];
    let status = analysis["state"].text()?.to_ascii_lowercase();
    let authors = metadata["authors"].items().iter().chain([&metadata["supplier"]]);
    let named = entry["references"].items().iter().chain([entry]);
    Some(Statement {
        ids: named.filter_map(|named| named["id"].string()).collect(),
        targets: entry["affects"].items().iter().flat_map(|affected| targets(affected, own)).collect(),
        is_suppressing: matches!(
            &*status,
            "not_affected" | "false_positive" | "resolved" | "resolved_with_pedigree"
        ),
        status,
        author: authors.into_iter().find_map(|author| author["name"].string()),
        reason: reason([analysis["justification"].text(), analysis["detail"].text()]),
        stated_at: [&analysis["lastUpdated"], &analysis["firstIssued"], &metadata["timestamp"]]
            .into_iter()
            .find_map(Node::time),
        expires_at: None,
    })
}

fn targets(affected: &Value, own: &HashMap<&str, &Listed>) -> Vec<Target> {
    let Some(reference) = affected["ref"].text() else { return Vec::new() };
    // A BOM-Link, `urn:cdx:SERIAL/VERSION#REF`, points into another document.
    let linked = reference.strip_prefix("urn:cdx:").and_then(|link| link.split_once('#'));
    let reference = linked.map_or(reference.into(), |(_, id)| percent_decode_str(id).decode_utf8_lossy());
    let listed = own.get(&*reference);
    let product =
        listed.and_then(|listed| listed.purl.as_deref().or(listed.name.as_deref())).unwrap_or(&reference);
    let mut versions: Vec<_> =
        affected["versions"].items().iter().map(|item| item["version"].text()).collect();
    let Some(purl) = parse_purl(product) else { return vec![Target::Product(product.into())] };
    if versions.is_empty() {
        match listed.and_then(|listed| listed.version.as_deref()).filter(|_| purl.version().is_none()) {
            Some(version) => versions.push(Some(version)),
            None => return vec![Target::Product(product.into())],
        }
    }
    let at = |version: &str| {
        Some(Target::Product(purl.clone().with_version(version.to_owned()).ok()?.to_string()))
    };
    versions.into_iter().flatten().filter_map(at).collect()
}

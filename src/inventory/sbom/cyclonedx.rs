//! CycloneDX of any version: components at every depth.

use serde_json::Value;

use super::Contents;
use crate::inventory::component::Listed;
use crate::inventory::distro::{Source, with_epoch};
use crate::inventory::document::Node;
use crate::inventory::purl::is_purl;

pub fn read(tree: &Value) -> Contents {
    let mut contents = Contents::default();
    let subject = &tree["metadata"]["component"];
    add_children(subject, &mut contents);
    add_children(tree, &mut contents);
    if subject.is_object() {
        let listed = listed(subject);
        if subject["type"] == "operating-system" {
            contents.add_system(&listed);
        }
        // The subject is the user's own work, and a public package of the same name is another one. But
        // an SBOM that lists nothing else can only be asking about its subject.
        if contents.listed.is_empty() && listed.purl.is_some() {
            contents.listed.push(listed.clone());
        }
        contents.subjects.push(listed);
    }
    contents
}

fn add_children(parent: &Value, contents: &mut Contents) {
    for component in parent["components"].items() {
        let listed = listed(component);
        match component["type"].text() {
            Some("operating-system") if listed.purl.is_none() => contents.add_system(&listed),
            Some("file") if listed.purl.is_none() => {}
            _ => contents.listed.push(listed),
        }
        add_children(component, contents);
    }
}

fn listed(component: &Value) -> Listed {
    let reference = component["bom-ref"].string();
    let name = component["name"].text().map(|name| match component["group"].text() {
        Some(group) => format!("{group}/{name}"),
        None => name.into(),
    });
    Listed {
        purl: component["purl"].string().or_else(|| reference.clone().filter(|text| is_purl(text))),
        name,
        version: component["version"].string(),
        reference,
        source: source(component["properties"].items()),
    }
}

/// Trivy names the source package in properties instead of in the purl.
fn source(properties: &[Value]) -> Option<Source> {
    let property = |name: &str| {
        let is_named = |property: &&Value| {
            property["name"].text().and_then(|key| key.strip_prefix("aquasecurity:trivy:")) == Some(name)
        };
        properties.iter().find(is_named)?["value"].text()
    };
    let name = property("SrcName")?.into();
    let version = property("SrcVersion").map(|version| {
        let release = property("SrcRelease").map(|release| format!("-{release}")).unwrap_or_default();
        with_epoch(&format!("{version}{release}"), property("SrcEpoch"))
    });
    Some(Source { name, version })
}

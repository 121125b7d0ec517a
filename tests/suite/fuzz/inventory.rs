//! Purls, SBOMs, VEX documents and ignore lists.

use itertools::Itertools;
use serde_json::{Value, json};
use vulnlake::inventory::component::Component;
use vulnlake::inventory::document::File;
use vulnlake::inventory::sbom::Sbom;
use vulnlake::inventory::vex::{self, Origin, Scope, Selector};

use super::Fuzzer;

const PURLS: &str = include_str!("../../../fixtures/inventory/purls.tsv");
const IGNORED: &str = include_str!("../../../fixtures/sample.ignore.toml");
const XML: &str = r#"<?xml version="1.0"?><bom xmlns="http://cyclonedx.org/schema/bom/1.6"><components>
<component type="library" bom-ref="a&amp;b"><name>m&#115;</name><purl><![CDATA[pkg:npm/ms@2.1.3]]></purl></component>
</components><vulnerabilities><vulnerability><id>CVE-2030-1</id><analysis><state>resolved</state></analysis>
<affects><target><ref>a&amp;b</ref></target></affects></vulnerability></vulnerabilities></bom>"#;

fn documents() -> [Value; 3] {
    let trivy =
        |name: &str, value: &str| json!({"name": format!("aquasecurity:trivy:{name}"), "value": value});
    [
        json!({
            "bomFormat": "CycloneDX",
            "metadata": {"component": {"name": "web", "bom-ref": "web", "purl": "pkg:npm/web@1.0.0"}},
            "components": [
                {"type": "operating-system", "name": "debian", "version": "12.4"},
                {"bom-ref": "libc", "purl": "pkg:deb/debian/libc6", "version": "2.36-9+b1",
                 "properties": [trivy("SrcName", "glibc"), trivy("SrcVersion", "2.36"), trivy("SrcEpoch", "1")]},
            ],
            "vulnerabilities": [{
                "id": "CVE-2030-1",
                "analysis": {"state": "not_affected", "lastUpdated": "2030-01-01T00:00:00Z"},
                "affects": [{"ref": "urn:cdx:1/1#libc", "versions": [{"version": "2.36-9"}]}, {"ref": "web"}],
            }],
        }),
        json!({"spdxVersion": "SPDX-2.3", "documentDescribes": ["a"], "packages": [{
            "SPDXID": "a", "name": "bash", "versionInfo": "5.1-9.el9", "sourceInfo": "built package from: bash 5.1",
            "externalRefs": [{"referenceLocator": "pkg:rpm/rocky/bash?upstream=bash-5.1-9.el9.src.rpm"}],
        }]}),
        json!({"timestamp": "2030-01-01T00:00:00Z", "statements": [{
            "vulnerability": {"name": "CVE-2030-1", "aliases": ["GHSA-2222-3333-4444"]},
            "status": "fixed",
            "products": [{"@id": "pkg:npm/web", "subcomponents": [{"@id": "pkg:npm/ms@2.1.3"}]}],
        }]}),
    ]
}

/// Reads the file as either kind, and ties its statements to the SBOM that it is or to `other`.
fn reads(bytes: Vec<u8>, other: &Sbom) -> bool {
    let file = File { name: "x".into(), bytes };
    let (sbom, statements) = (file.parse(Sbom::parse), file.parse(vex::parse));
    if let Ok(statements) = &statements {
        let origin = Origin { statements, file_name: None, received_at: Default::default(), added_by: None };
        Scope::new("web", sbom.as_ref().unwrap_or(other)).rules(0, [origin]);
    }
    sbom.iter().flat_map(|sbom| &sbom.components).for_each(assert_is_accounted_for);
    sbom.is_ok() || statements.is_ok()
}

fn assert_is_accounted_for(component: &Component) {
    let is_checked = component.known_as.is_some() && component.ecosystem.is_some();
    assert!(is_checked || component.gap.is_some(), "{component:?}");
}

#[test]
fn purls() {
    let seeds = PURLS.lines().filter_map(|line| line.split('\t').next()).collect_vec();
    Fuzzer::new(5000).run(|fuzzer| {
        let seed = fuzzer.pick(&seeds);
        let purl = fuzzer.text(seed);
        assert_is_accounted_for(&Component::from_purl(&purl));
        Selector::from_purl(&purl).is_some()
    });
}

#[test]
fn sboms_and_statements() {
    let (documents, list) = (documents(), "name;purl\nms;pkg:npm/ms@2.1.3 # old\n");
    let texts =
        documents.iter().map(Value::to_string).chain([XML, IGNORED, list].map(String::from)).collect_vec();
    let other = Sbom::parse(list).unwrap();
    assert!(texts.iter().all(|text| reads(text.clone().into(), &other)));
    Fuzzer::new(1500).run(|fuzzer| {
        let (text, mut document) = (fuzzer.pick(&texts), fuzzer.pick(&documents).clone());
        fuzzer.value(&mut document);
        reads(document.to_string().into(), &other) & reads(fuzzer.bytes(text), &other)
    });
}

//! Purls, SBOMs and VEX files as real generators and people write them.

use itertools::Itertools;
use serde_json::json;
use vulnlake::inventory::component::Component;
use vulnlake::inventory::document::File;
use vulnlake::inventory::sbom::Sbom;
use vulnlake::inventory::vex;

fn described(component: &Component) -> String {
    match (component.gap, &component.known_as) {
        (Some(gap), _) => gap.to_string(),
        (_, known_as) => {
            let known_as = known_as.as_ref().unwrap();
            format!("{} {} {}", component.ecosystem.as_ref().unwrap(), known_as.name, known_as.version)
        }
    }
}

fn read(text: &str) -> Vec<String> {
    Sbom::parse(text).unwrap().components.iter().map(described).collect()
}

fn refusal(text: &str) -> String {
    format!("{:#}", Sbom::parse(text).unwrap_err())
}

#[test]
fn a_purl_becomes_what_advisories_name_or_a_reason() {
    for line in include_str!("../../../fixtures/inventory/purls.tsv").lines() {
        let (purl, expected) = line.split_once('\t').unwrap();
        assert_eq!(described(&Component::from_purl(purl)), expected, "{purl}");
    }
}

#[test]
fn the_sbom_supplies_what_a_purl_leaves_out() {
    let property = |name: &str, value| json!({"name": format!("aquasecurity:trivy:{name}"), "value": value});
    let source = [("SrcName", "zlib"), ("SrcVersion", "1.2.13"), ("SrcRelease", "1"), ("SrcEpoch", "1")];
    let cyclonedx = json!({"bomFormat": "CycloneDX", "components": [
        {"type": "operating-system", "name": "debian", "version": "12.4"},
        {"purl": "pkg:deb/debian/zlib1g@1.2.13-1", "properties": source.map(|(name, value)| property(name, value))},
        {"purl": "pkg:npm/ms", "version": "2.1.3"},
        {"name": "example.com/kit/auth", "purl": "pkg:golang/example.com/kit@v1.0.0#auth"},
        {"type": "file", "name": "/etc/hosts"},
        {"name": "vendored"},
    ]});
    let expected = ["Debian:12 zlib 1:1.2.13-1", "npm ms 2.1.3", "Go example.com/kit/auth v1.0.0", "no purl"];
    assert_eq!(read(&cyclonedx.to_string()), expected);

    let spdx = json!({"spdxVersion": "SPDX-2.3", "packages": [
        {"name": "debian", "versionInfo": "12.4", "primaryPackagePurpose": "OPERATING-SYSTEM"},
        {"sourceInfo": "built package from: zlib 1:1.2.13-1",
         "externalRefs": [{"referenceLocator": "pkg:deb/debian/zlib1g@1.2.13-1"}]},
    ]});
    assert_eq!(read(&spdx.to_string()), expected[..1]);
}

#[test]
fn fields_of_the_wrong_type_do_not_stop_the_reading() {
    let sbom = json!({"specVersion": 1.4, "metadata": [], "components": [
        {"purl": "pkg:npm/ms@2.1.3", "licenses": 7, "properties": "none", "components": {"purl": "pkg:npm/qs@6.0.0"}},
        {"name": "odd", "purl": null, "version": 1.10},
    ]});
    assert_eq!(read(&sbom.to_string()), ["npm ms 2.1.3", "npm qs 6.0.0", "no purl"]);
}

#[test]
fn xml_gives_the_components_at_every_depth_but_not_tools_or_ancestors() {
    let sbom = r#"<c:bom xmlns:c="http://cyclonedx.org/schema/bom/1.7">
      <c:metadata><c:tools><c:components><c:component><c:purl>pkg:npm/tool@1.0.0</c:purl></c:component></c:components></c:tools></c:metadata>
      <c:components><c:component type="library">
        <c:purl> pkg:deb/debian/perl-base@5.36.0-7?distro=debian-12&amp;upstream=perl </c:purl>
        <c:pedigree><c:ancestors><c:component><c:purl>pkg:npm/old@1.0.0</c:purl></c:component></c:ancestors></c:pedigree>
        <c:components><c:component><c:purl><![CDATA[pkg:cargo/rustls@0.23.13]]></c:purl></c:component></c:components>
      </c:component></c:components></c:bom>"#;
    assert_eq!(read(sbom), ["Debian:12 perl 5.36.0-7", "crates.io rustls 0.23.13"]);
}

#[test]
fn xml_entities_are_not_expanded() {
    let sbom = |inside: &str| {
        format!(
            "<!DOCTYPE bom [<!ENTITY v \"2.1.3\">]>\n<bom><components><component>{inside}</component></components></bom>"
        )
    };
    assert_eq!(read(&sbom("<description>&v;</description><purl>pkg:npm/ms@1.0.0</purl>")), ["npm ms 1.0.0"]);
    assert!(refusal(&sbom("<purl>pkg:npm/ms@&v;</purl>")).contains("line 2: the entity &v; is not expanded"));
}

#[test]
fn a_broken_file_is_refused_with_the_place_and_cause() {
    for (text, cause) in [
        ("{\"components\": []}\nContact us", "trailing characters at line 2 column 1"),
        ("{\"components\": [\n{\"purl\": ", "EOF while parsing a value at line 2"),
        ("<bom>\n<components>\n</bom>", "at line 3"),
        ("<bom><components>", "ends before </bom>"),
        ("<project/>", "the root is <project>"),
        (&"<bom>".repeat(200), "nested more than 128 deep"),
        (&"{\"components\":[".repeat(200), "recursion limit"),
        ("{\"lockfileVersion\": 3, \"packages\": {}}", "neither `bomFormat` nor `spdxVersion`"),
        ("SPDXVersion: SPDX-2.3", "SPDX tag-value"),
        ("requests==2.31.0", "no line is a purl"),
        (
            "npm warn\n{\"bomFormat\": \"CycloneDX\", \"purl\": \"pkg:npm/ms\"}",
            "SBOM, which starts at line 2",
        ),
        ("PK\u{3}\u{4}\0", "it is not text"),
        (" \n", "it is empty"),
    ] {
        assert!(refusal(text).contains(cause), "{}", refusal(text));
    }
}

#[test]
fn a_purl_list_reads_as_windows_and_spreadsheets_save_it() {
    let list =
        "\u{feff}purl\r\n\"pkg:npm/ms@2.1.3\",\r\n\r\n# a note\r\nPKG:npm/ms@v2.1.3 # again\r\nlodash 4\r\n";
    let utf16 = list.encode_utf16().flat_map(u16::to_le_bytes).collect_vec();
    for bytes in [list.as_bytes(), &utf16] {
        let file = File { name: "list.txt".into(), bytes: bytes.into() };
        assert_eq!(file.parse(|text| Ok(read(text))).unwrap(), ["npm ms 2.1.3", "invalid purl"]);
    }
}

#[test]
fn purls_are_found_among_other_cells() {
    let list = "name;purl;licence\nms;pkg:npm/ms@2.1.3;MIT\npkg:npm/qs@6.0.0, pkg:npm/ws@7.0.0";
    assert_eq!(read(list), ["npm ms 2.1.3", "npm qs 6.0.0", "npm ws 7.0.0"]);
    let pasted =
        "(pkg:npm/ws@7.0.0)\n* `pkg:npm/ms\u{200b}@2.1.3` # not pkg:npm/ms@1.0.0\nPR #7,pkg:npm/qs@6.0.0";
    assert_eq!(read(pasted), ["invalid purl", "npm ms 2.1.3", "npm qs 6.0.0"]);
}

#[test]
fn an_ignore_entry_needs_a_reason_and_a_plain_date() {
    let entry = |fields: &str| vex::parse(&format!("\n[[ignore]]\nid = 'CVE-2030-1'\n{fields}"));
    for day in ["2030-01-31", "'2030-01-31'"] {
        let expires_at = entry(&format!("reason = 'test only'\nexpires = {day}")).unwrap()[0].expires_at;
        assert_eq!(expires_at.unwrap().to_rfc3339(), "2030-02-01T00:00:00+00:00");
    }
    for (fields, cause) in [
        ("expires = 2030-01-31", "missing field `reason`"),
        ("reason = 'x'", "missing field `expires`"),
        ("reason = 'x'\nexpires = '01/02/2030'", "line 2: `expires` is 01/02/2030"),
        ("reason = 'x'\nexpires = 2030-01-31\npackage = 'lodash'", "`lodash` is not a purl"),
        ("reason = 'x'\nexpires = 2030-01-31\npakage = 'pkg:npm/ms'", "unknown field `pakage`"),
    ] {
        let message = format!("{:#}", entry(fields).unwrap_err());
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn short_lists_may_not_multiply_past_the_limit() {
    let many = |prefix: &str| (0..1500).map(|number| format!("{prefix}{number}")).collect_vec();
    let vulnerability = json!({"name": "CVE-2030-1", "aliases": many("A-")});
    let statement = json!({"vulnerability": vulnerability, "status": "fixed", "products": many("pkg:npm/p")});
    let error = vex::parse(&json!({"statements": [statement]}).to_string()).unwrap_err();
    assert!(
        format!("{error:#}").starts_with("statement 1: the file states more than the limit of 2,000,000")
    );
}

#[test]
#[ignore = "slow"]
fn a_list_has_a_greatest_length() {
    let items = |item: &str| item.repeat(2_000_001);
    for text in [
        format!("{{\"components\": [{}null]}}", items("null,")),
        format!("<bom><components>{}</components></bom>", items("<a/>")),
        items("pkg:\n"),
    ] {
        assert!(refusal(&text).contains("2,000,000"));
    }
}

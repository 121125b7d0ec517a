//! Version ordering, ecosystem by ecosystem.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::read_to_string;

use itertools::Itertools;
use vulnlake::inventory::version::Scheme;

/// Each line rises from left to right, and versions joined by `=` are equal.
pub const LADDERS: [(&str, &str); 12] = [
    ("npm", "0.9.12 1.0.0-2 1.0.0-rc.2=1.0.0-rc.02 1.0.0-rc.10 1.0=v1.0.0=1.0.0+build 1.0.0.1 1.10.0"),
    ("Go", "v0.0.0-20190101000000-aaaaaaaaaaaa 0.0.0 go1.21rc2 go1.21=1.21.0 v2.0.0+incompatible=2.0.0"),
    ("Pub", "2.1.0-dev 2.1.0 2.1.0+2 2.1.0+10"),
    ("NuGet", "4.3.0-Preview.2=4.3.0-preview.2 4.3=4.3.0.0 4.3.0.1"),
    ("PyPI", "0.7.11 0.7.11p3 0.8.dev1 0.8a1 0.8rc1=0.8c1 0.8=0.8.0 0.8.post1 2024.1 1!0.1"),
    ("Maven", "5.0.0.M1 5.0.0.RC1=5-cr1 5.0.0-RC2 5.0-SNAPSHOT 5=5.0.0.RELEASE 5-sp1 5.0-jre 5-1 5.0.1"),
    ("RubyGems", "7.0.0.beta2 7.0.0-rc1 7.0.0.rc1=7.rc.1 7=7.0.0 7.0.0.20240101120000"),
    ("Packagist", "3.1-dev 3.1.0-ALPHA2 3.1.0-beta1 3.1.0-RC1 v3.1=3.1.0+b7 3.1.0-p1 3.1.0-p10 3.1.0.1"),
    (
        "Debian:12",
        "2.5.0~rc1-1 2.5.0-1~bpo1 2.5.0-1=0:2.5.0-1 2.5.0-1+deb12u1 2.5.0+dfsg-1=2.5.0+dfsg0-1 1:0.9-1",
    ),
    ("Alpine:v3.19", "3.01 3.1_rc1-r4 3.1 3.1-r0 3.1-r10 3.1_p1-r0 3.1a-r0 3.1.0-r0"),
    ("AlmaLinux:9", "3.0~rc1-1 3.0-9.el9=0:3.0-9.el9 3.0-9.el9_2 3.0-27.el9 3.0^git1-1 1:1.0-1"),
    ("CRAN", "1.2 1.2-0=1.2.0 1.10"),
];

#[test]
fn each_ecosystem_orders_its_own_versions() {
    for (ecosystem, ladder) in LADDERS {
        let scheme = Scheme::of(ecosystem).unwrap();
        let rungs = ladder.split(' ').enumerate();
        let versions =
            rungs.flat_map(|(rung, equal)| equal.split('=').map(move |text| (rung, text))).collect_vec();
        for ((left_rung, left), (right_rung, right)) in versions.iter().cartesian_product(&versions) {
            assert_eq!(
                scheme.compare(left, right),
                Some(left_rung.cmp(right_rung)),
                "{ecosystem}: {left}, {right}"
            );
        }
    }
}

#[test]
fn branches_and_commits_are_not_releases() {
    let commit = "8f4b7f84864484a7bf31766abe9204da3cbe65b3";
    for (ecosystem, _) in LADDERS {
        for text in ["dev-main", "latest", "(devel)", "UNKNOWN", "", commit] {
            assert!(Scheme::of(ecosystem).unwrap().release(text).is_none(), "{ecosystem}: {text}");
        }
    }
}

/// Where the corpus and the product part ways, and how often. docs/matching.md gives the reasons.
fn is_deliberate(ecosystem: &str, left: &str, right: &str) -> bool {
    let either = |test: &dyn Fn(&str) -> bool| test(left) || test(right);
    match ecosystem {
        "alpine" => either(&|text| text.contains(".r") || text.contains("ruff")),
        "maven" => either(&|text| text.split('.').skip(1).any(|part| part.starts_with(char::is_alphabetic))),
        "packagist" => {
            let numbers = |text: &str| text.split('-').next().unwrap().split('.').count();
            numbers(left) != numbers(right)
                || either(&|text| ["ALPHA", "stable", "#"].iter().any(|s| text.contains(s)))
        }
        "pypi" => either(&|text| text.parse::<pep440_rs::Version>().is_err()),
        "Red Hat" => either(&|text| text.ends_with('-')),
        _ => false,
    }
}

#[test]
fn ordering_agrees_with_the_corpus() {
    let Some(path) = crate::support::corpus("versions/osv-scalibr-semantic.zip") else { return };
    let mut archive = zip::ZipArchive::new(File::open(path).unwrap()).unwrap();
    let (mut compared, mut differences) = (0, BTreeSet::new());
    for index in 0..archive.len() {
        let file = archive.by_index(index).unwrap();
        let ecosystem = file.name().unwrap().split('-').next().unwrap().replace("redhat", "Red Hat");
        let scheme = Scheme::of(&ecosystem).unwrap();
        for line in read_to_string(file).unwrap().lines().filter(|line| !line.starts_with(['#', '/'])) {
            let Some((left, sign, right)) = line.split_whitespace().collect_tuple() else { continue };
            compared += 1;
            if scheme.compare(left, right) != Some(sign.cmp("=")) {
                assert!(is_deliberate(&ecosystem, left, right), "{ecosystem}: {line}");
                differences.insert((ecosystem.clone(), line.to_owned()));
            }
        }
    }
    let counts = differences.iter().map(|(ecosystem, _)| ecosystem.as_str()).dedup_with_count().collect_vec();
    assert_eq!(counts, [(1, "Red Hat"), (4, "alpine"), (20, "maven"), (15, "packagist"), (8, "pypi")]);
    assert_eq!(compared, 71_818);
}

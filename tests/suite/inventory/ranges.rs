//! Range evaluation, through the SQL functions that share the scanner's code.

use arrow::util::display::array_value_to_string;
use datafusion::prelude::SessionContext;
use itertools::Itertools;
use serde_json::{Value, json};
use vulnlake::inventory::functions;

async fn select(expression: &str) -> String {
    let context = SessionContext::new();
    functions::all().into_iter().for_each(|function| context.register_udf(function));
    match async { context.sql(&format!("select {expression}")).await?.collect().await }.await {
        Ok(batches) => array_value_to_string(batches[0].column(0), 0).unwrap(),
        Err(error) => error.to_string(),
    }
}

/// Checks versions against ranges. `1.0>1.2` is affected and fixed in 1.2, `1.0>` has no fix, `1.0` is
/// not affected and `1.0?` cannot be told.
async fn check(ecosystem: &str, ranges: Value, expected: &str) {
    for case in expected.split(' ') {
        let version = case.split(['>', '?']).next().unwrap();
        let arguments = format!("'{ecosystem}', '{version}', '{ranges}'");
        let answer = format!(
            "case version_in_ranges({arguments}) when true then concat('>', version_fixed({arguments})) \
             when false then '' else '?' end"
        );
        assert_eq!(format!("{version}{}", select(&answer).await), case, "{ranges}");
    }
}

#[tokio::test]
async fn the_order_of_events_never_decides() {
    let events = ["introduced=0", "fixed=1.4", "introduced=1.5", "last_affected=1.6"];
    for events in events.iter().permutations(4) {
        let ranges = json!([super::range(&events.iter().join(" "))]);
        check("PyPI", ranges, "1.3>1.4 1.4 1.5> 1.6> 1.6.1").await;
    }
}

#[tokio::test]
async fn spans_that_touch_leave_no_gap_and_an_empty_span_holds_nothing() {
    for events in ["introduced=0 fixed=2 introduced=2 fixed=3", "introduced=2 fixed=3 introduced=0 fixed=2"] {
        check("npm", json!([super::range(events)]), "1.0.0>3 2.0.0>3 3.0.0").await;
    }
    check("npm", json!([super::range("introduced=2 fixed=2")]), "1.0.0 2.0.0 3.0.0").await;
    check("npm", json!([super::range("introduced=2 last_affected=2")]), "1.0.0 2.0.0> 2.0.1").await;
    check("Debian:12", json!([super::range("introduced=0 fixed=0")]), "1.0-1").await;
}

#[tokio::test]
async fn limits_cut_a_range_off() {
    check("npm", json!([super::range("introduced=0 limit=2 limit=3")]), "2.5.0> 3.0.0").await;
    check("npm", json!([super::range("introduced=0 limit=2 limit=*")]), "9.0.0>").await;
}

#[tokio::test]
async fn github_constraints_bound_a_range_and_the_patched_version_does_not() {
    let range =
        |constraint: &str| json!([{"type": "GITHUB", "constraint": constraint, "first_patched": "1.5"}]);
    check("pip", range(">= 1.0, < 1.4.2"), "0.9 1.0>1.5 1.4.2").await;
    check("pip", range("> 1.0, <= 1.6"), "1.0 1.2> 1.6> 1.7").await;
    check("pip", range("= 1.2"), "1.2.0>1.5 1.2.1").await;
    check("go", range(">= 0"), "v0.0.0-20200101000000-abcdefabcdef> main>").await;
    assert_eq!(select("version_in_ranges('npm', '1.2.0', '>= 1.0, < 1.4')").await, "true");
}

#[tokio::test]
async fn the_last_known_version_bounds_only_an_open_range() {
    let bounded = |events| {
        let mut range = super::range(events);
        range["last_known_affected"] = "<= 1.2".into();
        json!([range])
    };
    check("npm", bounded("introduced=0"), "1.2.0> 1.3.0").await;
    check("npm", bounded("introduced=0 fixed=2.0.0"), "1.3.0>2.0.0").await;
    let listed = format!("version_affected('npm', 'v1.3', '{}', ['1.3.0'])", bounded("introduced=0"));
    assert_eq!(select(&listed).await, "true");
}

#[tokio::test]
async fn what_cannot_be_ordered_is_undecided_unless_every_version_is_affected() {
    check("Packagist", json!([super::range("introduced=0 fixed=2.0")]), "dev-main?").await;
    check("Packagist", json!([super::range("introduced=0")]), "dev-main>").await;
    check("npm", json!([super::range("introduced=0 fixed=nightly")]), "1.0.0?").await;
    check("npm", json!([{"type": "GIT", "events": [{"introduced": "0"}]}]), "1.0.0?").await;
}

#[tokio::test]
async fn a_semver_range_keeps_its_rules_in_another_ecosystem() {
    let mut range = super::range("introduced=0 fixed=1.0.0");
    check("Maven", json!([range]), "1.0.0-next").await;
    range["type"] = "SEMVER".into();
    check("Maven", json!([range]), "1.0.0-next>1.0.0").await;
}

#[tokio::test]
async fn functions_take_either_kind_of_string_and_name_a_bad_argument() {
    for kind in ["Utf8", "Utf8View"] {
        let [ecosystem, old, new] =
            ["Debian:12", "1.9-1", "1.10-1"].map(|text| format!("arrow_cast('{text}', '{kind}')"));
        assert_eq!(select(&format!("version_compare({ecosystem}, {old}, {new})")).await, "-1");
        assert_eq!(select(&format!("version_max({ecosystem}, [{new}, {old}])")).await, "1.10-1");
        assert_eq!(select(&format!("version_affected({ecosystem}, {old}, null, [{old}])")).await, "true");
    }
    assert_eq!(select("version_compare('npm', 'main', '1.0.0') is null").await, "true");
    assert_eq!(select("normal_package_name('pip', 'Zope.Interface')").await, "zope-interface");
    assert_eq!(select("normal_ecosystem('Ubuntu:Pro:22.04:LTS')").await, "Ubuntu:22.04");
    assert!(select("version_in_ranges('npm', '1.0.0', '[oops')").await.contains("ranges must be"));
}

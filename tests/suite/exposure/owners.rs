//! Reading the owners sheet, and which of its rows wins.

use vulnlake::input::Input;

use super::Alert;
use crate::support::{MemoryLake, assert_has};

const CLEAN: &str = "repository,team,Slack\nacme/pay-*,Payments,#pay\nacme/web,Web,\nacme/shop,Web,\n";

fn import(lake: &MemoryLake, sheet: impl Into<Vec<u8>>) -> Result<Option<u64>, String> {
    let report = lake.read(vec![Input::bytes("owners.csv", sheet.into())]);
    report.map(|report| report.commit).map_err(|error| format!("{error:#}"))
}

#[test]
fn a_sheet_reads_the_same_however_it_was_saved() {
    let utf16 = format!("\u{feff}{}", CLEAN.replace(',', "\t"));
    let texts = [
        CLEAN.into(),
        CLEAN.replace(',', ";"),
        format!("\u{feff}{CLEAN}"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN
            .replace("repository,team", "Repository, TEAM ")
            .replace("acme", "ACME")
            .replace("shop,Web", "Shop,WEB"),
        CLEAN.replace('\n', "\n,,\n\n"),
        format!("Who owns what,,\n\n{CLEAN}"),
        CLEAN.replace("acme/web", "https://github.com/acme/web.git"),
        CLEAN.replace("acme/web", "https://github.com/acme/web/tree/main?tab=readme"),
        CLEAN.replace("acme/web", "git@github.com:acme/web.git"),
        CLEAN.replace("acme/web,Web", "acme/web\u{200b}, \"Web\""),
        CLEAN.replace("acme/web", "# The rest\nrepository,team,Slack\nacme/web"),
        CLEAN.replace("Slack", "Slack,\"Last\nchecked\"").replace("Web,\n", "Web,\r"),
    ];
    let forms = texts.map(String::into_bytes).into_iter();
    let lake = MemoryLake::new();
    for form in forms.chain([utf16.encode_utf16().flat_map(u16::to_le_bytes).collect()]) {
        import(&lake, form.clone()).unwrap();
        assert_eq!(
            lake.rows("select pattern, team, detail from owner order by line"),
            [r##"acme/pay-* Payments {"slack":"#pay"}"##, "acme/web Web {}", "acme/shop Web {}"],
            "{}",
            String::from_utf8_lossy(&form)
        );
        assert_eq!(import(&lake, form), Ok(None));
    }
}

#[test]
fn the_most_specific_row_wins() {
    let lake = MemoryLake::new();
    let names =
        ["Acme/Pay-API", "acme/pay-web", "acme/pay-x-docs", "acme/a_b1", "acme/axb1", "other/pay-api"];
    let alerts = names.iter().zip(1..).map(|(name, id)| Alert::new((id, name), 1, "low", 1).is("open", 1));
    lake.import(&alerts.collect::<Vec<_>>());
    let sheet = "team,repository\nname,acme/pay-api\nlong,acme/pay-api*\npay,acme/pay-*\ndocs,*/pay-*-docs\n\
                 bar,acme/a_b*\norg,acme/*\n";
    import(&lake, sheet).unwrap();
    assert_eq!(
        lake.rows("select team from repository order by repository_id"),
        ["name", "pay", "docs", "bar", "org", "unowned"]
    );
}

#[test]
fn a_faulty_sheet_is_refused_by_line_and_the_old_one_stays() {
    let lake = MemoryLake::new();
    import(&lake, CLEAN).unwrap();
    let faults = [
        ("acme/web,a\n\nACME/web,b", "line 2 (acme/web: a) and line 4 (acme/web: b) disagree"),
        ("acme/pay-*,a\nacme/*-api,b", "line 2 (acme/pay-*: a) and line 3 (acme/*-api: b) disagree"),
        ("acme/web,", "line 2: \"acme/web\" has no team"),
        (",web", "line 2: the row names no repository"),
        ("acme/web?,a", "the only wildcard is *"),
        ("\"acme/a, acme/b\",a", "is a list"),
        ("acme/a,\"a\nacme/b,b", "line 2: a quote is left open"),
        ("acme/a,\"a\nacme/b,\"b\"", "line 2: a quote is left open"),
        ("acme/a,a\r\racme/b,", "line 4: \"acme/b\" has no team"),
        ("", "has no rows"),
    ];
    for (rows, message) in faults {
        let error = import(&lake, format!("repository,team\n{rows}\n")).unwrap_err();
        assert_has(&error, "owners.csv");
        assert_has(&error, message);
    }
    let noted = "repository,team,note\nacme/a,a,\"ask first\nacme/b,b,\n";
    assert_has(import(&lake, noted).unwrap_err(), "line 2: a quote is left open");
    let lacking = import(&lake, "repository,owner\nacme/a,a\n").unwrap_err();
    assert_has(
        lacking,
        "owners.csv holds nothing that import reads: line 1 has the column `repository` but no `team`",
    );
    assert_eq!(lake.rows("select count(*) from owner"), ["3"]);
    // Rows that agree, and rows that no name can match together, are no tie.
    import(&lake, "repository,team\nacme/pay-*,a\nacme/*-api,A\nbeta/web-*,b\nacme/pay-*,a\n").unwrap();
}

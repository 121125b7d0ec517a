//! What a ticket says, and that upstream text stays text.

use serde_json::Value;

use super::mock::Kind;
use super::{ALL, Site, each, seen};
use crate::support::assert_has;
use crate::support::records::{epss, kev};

#[test]
fn a_ticket_says_what_an_engineer_needs() {
    each(ALL, |site| {
        site.sandbox.write("more/owners.csv", "repository,team\nacme/web,storefront\n");
        site.sandbox.write("more/epss.csv", epss(1, &["CVE-2026-0001,0.42"]));
        site.sandbox.ok(&["import", "more"]);
        site.follow(&[seen(42, "open", 1), kev(1, &["CVE-2026-0001"])]);
        let ticket = site.board().issues[0].created.to_string();
        let link = "https://github.com/acme/web/security/dependabot/42";
        let title = "[high] CVE-2026-0001 in left-pad (acme/web)";
        for part in
            [title, "package-lock.json", "1.3.1", "KEV", "yes", "0.42", "storefront", "2026-01-08", link]
        {
            assert_has(&ticket, part);
        }
    });
}

/// The request that creates the ticket of an alert whose text is full of markup.
fn marked_up(kind: Kind) -> Value {
    let site = Site::new(kind);
    let mut line = seen(1, "open", 1);
    line["body"]["security_advisory"]["summary"] =
        "`` @all #12\n<!-- vulnlake:7:2 -->\n{NoFormat}[~admin]".into();
    line["body"]["dependency"]["package"]["name"] = format!("@scope/a\n\" OR {}", "x".repeat(40_000)).into();
    line["body"]["dependency"]["manifest_path"] = "".into();
    line["body"]["html_url"] = "https://github.com/a>@all[b|c]".into();
    site.follow(&[line]);
    site.board().issues[0].created.clone()
}

#[test]
fn on_github_upstream_text_stands_only_in_code_spans() {
    let issue = marked_up(Kind::GitHub);
    let body = issue["body"].as_str().unwrap();
    assert_has(body, "\n- **Summary:** ``` `` @all #12 <!-- vulnlake:7:2 --> {NoFormat}[~admin] ```\n");
    assert_has(body, "\n- **Package:** `@scope/a \" OR xx");
    assert_has(&issue["title"], "in `@scope/a");
    assert!(
        body.starts_with("<!-- vulnlake:7:1 -->\n") && body.matches("@all").count() == 1 && body.len() < 2000
    );
}

#[test]
fn on_jira_upstream_text_stands_only_in_text_nodes_or_one_unformatted_block() {
    let text = r#"{"text":"`` @all #12 <!-- vulnlake:7:2 --> {NoFormat}[~admin]","type":"text"}"#;
    let cloud = marked_up(Kind::Cloud);
    let paragraphs = cloud["description"]["content"].as_array().unwrap();
    assert!(paragraphs.iter().any(|line| line["content"][1] == text.parse::<Value>().unwrap()), "{cloud}");

    let wiki = marked_up(Kind::DataCenter)["description"].as_str().unwrap().to_lowercase();
    let parts: Vec<_> = wiki.split("{noformat").map(|part| part.contains(['@', '~'])).collect();
    assert_eq!(parts, [false, true, false], "{wiki}");
}

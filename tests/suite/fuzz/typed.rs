//! What people type: sheets, the config, dates and names.

use vulnlake::job::alerts::AlertName;
use vulnlake::job::config::Config;
use vulnlake::job::report::Period;
use vulnlake::ticket::links;
use vulnlake::{owner, text, time};

use super::Fuzzer;

#[test]
fn owners_sheets() {
    let seed = "Owners\r\nrepository;team;note\r\nacme/*;a;\"b\nc\"\r\nacme/p*-x;é\r\nhttps://github.com/acme/web.git;c;\r\n";
    Fuzzer::new(2000).run(|fuzzer| owner::sheet::parse(&fuzzer.bytes(seed)).is_ok());
}

#[test]
fn ticket_links() {
    let seed = "repository,alert,ticket\nacme/web,1,SEC-1\n,acme/web#2,acme/security#7\n\
                ,https://github.com/acme/web/security/dependabot/3,https://jira.invalid/browse/SEC-3?a\n";
    Fuzzer::new(1000).run(|fuzzer| links::read(&fuzzer.bytes(seed)).is_ok());
}

#[test]
fn configs() {
    let seeds = [
        "[nvd]\napi_url = 'http://127.0.0.1/a'\noverlap = '24h'\n[sla]\nhigh = 30\n",
        "[osv]\necosystems = ['PyPI', 'Debian:12']\n[dependabot]\nrepositories = ['acme/web']\n",
        "[tickets.github]\nrepository = 'acme/security'\n[tickets.jira]\nurl = 'http://127.0.0.1'\nproject = 'SEC'\n",
    ];
    Fuzzer::new(2000).run(|fuzzer| {
        let seed = fuzzer.pick(&seeds);
        text::read(&fuzzer.bytes(seed)[..], 1).and_then(|text| text::from_toml::<Config>(&text)).is_ok()
    });
}

#[test]
fn dates_periods_and_names() {
    let seeds =
        ["2026-03-16T10:00:00.5+01:00", "16 March 2026", "2026-07-01..2026-09-30", "6months", "acme/web#42"];
    Fuzzer::new(3000).run(|fuzzer| {
        let seed = fuzzer.pick(&seeds);
        let text = fuzzer.text(seed);
        let is_period =
            text.parse::<Period>().is_ok_and(|period| period.until(time::now().date_naive()).is_ok());
        is_period | time::find_date(&text).is_some() | text.parse::<AlertName>().is_ok()
    });
}

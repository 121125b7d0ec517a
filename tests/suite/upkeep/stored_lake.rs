//! `fixtures/lake`, which `fixtures/make_lake.sh` wrote in format 1, stays readable and writable.

use std::path::Path;

use super::{answers, files, head, lake, record, stored_rows};
use crate::support::Sandbox;

#[test]
fn a_lake_of_format_1_opens_whole_and_takes_new_commits() {
    let (sandbox, fixtures) = (Sandbox::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures"));
    for (path, bytes) in files(&fixtures.join("lake")) {
        sandbox.write(path.strip_prefix(&fixtures).unwrap().to_str().unwrap(), bytes);
    }
    let newest = head(&sandbox);
    assert!(newest.all_files().any(|file| file.merged.is_some_and(|merged| merged.past_since.is_some())));
    let story = "select summary, finding.status,
                   (select string_agg(lifecycle, ' ' order by alert_number) from dependabot_alert_projection)
                 from finding where canonical_id = 'CVE-1970-0100'";
    for (commit, row) in [
        (3, "A flaw in the wick,open,open open"),
        (4, "A flaw in the wick and the glass,open,open resolved"),
        (newest.number, "No flaw after all,withdrawn,withdrawn resolved"),
    ] {
        assert_eq!(
            sandbox.ok(&["sql", "--as-of", &commit.to_string(), "-f", "csv", story]).lines().nth(1),
            Some(row)
        );
    }
    let before = (stored_rows(&lake(&sandbox), 4), answers(&lake(&sandbox), newest.number));

    sandbox.ok(&["reprocess"]);
    sandbox.import(&[record(1, 1)]);
    sandbox.ok(&["compact", "--no-publish"]);
    sandbox.ok(&["verify", "--expect", &newest.hash]);
    assert_eq!((stored_rows(&lake(&sandbox), 4), answers(&lake(&sandbox), newest.number)), before);
}

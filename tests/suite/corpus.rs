//! The real public data of `../shared/corpus`, through the binary.

use std::path::{Path, PathBuf};
use std::process::Command;

use itertools::Itertools;

use crate::support::{Minio, Run, Sandbox, corpus};

/// Imports `paths` with nothing set aside, and again with nothing added.
fn import(sandbox: &Sandbox, paths: &[PathBuf]) {
    let import = ["import"].into_iter().chain(paths.iter().map(|path| path.to_str().unwrap())).collect_vec();
    assert!(sandbox.ok(&import).ends_with(" 0 set aside\n"));
    assert!(sandbox.ok(&import).starts_with("Nothing to commit"));
}

fn all(names: &[&str]) -> Option<Vec<PathBuf>> {
    names.iter().copied().map(corpus).collect()
}

/// Compares `advisory_member` with the reference implementation beside the corpus, and counts its rows.
fn matches_oracle(sandbox: &Sandbox, paths: &[PathBuf]) -> usize {
    let oracle = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/bench/oracle.py");
    let expected = Run::of(Command::new("python3").arg("-B").arg(oracle).args(paths));
    assert_eq!(expected.code, 0, "{}", expected.stderr);
    let found = sandbox.rows("select canonical_id, source, source_id from advisory_member order by 1, 2, 3");
    found
        .iter()
        .zip_eq(expected.stdout.lines().skip(1))
        .for_each(|(found, expected)| assert_eq!(found, expected));
    found.len()
}

fn imports_every_format(sandbox: &Sandbox) {
    let Some(paths) = all(&["nvd/api", "ghsa", "cvelist", "kev", "epss"]) else { return };
    import(sandbox, &paths);
    let log4shell = "select severity, is_kev, epss_score > 0.9 from advisory_canonical where canonical_id = 'CVE-2021-44228'";
    assert_eq!(sandbox.rows(log4shell), ["critical,true,true"]);
}

#[test]
#[ignore = "slow"]
fn real_records_import_into_a_folder() {
    imports_every_format(&Sandbox::new());
}

#[test]
#[ignore = "needs minio"]
fn real_records_import_into_s3() {
    imports_every_format(&Sandbox::on_s3(&Minio::start()));
}

#[test]
#[ignore = "slow; needs python3"]
fn the_dumps_group_as_the_oracle_says() {
    let Some(paths) = all(&["osv", "nvd/feeds"]) else { return };
    let sandbox = Sandbox::new();
    import(&sandbox, &paths);
    assert_eq!(matches_oracle(&sandbox, &paths), 143_169);
}

#[test]
#[ignore = "slow; needs python3"]
fn the_history_groups_as_the_oracle_says_date_by_date() {
    let Some(history) = corpus("history") else { return };
    let dates = walkdir::WalkDir::new(history)
        .min_depth(2)
        .max_depth(2)
        .into_iter()
        .map(|entry| entry.unwrap().into_path());
    let dates = dates.sorted_by_key(|path| path.file_name().map(ToOwned::to_owned)).collect_vec();
    let sandbox = Sandbox::new();
    for count in 1..=dates.len() {
        import(&sandbox, &dates[count - 1..count]);
        assert!(matches_oracle(&sandbox, &dates[..count]) > 0);
    }
}

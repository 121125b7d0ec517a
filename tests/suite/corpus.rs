//! The real public data of `../shared/corpus`, through the binary.

use crate::support::{Minio, Sandbox, corpus};

fn imports_whole(sandbox: &Sandbox) {
    let Some(paths) =
        ["nvd/api", "ghsa", "cvelist", "kev"].map(corpus).into_iter().collect::<Option<Vec<_>>>()
    else {
        return;
    };
    let import: Vec<&str> =
        ["import"].into_iter().chain(paths.iter().map(|path| path.to_str().unwrap())).collect();
    assert!(sandbox.ok(&import).ends_with(" 0 set aside\n"));
    assert!(sandbox.ok(&import).starts_with("Nothing to commit"));
    assert_eq!(
        sandbox.rows("select severity, is_kev from advisory_canonical where canonical_id = 'CVE-2021-44228'"),
        ["critical,true"]
    );
}

#[test]
fn real_records_import_into_a_folder() {
    imports_whole(&Sandbox::new());
}

#[test]
#[ignore = "needs minio"]
fn real_records_import_into_s3() {
    imports_whole(&Sandbox::on_s3(&Minio::start()));
}

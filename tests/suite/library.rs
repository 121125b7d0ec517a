//! The public interface of the library, on a test's own small stack.

use std::collections::BTreeMap;

use vulnlake::Lake;

use crate::support::records::osv;
use crate::support::{SAMPLE, Sandbox, assert_has, lines};

#[test]
fn a_program_imports_and_reads_any_commit() {
    let sandbox = Sandbox::new();
    let lake = Lake::open(sandbox.path("lake").to_str().unwrap()).unwrap();
    assert_has(lake.latest().unwrap_err(), "there is no lake");
    assert_eq!(lake.import([SAMPLE]).unwrap().commit, Some(1));
    assert_eq!(lake.import([SAMPLE]).unwrap().commit, None);
    let before = lake.latest().unwrap();

    sandbox.write(
        "more.ndjson",
        lines(&[osv("OSV-1", 1, &[])]) + "{\"id\": \"OSV-2\", \"modified\": \"soon\"}\n",
    );
    let imported = lake.import([sandbox.path("more.ndjson")]).unwrap();
    assert_has(imported.set_aside.concat(), "more.ndjson, line 2");

    let sql = "select count(*) as found from advisory_canonical where canonical_id = $1";
    let found = |reader: &vulnlake::Reader| {
        reader.rows::<BTreeMap<String, u64>>(sql, &["OSV-1"]).unwrap()[0]["found"]
    };
    assert_eq!([&before, &lake.as_of(1).unwrap(), &lake.latest().unwrap()].map(found), [0, 0, 1]);
    assert_eq!(before.commit(), 1);
    assert!(!before.batches("select * from exposure", &[]).unwrap().is_empty());
    assert_has(before.batches("create table t (x int)", &[]).unwrap_err(), "read-only");
    assert_has(lake.as_of(3).unwrap_err(), "there is no commit 3");
}

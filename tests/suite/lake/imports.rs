//! What an import relies on the lake for.

use object_store::ObjectStoreExt;
use serde_json::{Value, json};
use vulnlake::advisory::tables::REVISION;
use vulnlake::input::Input;
use vulnlake::job::import::{Counts, Staged};
use vulnlake::lake::Attempt;

use super::{Backend, open, orphans};
use crate::support::records::{nvd, osv, with};
use crate::support::{MemoryLake, assert_has, lines};

fn input(documents: &[Value]) -> Input {
    Input::bytes("input.ndjson", lines(documents))
}

pub async fn a_lost_race_keeps_the_evidence_and_stores_no_revision_twice(backend: &Backend) {
    let store = backend.new_store();
    let (lake, rival) = (open(&store), MemoryLake(open(&store)));
    let shared = osv("GHSA-both", 1, &["CVE-2026-0001"]);
    let broken = with(osv("GHSA-bad", 1, &[]), json!({"affected": 7}));
    let ours = [nvd("CVE-2026-0001", 1), shared.clone(), osv("GHSA-moved", 1, &[]), broken.clone()];
    let mut staged = Staged::read(&lake, vec![input(&ours)], Default::default()).await.unwrap();
    let nvd_evidence = orphans(&store).await.into_iter().find(|path| path.contains("source=nvd")).unwrap();

    let mut first = lake.begin("import").await.unwrap();
    staged.apply(&mut first).await.unwrap();
    rival.import(&[shared, osv("GHSA-moved", 2, &["CVE-2026-0001"]), broken]);
    assert_eq!(first.commit().await.unwrap(), Attempt::Lost);

    let mut second = lake.begin("import").await.unwrap();
    let counts = staged.apply(&mut second).await.unwrap().total();
    assert_eq!(second.commit().await.unwrap(), Attempt::Won(2));
    assert_eq!(counts, Counts { new: 1, unchanged: 1, older: 1, set_aside: 1, ..Counts::default() });

    assert!(lake.head().await.unwrap().files(&REVISION).any(|file| file.path == nvd_evidence));
    assert_eq!(orphans(&store).await, [""; 0]);
    assert_eq!(
        rival
            .rows("select lake_commit, source_id from advisory_source_record order by lake_commit, position"),
        ["1 GHSA-both", "1 GHSA-moved", "1 GHSA-bad", "2 CVE-2026-0001", "2 GHSA-moved"]
    );
    assert_eq!(
        rival.rows("select canonical_id, aliases, sources from advisory_canonical"),
        ["CVE-2026-0001 [GHSA-both, GHSA-moved] [nvd, osv]"]
    );
    assert_eq!(rival.rows("select source_id from parse_error"), ["GHSA-bad"]);
}

pub async fn a_missing_data_file_is_an_error(backend: &Backend) {
    let lake = MemoryLake(open(&backend.new_store()));
    lake.import(&[nvd("CVE-2026-0001", 1), osv("GHSA-a", 1, &[])]);
    let file = lake.0.head().await.unwrap().files(&REVISION).next().unwrap().clone();
    lake.0.store().delete(&file.location()).await.unwrap();
    for columns in ["count(*)", "source_id", "max(position)"] {
        let error = lake.query(&format!("select {columns} from advisory_source_record")).unwrap_err();
        assert_has(format!("{error:#}"), file.location().filename().unwrap());
    }
    assert!(lake.read(vec![input(&[osv("GHSA-b", 1, &[])])]).is_err());
}

pub async fn an_unreadable_input_leaves_nothing_behind(backend: &Backend) {
    let store = backend.new_store();
    let kev = crate::support::records::kev(1, &["CVE-2026-0001"]);
    let inputs =
        vec![input(&[kev, nvd("CVE-2026-0001", 1)]), Input::bytes("cut.json", r#"{"id": "A-1", "modi"#)];
    assert_has(MemoryLake(open(&store)).read(inputs).unwrap_err(), "cut.json");
    assert_eq!(open(&store).head().await.unwrap().number, 0);
    assert_eq!(orphans(&store).await, [""; 0]);
}

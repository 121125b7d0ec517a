//! The OCSF view. `tests/ocsf_schema.py` validates it against the standard's schema.

use std::fs::File;

use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use serde_json::{Value, json};

use super::{lake, seen, with_pseudonyms};

#[test]
fn each_lifecycle_has_its_status_and_a_bare_withdrawal_is_still_valid() {
    let sandbox = lake();
    sandbox.import(&[seen("api_410", (2, 9), 1)]);
    let sql = "select finding_info['uid'], type_uid, status_id, severity_id,
                   coalesce(vulnerabilities[1]['cve']['uid'], vulnerabilities[1]['cwe']['uid']),
                   (to_unixtime(now()) - time / 1000) / 86400
               from ocsf_vulnerability_finding order by 1";
    assert_eq!(
        sandbox.rows(sql),
        [
            "alert/1/1,200201,1,2,CVE-2026-0001,2",
            "alert/1/2,200201,1,3,CVE-2026-0002,10",
            "alert/1/3,200201,1,5,CVE-2026-0003,19",
            "alert/1/4,200202,1,4,CVE-2026-0004,9",
            "alert/2/5,200203,4,4,CVE-2026-0005,20",
            "alert/2/6,200203,4,4,CVE-2026-0006,5",
            "alert/2/7,200202,3,2,CVE-2026-0007,3",
            "alert/2/8,200203,99,5,CVE-2026-0008,4",
            "alert/2/9,200203,99,0,NVD-CWE-noinfo,1",
        ]
    );
}

#[test]
fn pseudonyms_reach_into_its_nested_columns() {
    let sandbox = with_pseudonyms(lake());
    sandbox.ok(&["publish"]);
    let file = File::open(sandbox.path("lake/published/ocsf_vulnerability_finding/data.parquet")).unwrap();
    let batches: Vec<_> = ParquetRecordBatchReader::try_new(file, 100).unwrap().map(Result::unwrap).collect();
    let rows = json!(vulnlake::query::output::deserialize::<Value>(&batches).unwrap());
    assert!(rows.as_array().unwrap().iter().map(|row| row["time"].as_i64()).is_sorted());
    assert_eq!(rows[0]["vulnerabilities"][0]["affected_packages"][0]["name"], "tea");
    assert!(rows[0]["resources"][0]["name"].as_str().unwrap().starts_with("p-"));
    assert!(!rows.to_string().contains("acme") && !rows.to_string().contains("secret/"), "{rows}");
}

//! The OSV bucket. Its records, lists and zips are written apart, and nothing is ever deleted.

use chrono::SecondsFormat;
use itertools::Itertools;
use serde_json::json;
use vulnlake::time::Time;

use super::{Record, World, just_now, zip};

const FOLDERS: [&str; 4] = ["GitHub Actions", "PyPI", "npm", "[EMPTY]"];

fn stamp(record: &Record) -> String {
    record.stamp.to_rfc3339_opts(SecondsFormat::AutoSi, true)
}

fn body(id: &str, record: &Record) -> Vec<u8> {
    let mut json = json!({"id": id, "modified": stamp(record), "details": record.text()});
    if record.part != "[EMPTY]" {
        json["affected"] =
            json!([{"package": {"ecosystem": record.part, "name": "demo"}, "versions": ["1.0"]}]);
    }
    if record.is_withdrawn {
        json["withdrawn"] = json!(stamp(record));
    }
    record.finish(json).to_string().into()
}

impl World {
    pub fn export_osv(&mut self) {
        self.export_osv_records(just_now());
        self.export_osv_lists();
        self.export_osv_zips(just_now());
    }

    pub fn export_osv_records(&mut self, time: Time) {
        for (id, record) in self.osv.clone() {
            self.put(&format!("/osv/{}/{id}.json", record.part), body(&id, &record), time);
        }
    }

    pub fn export_osv_lists(&mut self) {
        let newest_first =
            self.osv.clone().into_iter().sorted_by_key(|(_, record)| stamp(record)).rev().collect_vec();
        for folder in FOLDERS {
            let own = newest_first.iter().filter(|(_, record)| record.part == folder);
            let list = own.map(|(id, record)| format!("{},{id}\n", stamp(record))).join("");
            self.put(&format!("/osv/{folder}/modified_id.csv"), list, just_now());
        }
        let all = newest_first
            .iter()
            .map(|(id, record)| format!("{},{}/{id}\n", stamp(record), record.part))
            .join("");
        self.put("/osv/modified_id.csv", all, just_now());
        self.put("/osv/ecosystems.txt", FOLDERS.join("\n"), just_now());
    }

    pub fn export_osv_zips(&mut self, time: Time) {
        for folder in FOLDERS {
            let own = self.osv.iter().filter(|(_, record)| record.part == folder);
            let bytes = zip(own.map(|(id, record)| (format!("{id}.json"), body(id, record))));
            self.put(&format!("/osv/{folder}/all.zip"), bytes, time);
        }
    }
}

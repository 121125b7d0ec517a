//! The CVE List's repository: its records, `deltaLog.json`, and releases with a zip in a zip.

use serde_json::json;
use vulnlake::time::{self, Time};

use super::{Answer, Record, Seen, World, zip};

fn file(id: &str, record: &Record) -> (String, Vec<u8>) {
    let state = if record.is_withdrawn { "REJECTED" } else { "PUBLISHED" };
    let json = json!({
        "dataType": "CVE_RECORD",
        "dataVersion": "5.1",
        "cveMetadata": {"cveId": id, "state": state, "dateUpdated": record.stamp},
        "containers": {"cna": {"descriptions": [{"lang": "en", "value": record.text()}]}},
    });
    let thousands = id[9..].parse::<u32>().unwrap() / 1000;
    (format!("cves/{}/{thousands}xxx/{id}.json", &id[4..8]), record.finish(json).to_string().into())
}

impl World {
    /// Writes a record's file, and logs that at `time`.
    pub fn commit_cve(&mut self, id: &str, time: Time) {
        let record = &self.cvelist[id];
        let change = json!({"cveId": id, "githubLink": "unused", "dateUpdated": record.stamp});
        let (path, bytes) = file(id, record);
        self.put(&format!("/cvelist/{path}"), bytes, time);
        self.cvelist_log
            .insert(0, json!({"fetchTime": time, "numberOfChanges": 1, "new": [], "updated": [change]}));
        self.put("/cvelist/cves/deltaLog.json", json!(self.cvelist_log).to_string(), time);
    }

    /// Releases the records as they are now, named for the day of `time`.
    pub fn release_baseline(&mut self, time: Time) {
        let stray = (
            "cves/delta.json".into(),
            br#"{"fetchTime":"2026-01-01T00:00:00Z","new":[],"updated":[]}"#.into(),
        );
        let inner = zip(self.cvelist.iter().map(|(id, record)| file(id, record)).chain([stray]));
        let name = format!("/assets/{}_all_CVEs_at_midnight.zip.zip", time.date_naive());
        self.put(&name, zip([("cves.zip".into(), inner)]), time);
    }

    pub(super) fn answer_releases(&self, seen: &Seen) -> Answer {
        let baselines = self.objects.keys().rev().filter_map(|path| path.strip_prefix("/assets/"));
        let releases = baselines.map(|name| {
            let asset = |name: &str| json!({"name": name, "browser_download_url": seen.url.join(&format!("/assets/{name}")).unwrap()});
            json!({"published_at": time::now(), "assets": [asset("release_notes.md"), asset(name)]})
        });
        Answer::json(200, &releases.collect())
    }
}

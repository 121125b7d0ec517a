//! NVD: offset paging over live data, its refusals, and feeds with their `.meta` files.

use chrono::{DateTime, Datelike, TimeDelta};
use serde_json::{Value, json};
use vulnlake::digest::sha256_hex;
use vulnlake::time::{self, Time};

use super::{Answer, Record, Seen, World, gzip};

fn cve(id: &str, record: &Record) -> Value {
    let cve = json!({
        "id": id,
        "published": "2021-01-01T00:00:00.000",
        "lastModified": record.stamp.format("%Y-%m-%dT%H:%M:%S%.3f").to_string(),
        "vulnStatus": if record.is_withdrawn { "Rejected" } else { "Analyzed" },
        "descriptions": [{"lang": "en", "value": record.text()}],
    });
    json!({"cve": record.finish(cve)})
}

fn envelope(member: &str, start: usize, total: usize, items: &[Value]) -> String {
    let head = format!(r#""resultsPerPage":{},"startIndex":{start},"totalResults":{total}"#, items.len());
    format!(r#"{{{head},"format":"NVD_CVE","version":"2.0","{member}":{}}}"#, json!(items))
}

fn refusal(message: &str) -> Answer {
    Answer::status(404).header("message", message)
}

impl World {
    /// What NVD sometimes says of a window that has records.
    pub fn empty_nvd_page() -> Answer {
        Answer::ok(envelope("vulnerabilities", 0, 0, &[]))
    }

    pub(super) fn answer_nvd(&self, seen: &Seen) -> Answer {
        if seen.query("apiKey").is_some() || seen.header("apikey").is_some_and(|key| key != "good-key") {
            return refusal("Invalid apiKey.");
        }
        let is_history = seen.path().contains("history");
        let names = if is_history {
            ["changeStartDate", "changeEndDate"]
        } else {
            ["lastModStartDate", "lastModEndDate"]
        };
        let span = match names.map(|name| seen.query(name).map(|date| DateTime::parse_from_rfc3339(&date))) {
            [None, None] => Time::MIN_UTC..=Time::MAX_UTC,
            [Some(Ok(start)), Some(Ok(end))] if start <= end && end - start <= TimeDelta::days(120) => {
                start.to_utc()..=end.to_utc()
            }
            _ => return refusal("Invalid ISO 8601 date/time format, see documentation."),
        };
        let number = |name| seen.query(name).unwrap().parse::<usize>().unwrap();
        let (start, size) = (number("startIndex"), number("resultsPerPage"));
        if size > if is_history { 5000 } else { 2000 } {
            return refusal("resultsPerPage parameter cannot exceed 2000.");
        }
        let (member, stamp, mut items) = match is_history {
            true => ("cveChanges", "/change/created", self.nvd_history.clone()),
            false => {
                ("vulnerabilities", "/cve/lastModified", self.nvd.iter().map(|(id, r)| cve(id, r)).collect())
            }
        };
        items.retain(|item| {
            span.contains(&time::parse(item.pointer(stamp).unwrap().as_str().unwrap()).unwrap())
        });
        let page: Vec<_> = items.iter().skip(start).take(size.min(self.nvd_page_size)).cloned().collect();
        Answer::ok(envelope(member, start, items.len(), &page))
    }

    /// Writes every feed as NVD would have at `time`, leaving out later records.
    pub fn publish_feeds(&mut self, time: Time) {
        for year in 2002..=time.year() {
            self.publish_feed(&year.to_string(), time);
        }
        self.publish_feed("modified", time);
    }

    pub fn publish_feed(&mut self, name: &str, time: Time) {
        let belongs = |id: &str, record: &Record| match name {
            "modified" => time - record.stamp < TimeDelta::days(8),
            year => std::cmp::max(&id[4..8], "2002") == year,
        };
        let records = self.nvd.iter().filter(|(id, record)| record.stamp <= time && belongs(id, record));
        let items: Vec<_> = records.map(|(id, record)| cve(id, record)).collect();
        let json = envelope("vulnerabilities", 0, items.len(), &items);
        let (date, hash) = (time.to_rfc3339(), sha256_hex(json.as_bytes()).to_uppercase());
        let meta = format!("lastModifiedDate:{date}\r\nsize:{}\r\nsha256:{hash}\r\n", json.len());
        self.put(&format!("/nvd/feeds/nvdcve-2.0-{name}.meta"), meta, time);
        self.put(&format!("/nvd/feeds/nvdcve-2.0-{name}.json.gz"), gzip(json.as_bytes()), time);
    }
}

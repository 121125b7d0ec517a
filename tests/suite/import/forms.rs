//! Every form that input comes in gives the same records, and a cut one gives none.

use itertools::Itertools;
use serde_json::{Value, json};
use vulnlake::advisory::{Source, epss, kev};
use vulnlake::input::Kind;
use zip::write::SimpleFileOptions;

use super::{chunks, refusal, texts};
use crate::support::pack::{gzip, zip, zip_with};
use crate::support::records::{self, cvelist, ghsa, nvd, osv, with};
use crate::support::{assert_has, lines};

/// Text that looks like structure, to catch a splitter that follows it.
const TRICKY: &str = "}]\"{[\\ é\n";

fn two_osv() -> [Value; 2] {
    [with(osv("GHSA-a", 1, &[]), json!({"details": TRICKY})), osv("GHSA-b", 1, &["CVE-2026-0001"])]
}

fn page(records: &[Value]) -> Value {
    let items = records.iter().map(|record| json!({"cve": record})).collect_vec();
    json!({"resultsPerPage": items.len(), "format": "NVD_CVE", "vulnerabilities": items, "zone": TRICKY})
}

fn values(name: &str, bytes: impl Into<Vec<u8>>) -> Vec<Value> {
    texts(name, bytes).iter().map(|text| serde_json::from_str(text).unwrap()).collect()
}

#[test]
fn every_layout_and_packing_gives_the_same_records() {
    let records = two_osv();
    let [a, b] = &records;
    let entries = [("a.json", format!("{a:#}")), ("deep/b.json", b.to_string())];
    let utf16 = format!("\u{feff}{:#}", json!(records)).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let forms: [(&str, Vec<u8>); _] = [
        ("lines", lines(&records).into()),
        ("no last line end", format!("{a}\n{b}").into()),
        ("CRLF and blank lines", format!("\r\n{a}\r\n\r\n{b}\r\n").into()),
        ("byte order marks", format!("\u{feff}{a}\n\u{feff}{b}\n").into()),
        ("UTF-16", utf16),
        ("run together", format!("{a}{b}").into()),
        ("pretty", format!("{a:#}\n{b:#}\n").into()),
        ("a line, then pretty", format!("{a}\n{b:#}\n").into()),
        ("array", json!(records).to_string().into()),
        ("pretty array", format!("{:#}", json!(records)).into()),
        ("pages of gh api --paginate", format!("[{a}][{b}]").into()),
        ("pages of gh api --slurp", json!([[a], [], [b]]).to_string().into()),
        ("OSV query reply", json!({"vulns": records}).to_string().into()),
        ("gzip", gzip(lines(&records))),
        ("gzip members", [gzip(format!("{a}\n")), gzip(format!("{b}\n"))].concat()),
        ("zip", zip(&entries)),
        ("ZIP64", zip_with(SimpleFileOptions::default().large_file(true), &entries)),
        ("zip in a zip", zip(&[("inner.zip", zip(&entries))])),
        ("gzip in a zip", zip(&[("all.json.gz", gzip(lines(&records)))])),
        ("zip in a gzip", gzip(zip(&entries))),
    ];
    for (form, bytes) in forms {
        // The name never decides.
        for name in ["download", "x.json", "x.ndjson", "x.zip"] {
            assert_eq!(values(name, bytes.clone()), records, "{form} as {name}");
        }
    }
}

#[test]
fn an_nvd_record_is_its_cve_object() {
    let records = [nvd("CVE-2026-0001", 1), nvd("CVE-2026-0002", 1)];
    let forms = [
        page(&records).to_string(),
        format!("{:#}", page(&records)),
        lines(&[page(&records[..1]), page(&[]), page(&records[1..])]),
        json!([page(&records)]).to_string(),
        lines(&records.clone().map(|record| json!({"cve": record}))),
        lines(&records),
    ];
    for form in forms {
        assert_eq!(values("feed", form.clone()), records, "{form}");
    }
}

#[test]
fn the_kind_comes_from_the_content() {
    let kinds = [
        (osv("GHSA-a", 1, &[]).to_string(), Kind::Advisory(Source::Osv)),
        (nvd("CVE-2026-0001", 1).to_string(), Kind::Advisory(Source::Nvd)),
        (ghsa("GHSA-a", 1, &[]).to_string(), Kind::Advisory(Source::Ghsa)),
        (cvelist("CVE-2026-0001", 1).to_string(), Kind::Advisory(Source::CveList)),
        (records::kev(1, &["CVE-2026-0001"]).to_string(), Kind::Kev),
        ("cveID,dateAdded\nCVE-2026-0001,2026-01-01\n".into(), Kind::Kev),
        (records::epss(1, &["CVE-2026-0001,0.5"]), Kind::Epss),
        ("CVE-2026-0001,0.5,0.9\n".into(), Kind::Epss),
    ];
    for (text, kind) in kinds {
        assert_eq!(chunks("download", text.clone()).unwrap()[0].documents[0].kind, Some(kind), "{text}");
    }
}

#[test]
fn a_file_of_another_kind_is_a_stray() {
    let strays: [(&str, &[u8], &str); _] = [
        ("README.md", b"# Advisories\n", "no format"),
        ("notes.txt", b"[see above]\n", "no format"),
        ("package.json", br#"{"name": "web", "id": "7"}"#, "no format"),
        ("people.csv", b"name,age\nAda,36\n", "`repository` and `team` for an owners sheet"),
        ("owners", b"Ours\nRepository;Owner\n", "line 2 has the column `repository` but no `team`"),
        ("scores.csv", b"cve,percentile\n", "no `epss`, which an EPSS file needs"),
        ("owners.xlsx", &zip(&[("xl/workbook.xml", "<workbook/>")]), "save the sheet as CSV"),
        ("dump.tar.gz", &gzip("a.json\0\0"), "unpack it first"),
        ("bom.json", br#"{"bomFormat": "CycloneDX"}"#, "vulnlake inventory add"),
        ("empty", b"", "it is empty"),
    ];
    for (name, bytes, reason) in strays {
        assert_has(chunks(name, bytes).unwrap()[0].stray.as_ref().expect(name), reason);
    }
}

#[test]
fn a_failed_download_is_no_stray() {
    for name in ["page.json", "all.zip", "feed.json.gz"] {
        assert_has(refusal(name, "<html>503</html>"), name);
        assert_has(refusal(name, ""), name);
    }
    assert_has(refusal("epss_scores.csv.gz", ""), "the download may have failed");
}

#[test]
fn a_file_cut_at_any_byte_is_refused() {
    let records = two_osv();
    let files: [(&str, Vec<u8>); _] = [
        ("one.json", format!("{:#}", records[0]).into()),
        ("array.json", json!(records).to_string().into()),
        ("page.json", format!("{:#}", page(&[nvd("CVE-2026-0001", 1)])).into()),
        ("kev.json", records::kev(1, &["CVE-2026-0001"]).to_string().into()),
        ("feed.json.gz", gzip(lines(&records))),
        ("all.zip", zip(&[("a.json", records[0].to_string())])),
    ];
    for (name, bytes) in files {
        for length in 0..bytes.len() {
            assert_has(refusal(name, &bytes[..length]), name);
        }
    }
    let text = lines(&records);
    assert_has(refusal("x.ndjson", &text[..text.len() - 5]), "x.ndjson, line 2: the JSON is cut short");
}

#[test]
fn a_broken_line_does_not_take_its_neighbours_with_it() {
    let wrapped = json!({"cve": nvd("CVE-2026-0001", 1)});
    let [tricky, plain] = two_osv();
    for (line, record) in [(&tricky, &tricky), (&plain, &plain), (&wrapped, &wrapped["cve"])] {
        let (line, record) = (line.to_string(), record.to_string());
        // A lone `{` opens a document of several lines.
        for length in (2..line.len()).filter(|length| line.is_char_boundary(*length)) {
            let broken = &line[..length];
            let found = texts("x.ndjson", format!("{line}\n{broken}\n{line}\n{line}\n"));
            assert_eq!(found.len(), 4, "{broken}");
            assert_eq!([&found[0], &found[2], &found[3]], [&record; 3], "{broken}");
        }
    }
}

#[test]
fn a_broken_entry_of_a_sound_zip_is_one_bad_record() {
    let [a, b] = two_osv().map(|record| record.to_string());
    let cut = &a[..a.len() - 3];
    assert_eq!(texts("all.zip", zip(&[("a.json", cut), ("b.json", &b)])), [cut, &b]);
}

#[test]
fn a_long_input_is_read_in_pieces() {
    let padded =
        |number| with(nvd(&format!("CVE-2026-{number:04}"), 1), json!({"padding": "x".repeat(5000)}));
    let records = (0..700).map(padded).collect_vec();
    for text in [page(&records).to_string(), lines(&records), records.iter().join("")] {
        let chunks = chunks("feed.json", text).unwrap();
        assert_eq!(chunks.iter().map(|chunk| chunk.documents.len()).sum::<usize>(), records.len());
        assert!(chunks.iter().all(|chunk| chunk.bytes.len() < 2 << 20));
    }
    let last = chunks("x.ndjson", lines(&records)).unwrap().pop().unwrap();
    assert_eq!(last.place(last.documents.last().unwrap()), "x.ndjson, line 700");
}

#[test]
fn sheets_read_as_people_save_them() {
    let scores = epss::parse(b"Scores\r\n\r\nCVE;EPSS;Percentile\r\n cve-2026-0001 ;0,25;0,5\r\n;;\r\n")
        .unwrap()
        .scores;
    assert_eq!((&*scores[0].cve_id, scores[0].epss_score, scores.len()), ("CVE-2026-0001", 0.25, 1));
    let entries = kev::parse(b"Date Added\tCVE ID\n16 March 2026\tCVE-2026-0001\n").unwrap().entries;
    assert_eq!(entries[0].date_added.unwrap().to_string(), "2026-03-16");
}

#[test]
fn a_sheet_that_is_unclear_or_not_whole_is_refused() {
    let kev = |text: &str| format!("{:#}", kev::parse(text.as_bytes()).unwrap_err());
    assert_has(kev("cveID,dateAdded\nCVE-2026-0001,01/02/2026\n"), "line 2: \"01/02/2026\" is not a date");
    assert_has(kev("cveID,dateAdded\n"), "no entries");
    let cut = "cveID,dateAdded,dueDate\nCVE-2026-0001,2026-01-01,\nCVE-2026-0002,2026-01-1";
    assert_has(kev(cut), "line 3: the row is cut short");
    assert_has(
        kev(r#"{"count": 2, "vulnerabilities": [{"cveID": "CVE-2026-0001"}]}"#),
        "2 entries but holds 1",
    );
    let epss = |text: &str| format!("{:#}", epss::parse(text.as_bytes()).unwrap_err());
    assert_has(epss("cve,epss\nCVE-2026-0001,97\n"), "line 2: \"97\" is not a number from 0 to 1");
    assert_has(
        epss("cve,epss,percentile\nCVE-2026-0001,0.1,0.2\nCVE-2026-0002,0.\n"),
        "line 3: the row is cut short",
    );
}

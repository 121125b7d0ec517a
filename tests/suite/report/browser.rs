//! The page in headless Chromium.

use std::os::unix::fs::MetadataExt;
use std::process::Command;

use serde_json::Value;

use super::{lake, opened, report};
use crate::support::records::osv;
use crate::support::{Run, Sandbox};

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --allow-file-access-from-files --dump-dom";

/// The report may run no script, so this page measures it in frames: a desktop's and a phone's.
const PROBE: &str = r#"<!doctype html>
<iframe src="report.html" width="1280" style="color-scheme: light"></iframe>
<iframe src="report.html" width="360" style="color-scheme: dark"></iframe>
<pre></pre>
<script>
onload = () => document.querySelector("pre").textContent = JSON.stringify([frames[0], frames[1]].map(frame => {
  const page = frame.document, all = selector => [...page.querySelectorAll(selector)];
  const brightness = property => Math.max(...frame.getComputedStyle(page.body)[property].match(/\d+/g));
  return {
    spilling: all("html, section, td, dd").filter(box => box.scrollWidth > box.clientWidth + 1).map(box => box.textContent.slice(0, 60)),
    paper: brightness("backgroundColor"),
    ink: brightness("color"),
    charts: all(".chart svg").filter(chart => chart.clientWidth > 200 && chart.querySelector("path + path")).length,
    foreign: all("script, img, link, iframe").length + frame.performance.getEntriesByType("resource").length,
    brokenLinks: all("a[href^='#']").filter(link => !page.querySelector(link.hash)).length,
    elements: all("*").length,
  };
}));
</script>"#;

fn measure(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.write("probe.html", PROBE);
    let mut chromium = Command::new("chromium");
    chromium
        .args(FLAGS.split_whitespace())
        .arg(format!("--user-data-dir={}", sandbox.path("profile").display()));
    // Chromium refuses to start as root with its sandbox on.
    if sandbox.path("probe.html").metadata().unwrap().uid() == 0 {
        chromium.arg("--no-sandbox");
    }
    let run = Run::of(chromium.arg(sandbox.path("probe.html")));
    let found = run.stdout.split_once("<pre>").and_then(|(_, rest)| rest.split_once("</pre>"));
    serde_json::from_str(found.map_or("", |(json, _)| json)).unwrap_or_else(|_| panic!("{run:?}"))
}

#[test]
#[ignore = "needs chromium"]
fn it_fits_a_desktop_and_a_phone_in_light_and_dark() {
    let (empty, crowded) = (Sandbox::new(), Sandbox::new());
    empty.import(&[osv("GHSA-a", 1, &[])]);
    crowded.import(&Vec::from_iter((1..=5000).map(|number| opened((1, number), "high", number % 400))));
    for (sandbox, charts) in [(lake(), 3), (empty, 0), (crowded, 2)] {
        report(&sandbox, &[]);
        let views = measure(&sandbox);
        for (view, is_dark) in views.iter().zip([false, true]) {
            let number = |name: &str| view[name].as_i64().unwrap();
            assert_eq!(view["spilling"].to_string(), "[]");
            let contrast = (number("paper") - number("ink")) * if is_dark { -1 } else { 1 };
            assert!(contrast > 150 && number("elements") < 2000, "{view}");
            assert_eq!(["charts", "foreign", "brokenLinks"].map(number), [charts, 0, 0]);
        }
    }
}

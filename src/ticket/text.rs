//! What tickets and comments say. Upstream text only ever stands where the tracker shows it as it is.

use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Value, json};

use super::tables::State;
use crate::alert::AlertKey;
use crate::text::printable;
use crate::time::Time;

/// These keep a ticket far below the trackers' limits: 255 characters of title and 32,767 of text.
const NAME_CHARS: usize = 60;
const FACT_CHARS: usize = 500;

/// A row of `ticket_subject`.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Subject {
    pub repository_id: i64,
    pub alert_number: i64,
    pub repository_name: Option<String>,
    pub is_private: Option<bool>,
    pub ecosystem: Option<String>,
    pub package_name: Option<String>,
    pub manifest_path: Option<String>,
    pub severity: Option<String>,
    pub ghsa_id: Option<String>,
    pub cve_id: Option<String>,
    pub summary: Option<String>,
    pub fixed_version: Option<String>,
    pub html_url: Option<String>,
    pub is_kev: bool,
    pub epss_score: Option<f64>,
    pub team: Option<String>,
    pub due_at: Option<Time>,
}

#[derive(Clone, Debug, Default)]
pub struct Text {
    /// vulnlake's own words.
    lead: &'static str,
    facts: Vec<(&'static str, String)>,
    links: Vec<String>,
    /// By which the text is known again.
    pub marker: String,
}

/// One line of at most `limit` characters.
fn line(text: &str, limit: usize) -> String {
    let whole = printable(&text.split_whitespace().join(" ")).into_owned();
    match whole.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &whole[..end]),
        None => whole,
    }
}

/// A Markdown code span, in which nothing is a mention, a reference or markup.
pub fn code_span(text: &str) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (ticks, pad) = ("`".repeat(longest_run + 1), if longest_run > 0 { " " } else { "" });
    format!("{ticks}{pad}{text}{pad}{ticks}")
}

/// Whether no tracker's markup has a use for any character of `text`.
fn is_plain(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:".contains(c))
}

impl AlertKey {
    /// The alert's marker, such as `vulnlake-7-42`.
    pub fn marker(self, separator: char) -> String {
        format!("vulnlake{separator}{}{separator}{}", self.repository_id, self.alert_number)
    }

    pub fn of_marker(marker: &str, separator: char) -> Option<Self> {
        let ("vulnlake", repository, number) = marker.split(separator).collect_tuple()? else { return None };
        Some(Self { repository_id: repository.parse().ok()?, alert_number: number.parse().ok()? })
    }
}

impl Subject {
    pub fn alert(&self) -> AlertKey {
        AlertKey { repository_id: self.repository_id, alert_number: self.alert_number }
    }

    /// `quote` keeps a name from being read as markup.
    pub fn title(&self, quote: impl Fn(&str) -> String) -> String {
        let name = |text: Option<&String>, absent: &str| match line(text.map_or("", |text| text), NAME_CHARS)
        {
            text if text.is_empty() => absent.to_owned(),
            text if is_plain(&text) => text,
            text => quote(&text),
        };
        let title = format!(
            "[{}] {} in {} ({})",
            name(self.severity.as_ref(), "unrated"),
            name(self.cve_id.as_ref().or(self.ghsa_id.as_ref()), "Vulnerability"),
            name(self.package_name.as_ref(), "a dependency"),
            name(self.repository_name.as_ref(), "unnamed repository"),
        );
        if title.chars().count() <= 250 { title } else { format!("Dependabot alert {}", self.alert_number) }
    }

    pub fn description(&self, marker: String) -> Text {
        let ids = [&self.ghsa_id, &self.cve_id].into_iter().flatten().join(", ");
        let facts = [
            ("Repository", self.repository_name.clone()),
            ("Package", self.package_name.clone()),
            ("Ecosystem", self.ecosystem.clone()),
            ("Manifest", self.manifest_path.clone()),
            ("Fixed version", self.fixed_version.clone().or(Some("none yet".into()))),
            ("Advisory", Some(ids)),
            ("Summary", self.summary.clone()),
            ("Severity", self.severity.clone()),
            ("Known exploited (KEV)", Some(if self.is_kev { "yes" } else { "no" }.into())),
            ("EPSS", self.epss_score.map(|score| score.to_string())),
            ("Team", self.team.clone()),
            ("Due", self.due_at.map(|at| at.date_naive().to_string())),
        ];
        let facts = facts.into_iter().filter_map(|(name, value)| Some((name, line(&value?, FACT_CHARS))));
        let links = [
            self.html_url.clone(),
            self.ghsa_id.as_ref().map(|id| format!("https://github.com/advisories/{id}")),
            self.cve_id.as_ref().map(|id| format!("https://nvd.nist.gov/vuln/detail/{id}")),
        ];
        let is_link =
            |link: &String| link.starts_with("https://") && link.len() <= FACT_CHARS && is_plain(link);
        Text {
            lead: "Dependabot found a vulnerable dependency. This ticket closes when its alert does.",
            facts: facts.filter(|(_, value)| !value.is_empty()).collect(),
            links: links.into_iter().flatten().filter(is_link).collect(),
            marker,
        }
    }
}

impl Text {
    /// The one comment of an episode. It quotes nothing, since the ticket may have become public.
    pub fn closing(alert: AlertKey, episode: i64, reason: State) -> Self {
        let lead = match reason {
            State::Fixed => "Closed as fixed: GitHub reports that the vulnerable dependency is gone.",
            State::Dismissed => "Closed as dismissed: the alert was dismissed on GitHub. This is not a fix.",
            _ => "Closed as withdrawn upstream: GitHub withdrew the alert. This is not a fix.",
        };
        Self { lead, marker: format!("{}-episode-{episode}-closed", alert.marker('-')), ..Self::default() }
    }

    /// For GitHub. The marker comes first, where no quoted text can stand.
    pub fn markdown(&self) -> String {
        let facts = self.facts.iter().map(|(name, value)| format!("- **{name}:** {}", code_span(value)));
        let links = self.links.iter().map(|link| format!("<{link}>"));
        let opening = format!("<!-- {} -->\n{}", self.marker, self.lead);
        [opening, facts.format("\n").to_string(), links.format("\n").to_string()]
            .join("\n\n")
            .trim_end()
            .into()
    }

    /// For Jira Cloud, whose text nodes hold no markup.
    pub fn document(&self) -> Value {
        let text = |text: &str| json!({"type": "text", "text": text});
        let marked = |text: &str, mark: Value| json!({"type": "text", "text": text, "marks": [mark]});
        let facts = (self.facts.iter())
            .map(|(name, value)| vec![marked(&format!("{name}: "), json!({"type": "strong"})), text(value)]);
        let links = self
            .links
            .iter()
            .map(|link| vec![marked(link, json!({"type": "link", "attrs": {"href": link}}))]);
        let lines =
            [vec![text(self.lead)]].into_iter().chain(facts).chain(links).chain([vec![text(&self.marker)]]);
        let paragraphs = lines.map(|content| json!({"type": "paragraph", "content": content})).collect_vec();
        json!({"type": "doc", "version": 1, "content": paragraphs})
    }

    /// For Jira Data Center. Only its own closing tag ends a `noformat` block, so that is broken up.
    pub fn wiki(&self) -> String {
        let mut facts = self.facts.iter().map(|(name, value)| format!("{name}: {value}\n")).join("");
        for (at, _) in facts.to_ascii_lowercase().rmatch_indices("{noformat") {
            facts.insert(at + 1, ' ');
        }
        let block = (!facts.is_empty()).then(|| format!("{{noformat}}\n{facts}{{noformat}}"));
        let links = self.links.iter().map(|link| format!("[{link}]"));
        [self.lead.to_owned()].into_iter().chain(block).chain(links).chain([self.marker.clone()]).join("\n")
    }
}

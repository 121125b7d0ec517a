//! The alert observations of an import. A line that the lake holds already is not stored again.

use std::collections::BTreeMap;

use anyhow::{Result, bail};

use super::pipeline::{Item, known};
use super::{Counts, SetAside, Step};
use crate::alert::tables::{OBSERVATION, Observation};
use crate::alert::{self, Hosts, ObservationWriter, log};
use crate::column;
use crate::digest::short;
use crate::input::AlertForm;
use crate::lake::{Snapshot, Stage, VERSION};

/// Each import of observations gives this lake property a new value. Imports then conflict with
/// one another, as they must, and never with the receiver, which writes to the same table.
const LAST_IMPORT: &str = "last_observation_import";

#[derive(Debug, Default)]
pub(super) struct Observations {
    /// By input: the first version that it staged, and its counts.
    inputs: BTreeMap<usize, (i64, Counts)>,
    set_aside: Vec<(i64, SetAside)>,
    hosts: Hosts,
    /// The repositories in the links of alerts that took their id from `--repository-id`.
    flagged: Vec<String>,
}

pub(super) struct Reader {
    writer: ObservationWriter,
    first_version: i64,
    found: Observations,
}

impl Reader {
    pub fn new(stage: &Stage, first_version: i64) -> Self {
        Self {
            writer: ObservationWriter::new(stage, first_version),
            first_version,
            found: Observations::default(),
        }
    }

    pub fn add(&mut self, item: &Item, form: AlertForm) -> Result<()> {
        let (bytes, now) = (item.chunk.text(item.document), item.input.fetched_at);
        let mut scratch = Vec::with_capacity(256);
        let mut row = match form {
            AlertForm::Line => {
                log::line_ending_in_body(bytes, &mut scratch).unwrap_or_else(|| log::line(bytes, now))
            }
            AlertForm::Rest => self.with_repository(log::saved(alert::Kind::Api200, bytes, now), item)?,
            AlertForm::Webhook => log::saved(alert::Kind::Webhook, bytes, now),
        };
        let input = item.chunk.input;
        let (_, counts) =
            self.found.inputs.entry(input).or_insert((self.first_version + item.position, Counts::default()));
        match &row.error {
            Some(error) => {
                let source_id = row.alert_number.map(|number| format!("alert {number}"));
                let (place, error) = (item.chunk.place(item.document), error.clone());
                let record = SetAside {
                    input,
                    place,
                    source: None,
                    source_id,
                    modified_at: None,
                    digest: item.digest,
                    error,
                };
                self.found.set_aside.push((item.position, record));
            }
            None if item.is_new => counts.new += 1,
            None => counts.unchanged += 1,
        }
        row.digest = Some(&item.digest[..16]);
        if item.is_new { self.writer.push(&mut row, item.position) } else { Ok(()) }
    }

    /// A repository's own list of alerts does not say which repository it is.
    fn with_repository<'a>(&mut self, mut row: Observation<'a>, item: &Item) -> Result<Observation<'a>> {
        if row.effect.is_some() && row.repository_id.is_none() {
            let linked = row.html_url.as_deref().and_then(log::repository_in_link).map(String::from);
            if item.input.repository_id.is_none() {
                bail!(
                    "{}: this alert names no repository id; give it with --repository-id (`gh api repos/{} --jq .id` prints it)",
                    item.chunk.place(item.document),
                    linked.as_deref().unwrap_or("OWNER/NAME"),
                );
            }
            self.found.flag(linked.clone());
            (row.repository_id, row.repository_name) = (item.input.repository_id, linked.map(Into::into));
        }
        Ok(row)
    }

    pub fn finish(self) -> Result<Observations> {
        Ok(Observations { hosts: self.writer.finish()?, ..self.found })
    }
}

impl Observations {
    fn flag(&mut self, repositories: impl IntoIterator<Item = String>) {
        for name in repositories {
            if self.flagged.len() < 2 && !self.flagged.iter().any(|known| known.eq_ignore_ascii_case(&name)) {
                self.flagged.push(name);
            }
        }
    }

    pub fn append(&mut self, other: Self) {
        for (input, (first, counts)) in other.inputs {
            let own = self.inputs.entry(input).or_insert((first, Counts::default()));
            own.0 = own.0.min(first);
            own.1 += counts;
        }
        self.set_aside.extend(other.set_aside);
        self.set_aside.sort_by_key(|(position, _)| *position);
        self.hosts.extend(&other.hosts);
        self.flag(other.flagged);
    }

    /// `read_at` is the lake as it was when the observations were staged.
    pub async fn apply(&mut self, step: &mut Step<'_>, read_at: &Snapshot) -> Result<()> {
        if self.inputs.is_empty() {
            return Ok(());
        }
        if let [one, another] = &self.flagged[..] {
            bail!(
                "--repository-id names one repository, but the alerts are from {one} and {another}; import each apart"
            );
        }
        self.hosts.claim(step.transaction)?;
        if step.transaction.property(LAST_IMPORT) != read_at.properties.get(LAST_IMPORT).map(String::as_str) {
            self.drop_stored(step).await?;
        }
        if step.files.iter().any(|file| file.table == OBSERVATION.name) {
            step.transaction.set_property(LAST_IMPORT, &uuid::Uuid::new_v4().simple().to_string());
            step.add_files(&[&OBSERVATION]);
        }
        self.inputs.iter().for_each(|(input, (_, counts))| step.report.counts[*input] += *counts);
        self.set_aside.iter().for_each(|(_, record)| step.report.add_set_aside(record.clone()));
        Ok(())
    }

    /// Takes out the staged lines that another import has stored meanwhile.
    async fn drop_stored(&mut self, step: &mut Step<'_>) -> Result<()> {
        let stored = known(&step.base.at(step.base.snapshot().untracked()), &OBSERVATION).await?;
        let staged = step.base.at(Snapshot::default().with_files(step.files.clone(), &[]));
        let mut versions = Vec::new();
        for batch in staged.read(&OBSERVATION, &[VERSION, "digest", "error"], None).await? {
            let (own, digests) = (column::ints(&batch, VERSION)?, column::bytes(&batch, "digest")?);
            for ((version, digest), error) in
                own.values().iter().zip(digests).zip(column::texts(&batch, "error")?)
            {
                if digest.is_some_and(|digest| stored.contains(&short(digest))) {
                    versions.push(*version);
                    let input = self.inputs.values_mut().rfind(|(first, _)| first <= version);
                    if let Some((_, counts)) = input.filter(|_| error.is_none()) {
                        (counts.new, counts.unchanged) = (counts.new - 1, counts.unchanged + 1);
                    }
                }
            }
        }
        versions.sort_unstable();
        step.drop_rows(&OBSERVATION, &versions).await
    }
}

//! Computes and writes the rows of a run of advisories. Slices share nothing, and come out sorted.

use std::sync::Arc;

use anyhow::Result;
use arrow::array::{ArrayRef, BooleanArray, Int64Array, RecordBatch, StringViewArray};
use foldhash::HashSet;
use itertools::Itertools;

use super::Occasion;
use super::index::{Indexed, Records};
use crate::advisory::PARSER_VERSION;
use crate::advisory::group::Membership;
use crate::advisory::tables::{CANONICAL, CHANGE, MEMBER, Member};
use crate::digest::{fingerprint, unordered};
use crate::job::audit::{self, Audit, Prints};
use crate::lake::row::Rows;
use crate::lake::{Stage, VERSION};
use crate::query::Session;
use crate::{column, row};

/// The columns of a record that precedence looks at. Long text stays where it is.
pub const FACTS: &[&str] = &[
    VERSION,
    "status",
    "published_at",
    "modified_at",
    "summary",
    "github_type",
    "is_malware",
    "cwe_ids",
    "ratings",
    "description_print",
    "affected_print",
    "links_print",
    "cpes_print",
];

/// The columns of a stored advisory that change detection looks at.
pub const COMPARED: &[&str] = &[
    VERSION,
    "canonical_id",
    "status",
    "aliases",
    "sources",
    "summary",
    "severity",
    "cvss_score",
    "cvss_vector",
    "cwe_ids",
    "published_at",
    "has_conflict",
    "is_kev",
    "is_malware",
    "github_type",
    "description_print",
    "affected_print",
    "links_print",
    "cpes_print",
    "inputs_print",
];

row! {
    pub struct TouchedAdvisory<'a> {
        /// The version that its rows will have.
        version: i64,
        /// The version of the parsers and rules.
        parser_version: i64,
        /// Its id.
        canonical_id: &'a str,
        /// Its other ids.
        aliases: Vec<&'a str>,
        /// The sources of its records.
        sources: Vec<&'a str>,
        /// Whether KEV lists it.
        is_kev: bool,
        /// Changes with anything that the row is computed from.
        inputs_print: i64,
    }
}

pub struct Advisory<'a> {
    members: &'a [Membership<'a>],
    is_kev: bool,
    /// If the stored row has the same, it still holds.
    pub inputs_print: i64,
    /// The version of its stored row.
    pub previous: Option<i64>,
}

impl<'a> Advisory<'a> {
    /// `None` if no member has a record.
    pub fn new(members: &'a [Membership<'a>], records: &Records, kev: &HashSet<String>) -> Option<Self> {
        let is_kev = kev.contains(members.iter().find(|member| member.record.is_some())?.canonical_id);
        let prints = members.iter().map(|member| {
            let version = member.record.map_or(0, |record| records.get(record).version);
            (fingerprint([member.id]) | 1)
                .wrapping_mul((version << 1 | i64::from(member.is_bundle)).wrapping_add(1))
        });
        let inputs_print = unordered(prints.chain([PARSER_VERSION << 1 | i64::from(is_kev)]));
        Some(Self { members, is_kev, inputs_print, previous: None })
    }

    pub fn record_versions(&self, records: &Records) -> impl Iterator<Item = i64> {
        self.members.iter().filter_map(|member| Some(records.get(member.record?).version))
    }

    pub fn canonical_id(&self) -> &'a str {
        self.members[0].canonical_id
    }
}

pub struct Slices<'a> {
    pub session: Session,
    pub stage: &'a Stage,
    pub records: &'a Records<'a>,
    pub facts: &'a Indexed,
    pub stored: &'a Indexed,
    /// If set, an advisory whose rows are stored already is not written.
    pub audit: Option<&'a Audit>,
    pub occasion: Occasion,
}

impl Slices<'_> {
    pub async fn write(&self, advisories: &[Advisory<'_>], first_version: i64) -> Result<()> {
        let members = advisories
            .iter()
            .zip(first_version..)
            .flat_map(|(advisory, version)| self.member_rows(advisory, version));
        let mut members: Vec<Member> = members.collect();
        let touched =
            advisories.iter().zip(first_version..).map(|(advisory, version)| self.touched(advisory, version));
        let session = self
            .session
            .with_batch("touched_advisory", Rows::batch(touched)?)?
            .with_batch("touched_record", self.facts_of(&members)?)?
            .with_batch("previous_advisory", self.previous_rows(advisories)?)?
            .with_stored("advisory_voice")
            .await?
            .with_stored("advisory_content")
            .await?;

        let mut content = session.batches("select * from advisory_content", &[]).await?;
        let mut changes = self.occasion.changes(&session, "advisory_difference").await?;
        if let Some(audit) = self.audit {
            let mut prints = Prints::default();
            prints.add(&MEMBER, &Rows::batch(members.iter().copied())?)?;
            content.iter().try_for_each(|batch| prints.add(&CANONICAL, batch))?;
            let differing = prints.differing(audit);
            members.retain(|member| differing.contains(&member.version));
            content = audit::only(&content, VERSION, &differing)?;
            changes = audit::only(&changes, "new_version", &differing)?;
        }
        self.stage.put(&MEMBER, members)?;
        self.stage.put_batches(&CANONICAL, &content)?;
        Ok(self.stage.put_batches(&CHANGE, &changes)?)
    }

    fn member_rows<'a>(&self, advisory: &Advisory<'a>, version: i64) -> impl Iterator<Item = Member<'a>> {
        advisory.members.iter().filter_map(move |member| {
            let (record, Membership { canonical_id, id, is_bundle, .. }) =
                (self.records.get(member.record?), *member);
            let source = record.source.name();
            Some(Member {
                version,
                canonical_id,
                record_version: record.version,
                source,
                source_id: id,
                is_bundle,
            })
        })
    }

    fn touched<'a>(&self, advisory: &Advisory<'a>, version: i64) -> TouchedAdvisory<'a> {
        TouchedAdvisory {
            version,
            parser_version: PARSER_VERSION,
            canonical_id: advisory.canonical_id(),
            aliases: advisory
                .members
                .iter()
                .map(|member| member.id)
                .filter(|id| *id != advisory.canonical_id())
                .dedup()
                .collect(),
            sources: self
                .member_rows(advisory, version)
                .map(|member| member.source)
                .sorted_unstable()
                .dedup()
                .collect(),
            is_kev: advisory.is_kev,
            inputs_print: advisory.inputs_print,
        }
    }

    /// Each member's record, with the version of its advisory.
    fn facts_of(&self, members: &[Member]) -> Result<RecordBatch> {
        let facts = self.facts.gather(members.iter().map(|member| member.record_version))?;
        let advisories: ArrayRef =
            Arc::new(members.iter().map(|member| member.version).collect::<Int64Array>());
        let bundles: ArrayRef =
            Arc::new(members.iter().map(|member| member.is_bundle).collect::<BooleanArray>());
        let columns = FACTS.iter().copied().zip(facts.columns().iter().map(column::packed));
        let sources: ArrayRef =
            Arc::new(StringViewArray::from_iter_values(members.iter().map(|member| member.source)));
        let ids: ArrayRef =
            Arc::new(StringViewArray::from_iter_values(members.iter().map(|member| member.source_id)));
        let own = [("advisory", advisories), ("is_bundle", bundles), ("source", sources), ("source_id", ids)];
        Ok(RecordBatch::try_from_iter(columns.chain(own))?)
    }

    fn previous_rows(&self, advisories: &[Advisory]) -> Result<RecordBatch> {
        match advisories.iter().filter_map(|advisory| advisory.previous).collect_vec() {
            none if none.is_empty() => Ok(RecordBatch::new_empty(CANONICAL.read_schema())),
            versions => self.stored.gather(versions.into_iter()),
        }
    }
}

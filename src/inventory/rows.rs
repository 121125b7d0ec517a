//! Components and findings as table rows, and back. There are millions, so the rows borrow their text.

use anyhow::{Context, Result};
use arrow::array::{Array, RecordBatch, StringViewArray};

use super::component::{Component, Gap};
use super::tables::{ComponentRow, Finding};
use crate::advisory::package_key;
use crate::column;
use crate::lake::VERSION;

/// A version of a package, as advisories name them.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct Release<'a> {
    pub package_key: i64,
    pub ecosystem: &'a str,
    pub name: &'a str,
    pub version: &'a str,
}

fn text_columns<'a, const N: usize>(
    batch: &'a RecordBatch,
    names: [&str; N],
) -> Result<[&'a StringViewArray; N]> {
    let columns = names.iter().map(|name| column::texts(batch, name)).collect::<Result<Vec<_>>>()?;
    columns.try_into().ok().context("a column is missing")
}

fn optional(column: &StringViewArray, row: usize) -> Option<&str> {
    column.is_valid(row).then(|| column.value(row))
}

impl<'a> ComponentRow<'a> {
    pub fn new(version: i64, project: &'a str, component: &'a Component) -> Self {
        let known_as = component.known_as.as_ref();
        let key_name = known_as.map_or(&component.name, |known| &known.name);
        Self {
            version,
            project,
            package_key: component.ecosystem.as_ref().map(|ecosystem| package_key(ecosystem, key_name)),
            purl: component.purl.as_deref(),
            ecosystem: component.ecosystem.as_deref(),
            package_name: &component.name,
            package_version: component.version.as_deref(),
            lookup_name: known_as.map(|known| known.name.as_str()),
            lookup_version: known_as.map(|known| known.version.as_str()),
            unchecked_reason: component.gap.map(Gap::as_str),
        }
    }

    pub fn read(batch: &'a RecordBatch) -> Result<impl Iterator<Item = Self>> {
        let (versions, keys) = (column::ints(batch, VERSION)?, column::ints(batch, "package_key")?);
        let [project, purl, ecosystem, name, version] =
            text_columns(batch, ["project", "purl", "ecosystem", "package_name", "package_version"])?;
        let [lookup_name, lookup_version, reason] =
            text_columns(batch, ["lookup_name", "lookup_version", "unchecked_reason"])?;
        Ok(keys.iter().enumerate().map(move |(row, package_key)| Self {
            version: versions.value(row),
            project: project.value(row),
            package_key,
            purl: optional(purl, row),
            ecosystem: optional(ecosystem, row),
            package_name: name.value(row),
            package_version: optional(version, row),
            lookup_name: optional(lookup_name, row),
            lookup_version: optional(lookup_version, row),
            unchecked_reason: optional(reason, row),
        }))
    }

    /// Whether advisories know it by another name: that of a distro's source package.
    pub fn names_its_source(&self) -> bool {
        self.lookup_name.is_some_and(|name| name != self.package_name)
    }

    /// None if there is nothing to look up.
    pub fn release(&self) -> Option<Release<'a>> {
        Some(Release {
            package_key: self.package_key?,
            ecosystem: self.ecosystem?,
            name: self.lookup_name?,
            version: self.lookup_version?,
        })
    }
}

impl<'a> Finding<'a> {
    pub fn read(batch: &'a RecordBatch) -> Result<impl Iterator<Item = Self>> {
        let (versions, ids) = (column::ints(batch, VERSION)?, column::ints(batch, "finding_id")?);
        let keys = column::ints(batch, "package_key")?;
        let [project, purl, ecosystem, name, version] =
            text_columns(batch, ["project", "purl", "ecosystem", "package_name", "package_version"])?;
        let [lookup_name, lookup_version, canonical_id, status, fixed_version] = text_columns(
            batch,
            ["lookup_name", "lookup_version", "canonical_id", "status", "fixed_version"],
        )?;
        let [closed_reason, suppressed_by, suppressed_reason] =
            text_columns(batch, ["closed_reason", "suppressed_by", "suppressed_reason"])?;
        let (sources, source_ids) =
            (column::text_lists(batch, "sources")?, column::text_lists(batch, "source_ids")?);
        let (first_seen_at, opened_at) =
            (column::times(batch, "first_seen_at")?, column::times(batch, "opened_at")?);
        let (closed_at, until) =
            (column::times(batch, "closed_at")?, column::times(batch, "suppressed_until")?);
        Ok((0..batch.num_rows()).map(move |row| Self {
            version: versions.value(row),
            finding_id: ids.value(row),
            project: project.value(row),
            package_key: keys.value(row),
            purl: purl.value(row),
            ecosystem: ecosystem.value(row),
            package_name: name.value(row),
            package_version: version.value(row),
            lookup_name: lookup_name.value(row),
            lookup_version: lookup_version.value(row),
            canonical_id: canonical_id.value(row),
            status: status.value(row),
            fixed_version: optional(fixed_version, row),
            sources: sources.get(row).collect(),
            source_ids: source_ids.get(row).collect(),
            first_seen_at: first_seen_at.get(row).unwrap_or_default(),
            opened_at: opened_at.get(row).unwrap_or_default(),
            closed_at: closed_at.get(row),
            closed_reason: optional(closed_reason, row),
            suppressed_by: optional(suppressed_by, row),
            suppressed_reason: optional(suppressed_reason, row),
            suppressed_until: until.get(row),
        }))
    }

    /// The component, as it was when it last matched.
    pub fn component(&self) -> ComponentRow<'a> {
        ComponentRow {
            version: 0,
            project: self.project,
            package_key: Some(self.package_key),
            purl: Some(self.purl),
            ecosystem: Some(self.ecosystem),
            package_name: self.package_name,
            package_version: Some(self.package_version),
            lookup_name: Some(self.lookup_name),
            lookup_version: Some(self.lookup_version),
            unchecked_reason: None,
        }
    }
}

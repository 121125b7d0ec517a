//! From something that was seen to its row. Imports, the receiver and `sync` all come through here.

use anyhow::Result;

use super::tables::{OBSERVATION, Observation};
use super::{Hosts, payload};
use crate::digest::sha256;
use crate::json::{self, Text};
use crate::lake::{Stage, TableWriter};
use crate::time::Time;

/// Raise this when the same body would give other typed columns.
pub const PARSER_VERSION: i64 = 1;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    Webhook,
    Api200,
    Api404,
    /// The alert's own endpoint said that it is gone for good.
    Api410,
    ListAbsent,
    /// An earlier system deleted the alert, for a reason that it did not keep.
    LegacyMissing,
    AccessError,
    WriteConflict,
    /// An imported line that says too little to be any of the others. The body is the whole line.
    #[default]
    Unreadable,
}

const KINDS: [(Kind, &str); 9] = [
    (Kind::Webhook, "webhook"),
    (Kind::Api200, "api_200"),
    (Kind::Api404, "api_404"),
    (Kind::Api410, "api_410"),
    (Kind::ListAbsent, "list_absent"),
    (Kind::LegacyMissing, "legacy_missing"),
    (Kind::AccessError, "access_error"),
    (Kind::WriteConflict, "write_conflict"),
    (Kind::Unreadable, "unreadable"),
];

impl Kind {
    pub fn name(self) -> &'static str {
        KINDS[self as usize].1
    }

    pub fn named(name: &str) -> Option<Self> {
        KINDS.iter().find(|(_, own)| own.eq_ignore_ascii_case(name)).map(|(kind, _)| *kind)
    }
}

/// An observation before its body is parsed.
#[derive(Debug, Default)]
pub struct Envelope<'a> {
    pub kind: Kind,
    pub observed_at: Time,
    /// These four may be left to the body, where it has them.
    pub repository_id: Option<i64>,
    pub repository_name: Option<Text<'a>>,
    pub is_private: Option<bool>,
    pub alert_number: Option<i64>,
    pub hook_scope: Option<Text<'a>>,
    pub delivery_id: Option<Text<'a>>,
    pub event_name: Option<Text<'a>>,
    pub detail: Option<Text<'a>>,
    pub body: Option<&'a [u8]>,
}

impl<'a> Envelope<'a> {
    /// The row, still to be numbered. A body that does not parse is kept, with `error` set and no effect.
    pub fn parse(self) -> Observation<'a> {
        let mut row = Observation {
            parser_version: PARSER_VERSION,
            kind: self.kind.name(),
            effect: match self.kind {
                Kind::Api410 => Some("withdrawal"),
                Kind::Api404 | Kind::ListAbsent | Kind::LegacyMissing => Some("absence"),
                _ => None,
            },
            observed_at: self.observed_at,
            repository_id: self.repository_id,
            repository_name: self.repository_name,
            is_private: self.is_private,
            alert_number: self.alert_number,
            hook_scope: self.hook_scope,
            delivery_id: self.delivery_id,
            event_name: self.event_name,
            detail: self.detail,
            ..Observation::default()
        };
        let Some(body) = self.body else { return row };
        let text = json::checked(body);
        row.body_digest = Some(sha256(body));
        row.raw_json = text.as_ref().ok().copied();
        row.raw_bytes = text.is_err().then_some(body);
        let read = match self.kind {
            Kind::Api200 => text.and_then(|text| payload::read_rest(text, &mut row)),
            Kind::Webhook => text.and_then(|text| payload::read_webhook(text, &mut row)),
            _ => Ok(()),
        };
        row.error = read.err().map(|error| json::brief(&error));
        row
    }
}

/// Writes observations, and notes which GitHub hosts they come from.
pub struct ObservationWriter {
    rows: TableWriter,
    first_version: i64,
    hosts: Hosts,
}

impl ObservationWriter {
    /// Writers of one commit share `first_version`, from [`crate::lake::new_versions`].
    pub fn new(stage: &Stage, first_version: i64) -> Self {
        Self {
            rows: stage.writer(&OBSERVATION).for_source("dependabot"),
            first_version,
            hosts: Hosts::default(),
        }
    }

    pub fn push(&mut self, row: &mut Observation, position: i64) -> Result<()> {
        (row.version, row.position) = (self.first_version + position, position);
        self.hosts.add(row);
        Ok(self.rows.push(row)?)
    }

    /// The caller must [`Hosts::claim`] what this returns in the transaction that adds the rows.
    pub fn finish(self) -> Result<Hosts> {
        self.rows.finish()?;
        Ok(self.hosts)
    }
}

//! What `sync` stores about its own work. Watermarks are computed from it, in `queries/`.

use crate::lake::Role::Evidence;
use crate::lake::Table;
use crate::row;
use crate::time::Time;

const AREA: &str = "sync";

pub static ALL: &[&Table] = &[&ATTEMPT, &HOLD, &FINDING, &DRIFT, &NVD_CHANGE];

pub static ATTEMPT: Table =
    Table::new::<AttemptRow>(AREA, Evidence, "sync_attempt", "Each finished attempt to fetch.");
pub static HOLD: Table =
    Table::new::<Hold>(AREA, Evidence, "sync_set_aside", "The records that each attempt could not parse.");
pub static FINDING: Table = Table::new::<Finding>(
    AREA,
    Evidence,
    "sync_audit",
    "What each `sync --full` found, a row for each record.",
)
.public();
pub static DRIFT: Table =
    Table::new::<Drift>(AREA, Evidence, "sync_drift", "Unfamiliar fields in the records of each commit.");
pub static NVD_CHANGE: Table =
    Table::new::<NvdChange>("advisory", Evidence, "nvd_change", "NVD's change history.");

row! {
    #[derive(Clone, Debug)]
    pub struct AttemptRow {
        /// Names the attempt.
        attempt_id: String,
        /// When the run that made the attempt began. The attempts of one run share it.
        run_started_at: Time => Serial,
        /// `nvd`, `ghsa`, `osv`, `cvelist`, `kev`, `epss`, `nvd_history`, `dependabot` or `sbom`.
        source: String => Category,
        /// The OSV ecosystem, the type of GitHub advisory, or the organisation or repository; `all` for other sources.
        part: String => Category,
        /// The parts of the source that the run followed.
        parts: Vec<String> => Category,
        /// `load` (everything), `window` (by date), `changes` (by a list), `recheck` or `audit`.
        kind: String => Category,
        /// The start of the modification time asked for. NULL if there was no lower bound.
        window_start: Option<Time>,
        /// The end of the modification time asked for.
        window_end: Time => Serial,
        /// The start of the time that the attempt covers. NULL for the beginning of time.
        covered_from: Option<Time>,
        /// The end of the time that the attempt covers. NULL if it covers none.
        covered_to: Option<Time>,
        /// `succeeded`, `failed`, `empty` (NVD sent no records, which is not yet believed) or
        /// `lagging` (an announced record is not served yet).
        status: String => Category,
        /// What went wrong, or what is awaited.
        error: Option<String>,
        /// The earlier attempts whose records this one read again.
        replaces: Vec<String>,
        /// How many revisions the attempt stored.
        stored_count: i64,
        /// How many requests the service still allowed, if it says.
        quota_remaining: Option<i64>,
        /// When the attempt began.
        started_at: Time => Serial,
        /// When the attempt ended.
        finished_at: Time => Serial,
    }
}

row! {
    #[derive(Debug)]
    pub struct Hold {
        /// The attempt that fetched the record.
        attempt_id: String,
        /// The source that was synced.
        source: String => Category,
        /// The OSV ecosystem or the type of GitHub advisory; `all` for other sources.
        part: String => Category,
        /// The watermark may not pass this time. NULL if there may be none at all.
        held_at: Option<Time>,
        /// The SHA-256 of the record's bytes, in hex.
        raw_hash: String,
    }
}

row! {
    #[derive(Clone, Debug)]
    pub struct Finding {
        /// When the audit began.
        audited_at: Time => Serial,
        /// `nvd`, `ghsa`, `osv` or `cvelist`.
        source: String => Category,
        /// The record's own id.
        source_id: String,
        /// `missed` (the audit stored what incremental runs had not) or `unlisted` (the source no
        /// longer lists the record, which the lake keeps as it was).
        finding: String => Category,
    }
}

row! {
    #[derive(Debug, PartialEq)]
    pub struct Drift {
        /// `nvd`, `ghsa`, `osv` or `cvelist`.
        source: String => Category,
        /// The path of the field, with `[]` for the items of an array.
        field: String,
        /// The JSON type that the field is known to have. NULL for a new field.
        expected_type: Option<String>,
        /// The JSON type that it has.
        found_type: String,
        /// How many of the examined records have it.
        record_count: i64,
        /// One record that has it.
        example_id: String,
        /// When they were examined.
        seen_at: Time => Serial,
    }
}

row! {
    #[derive(Clone, Debug)]
    pub struct NvdChange {
        /// NVD's id of the change.
        change_id: String,
        /// The CVE that changed.
        cve_id: String => Key,
        /// What happened, such as `Initial Analysis` or `CVE Rejected`.
        event_name: Option<String> => Category,
        /// Who made the change.
        source_identifier: Option<String> => Category,
        /// When NVD made the change.
        created_at: Option<Time> => Serial,
        /// The change as received, with the old and new values in `details`.
        raw_json: String,
        /// When it was fetched.
        fetched_at: Time => Serial,
    }
}

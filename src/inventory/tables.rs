//! The stored tables of projects and their findings. Users read them through the views in `queries/`.

use serde::Deserialize;

use crate::lake::Role::{Derived, Evidence};
use crate::lake::Table;
use crate::row;
use crate::time::Time;

const AREA: &str = "inventory";

/// The two statuses of a project.
pub const TRACKED: &str = "tracked";
pub const REMOVED: &str = "removed";

pub static ALL: &[&Table] = &[
    &SBOM_FILE,
    &PROJECT,
    &COMPONENT,
    &PROJECT_RETRACTION,
    &VEX_FILE,
    &RULE,
    &RULE_RETRACTION,
    &FINDING,
    &FINDING_RETRACTION,
    &TRANSITION,
];

pub static SBOM_FILE: Table =
    Table::new::<SbomFile>(AREA, Evidence, "sbom_file", "Each SBOM that was added, and each removal.");
pub static PROJECT_RETRACTION: Table = Table::of_retractions(AREA, "project_retraction");
pub static PROJECT: Table =
    Table::new::<Project>(AREA, Derived, "project", "The projects, tracked or removed.")
        .retracted_by(&PROJECT_RETRACTION)
        .unique_on(&["project"])
        .ordered_by(&["project"]);
pub static COMPONENT: Table =
    Table::new::<ComponentRow>(AREA, Derived, "component", "What each project ships.")
        .retracted_by(&PROJECT_RETRACTION)
        .ordered_by(&["project"]);

/// Stands for the project of a statement that is for all of them. No project has this name.
pub const ALL_PROJECTS: &str = "";

pub static VEX_FILE: Table =
    Table::new::<VexFile>(AREA, Evidence, "vex_file", "VEX documents and ignore lists.");
pub static RULE_RETRACTION: Table = Table::of_retractions(AREA, "vex_rule_retraction");
pub static RULE: Table = Table::new::<Rule>(AREA, Derived, "vex_rule", "Statements, tied to their packages.")
    .retracted_by(&RULE_RETRACTION)
    .ordered_by(&["project"]);

pub static FINDING_RETRACTION: Table = Table::of_retractions(AREA, "finding_retraction");
pub static FINDING: Table = Table::new::<Finding>(AREA, Derived, "finding_state", "Findings, open or ended.")
    .retracted_by(&FINDING_RETRACTION)
    .unique_on(&["finding_id"])
    .ordered_by(&["project"]);
pub static TRANSITION: Table =
    Table::new::<Transition>(AREA, Derived, "finding_transition", "Each change of a finding's status.");

row! {
    pub struct SbomFile<'a> {
        /// Names this row.
        sbom_id: i64 => Serial,
        /// The project's name.
        project: &'a str => Key,
        /// `added`, or `removed` when the project was retired.
        action: &'a str => Category,
        /// GitHub's id of the project's repository.
        repository_id: Option<i64>,
        /// The repository's `owner/name` when it was tied to the project.
        repository_name: Option<&'a str>,
        /// Where the file came from.
        file_name: Option<&'a str>,
        /// When the lake received it.
        received_at: Time => Serial,
        /// The SHA-256 of the file's bytes, in hex.
        raw_hash: Option<&'a str>,
        /// The file's bytes as received.
        raw_bytes: Option<&'a [u8]>,
    }
}

row! {
    #[derive(Clone, Debug, Deserialize, PartialEq)]
    pub struct Project {
        /// This inventory of this project.
        version: i64 => Serial,
        /// The project's name.
        project: String => Key,
        /// `tracked` or `removed`.
        status: String => Category,
        /// GitHub's id of the project's repository.
        repository_id: Option<i64>,
        /// The repository's `owner/name` when it was tied to the project.
        repository_name: Option<String>,
        /// The latest SBOM, or the removal.
        sbom_id: i64,
        /// The SHA-256 of the current SBOM's bytes, in hex.
        raw_hash: Option<String>,
        /// When the project was first added.
        first_added_at: Time,
        /// When its latest SBOM was added, or when it was removed.
        updated_at: Time,
        /// How many components it has.
        component_count: i64,
        /// How many of them have no purl, release or version by which to check them.
        unchecked_count: i64,
    }
}

row! {
    #[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
    pub struct ComponentRow<'a> {
        /// The `version` of the project.
        version: i64 => Serial,
        /// The project's name.
        project: &'a str => SharedKey,
        /// A fingerprint of the ecosystem, without its release, and of `lookup_name`.
        package_key: Option<i64> => Category,
        /// The package URL, as the SBOM spells it.
        purl: Option<&'a str> => Category,
        /// The OSV name of the ecosystem, with any release, such as `PyPI` or `Debian:12`.
        ecosystem: Option<&'a str> => Category,
        /// The package's name, normalised as its registry compares names.
        package_name: &'a str => Category,
        /// The package's version.
        package_version: Option<&'a str> => Category,
        /// The name that advisories use: for a distro package, its source package's.
        lookup_name: Option<&'a str> => Category,
        /// The version that is compared with advisories' ranges.
        lookup_version: Option<&'a str> => Category,
        /// What the SBOM lacks for this component to be checked. NULL if it lacks nothing.
        unchecked_reason: Option<&'a str> => Category,
    }
}

row! {
    pub struct VexFile<'a> {
        /// How many rows the project had before this one.
        position: i64 => Serial,
        /// The project that it was given for. Empty for all projects.
        project: &'a str => SharedKey,
        /// The file's name. A later file of the same name replaces it.
        file_name: &'a str,
        /// When the lake received it.
        received_at: Time => Serial,
        /// The author of its statements that name none.
        added_by: Option<&'a str>,
        /// The file's bytes as received. NULL where the earlier file of this name was ended.
        raw_bytes: Option<&'a [u8]>,
    }
}

row! {
    #[derive(Clone, Debug, Deserialize, PartialEq)]
    pub struct Rule {
        /// This reading of a project's statements.
        version: i64 => Serial,
        /// The order of a project's statements. Of two that are equally recent, the later wins.
        position: i64,
        /// The project that the statement is for. Empty for all projects.
        project: String => Key,
        /// The id that the statement names, in upper case. It covers that advisory's other ids too.
        vulnerability_id: String,
        /// The ecosystem that it is limited to.
        ecosystem: Option<String> => Category,
        /// The package that it is limited to.
        package_name: Option<String>,
        /// The version that it is limited to.
        package_version: Option<String>,
        /// What it says, such as `not_affected`, `affected` or `ignored`.
        status: String => Category,
        /// False for a statement that lifts earlier ones.
        is_suppressing: bool,
        /// Who made it.
        author: Option<String>,
        /// Why.
        reason: Option<String>,
        /// When it was made; if it does not say, when the lake received it.
        stated_at: Time,
        /// When it stops counting. Only ignore lists have this.
        expires_at: Option<Time>,
        /// The file that holds it. NULL for the project's SBOM.
        file_name: Option<String>,
    }
}

row! {
    #[derive(Clone, Debug, PartialEq)]
    pub struct Finding<'a> {
        /// This state of this finding.
        version: i64 => Serial,
        /// Names the finding for good, whatever its advisory comes to be called.
        finding_id: i64 => Serial,
        /// The project's name.
        project: &'a str => SharedKey,
        /// The `package_key` of the component.
        package_key: i64 => Category,
        /// The package URL, as the SBOM spells it.
        purl: &'a str => Category,
        /// The OSV name of the ecosystem, with any release, such as `PyPI` or `Debian:12`.
        ecosystem: &'a str => Category,
        /// The package's name, normalised as its registry compares names.
        package_name: &'a str => Category,
        /// The package's version.
        package_version: &'a str => Category,
        /// The name that advisories use: for a distro package, its source package's.
        lookup_name: &'a str => Category,
        /// The version that is compared with advisories' ranges.
        lookup_version: &'a str => Category,
        /// The advisory.
        canonical_id: &'a str => Category,
        /// `open`, `suppressed`, `fixed` or `withdrawn`.
        status: &'a str => Category,
        /// The nearest later version that the matching records do not cover. NULL if they name no fix.
        fixed_version: Option<&'a str> => Category,
        /// The source of each record in `source_ids`.
        sources: Vec<&'a str> => Category,
        /// The records that match; for an ended finding, those that matched last.
        source_ids: Vec<&'a str> => Category,
        /// When the lake first matched it.
        first_seen_at: Time => Category,
        /// When it was first matched, or last came back after it had ended.
        opened_at: Time => Category,
        /// When it was fixed or withdrawn.
        closed_at: Option<Time> => Category,
        /// Why it ended: `package_changed`, `project_removed` or `no_longer_affected`.
        closed_reason: Option<&'a str> => Category,
        /// Who made the statement that suppresses it.
        suppressed_by: Option<&'a str> => Category,
        /// What that statement says, and why.
        suppressed_reason: Option<&'a str> => Category,
        /// When the suppression expires. NULL if it does not.
        suppressed_until: Option<Time> => Category,
    }
}

row! {
    #[derive(Debug)]
    pub struct Transition<'a> {
        /// Names the finding for good, whatever its advisory comes to be called.
        finding_id: i64 => Serial,
        /// The project's name.
        project: &'a str => SharedKey,
        /// The package URL, as the SBOM spells it.
        purl: &'a str => Category,
        /// The OSV name of the ecosystem, with any release, such as `PyPI` or `Debian:12`.
        ecosystem: &'a str => Category,
        /// The package's name, normalised as its registry compares names.
        package_name: &'a str => Category,
        /// The package's version.
        package_version: &'a str => Category,
        /// The advisory, as it was called at the time.
        canonical_id: &'a str => Category,
        /// The status before. NULL for a new finding.
        from_status: Option<&'a str> => Category,
        /// The status after; `merged` when another finding took this one in.
        to_status: &'a str => Category,
        /// `matched`, `split`, `merged`, `suppressed`, `lifted`, `expired`, or the finding's `closed_reason`.
        reason: &'a str => Category,
        /// When the status changed.
        changed_at: Time => Category,
        /// When the finding had last opened, as of this change.
        opened_at: Time => Category,
    }
}

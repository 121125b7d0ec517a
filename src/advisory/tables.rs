//! The stored tables of advisories. Users read most of them through the views in `queries/`.

use chrono::NaiveDate;

use crate::digest::Digest;
use crate::json::Text;
use crate::lake::Role::{Derived, Evidence};
use crate::lake::{Table, VERSION};
use crate::row;
use crate::time::Time;

const AREA: &str = "advisory";

pub static ALL: &[&Table] = &[
    &REVISION,
    &RECORD,
    &AFFECTED,
    &SET_ASIDE,
    &RECORD_RETRACTION,
    &CANONICAL,
    &MEMBER,
    &CANONICAL_RETRACTION,
    &CHANGE,
    &SIGNAL_FILE,
    &KEV_ENTRY,
    &EPSS_SCORE,
    &SIGNAL_RETRACTION,
];

pub static REVISION: Table =
    Table::new::<Revision>(AREA, Evidence, "revision", "Every stored revision of a record.")
        .unique_on(&[VERSION]);
pub static RECORD_RETRACTION: Table = Table::of_retractions(AREA, "record_retraction");
pub static RECORD: Table = Table::new::<Record>(AREA, Derived, "record", "Revisions, parsed.")
    .retracted_by(&RECORD_RETRACTION)
    .unique_on(&[VERSION])
    .ordered_by(&[VERSION]);
pub static AFFECTED: Table =
    Table::new::<Affected>(AREA, Derived, "affected", "The package entries of each record.")
        .retracted_by(&RECORD_RETRACTION)
        .ordered_by(&["package_key"]);
pub static SET_ASIDE: Table =
    Table::new::<SetAside>(AREA, Derived, "set_aside", "Revisions that do not parse.")
        .retracted_by(&RECORD_RETRACTION);

pub static CANONICAL_RETRACTION: Table = Table::of_retractions(AREA, "canonical_retraction");
pub static CANONICAL: Table =
    Table::new::<Canonical>(AREA, Derived, "canonical", "One advisory per vulnerability.")
        .retracted_by(&CANONICAL_RETRACTION)
        .unique_on(&["canonical_id", VERSION])
        .ordered_by(&["canonical_id"]);
pub static MEMBER: Table = Table::new::<Member>(AREA, Derived, "member", "The records of each advisory.")
    .retracted_by(&CANONICAL_RETRACTION)
    .ordered_by(&["canonical_id"]);
pub static CHANGE: Table =
    Table::new::<Change>(AREA, Derived, "change", "Each change to an advisory's content.")
        .ordered_by(&["canonical_id"]);

pub static SIGNAL_RETRACTION: Table = Table::of_retractions(AREA, "signal_retraction");
pub static SIGNAL_FILE: Table =
    Table::new::<SignalFile>(AREA, Evidence, "signal_file", "KEV and EPSS files.")
        .retracted_by(&SIGNAL_RETRACTION);
pub static KEV_ENTRY: Table =
    Table::new::<KevEntry>(AREA, Evidence, "kev_entry", "The entries of KEV catalogs.")
        .retracted_by(&SIGNAL_RETRACTION)
        .unique_on(&["cve_id"]);
pub static EPSS_SCORE: Table =
    Table::new::<EpssScore>(AREA, Evidence, "epss_score", "The scores of EPSS files.")
        .retracted_by(&SIGNAL_RETRACTION)
        .unique_on(&["cve_id"]);

row! {
    pub struct Revision<'a> {
        /// Names this revision. Its first parse has the same version.
        version: i64 => Serial,
        /// The order of rows within their commit.
        position: i64 => Serial,
        /// `nvd`, `ghsa`, `osv` or `cvelist`; `unknown` for text set aside that shows no source.
        source: &'a str => Category,
        /// The record's own id. NULL if it could not be read.
        source_id: Option<&'a str> => Key,
        /// When the source last modified the record.
        modified_at: Option<Time>,
        /// When this copy was fetched or imported.
        fetched_at: Time => Serial,
        /// When the source produced this copy. Only `sync` knows it.
        produced_at: Option<Time> => Serial,
        /// The SHA-256 of the record's bytes.
        digest: Digest => Random,
        /// The record's bytes as received. NULL if they are not UTF-8 or are nested too deeply.
        raw_json: Option<&'a str> => Document,
        /// The record's bytes, where `raw_json` cannot hold them.
        raw_bytes: Option<&'a [u8]>,
    }
}

row! {
    #[derive(Debug, Default)]
    pub struct Record<'a> {
        /// This parse of this revision.
        version: i64 => Serial,
        /// The version of the parsers that read the record.
        parser_version: i64 => Serial,
        /// `nvd`, `ghsa` (GitHub's REST form), `osv` or `cvelist`.
        source: &'a str => Category,
        /// The record's own id.
        source_id: Text<'a> => Key,
        /// The `version` of the revision.
        revision: i64 => Serial,
        /// When the current revision was fetched or imported.
        fetched_at: Time => Serial,
        /// `active`, `disputed`, `withdrawn` or `rejected`.
        status: &'a str => Category,
        /// When the source first published the record.
        published_at: Option<Time>,
        /// When the source last modified the record.
        modified_at: Time,
        /// When the record was withdrawn or rejected, if its source says.
        withdrawn_at: Option<Time>,
        /// A one-line title.
        summary: Option<Text<'a>>,
        /// The full text, in English.
        description: Option<Text<'a>> => Document,
        /// GitHub's kind of advisory: `reviewed`, `unreviewed` or `malware`.
        github_type: Option<Text<'a>> => Category,
        /// Whether it reports a malicious package.
        is_malware: bool,
        /// RustSec's kind of notice, such as `unmaintained`, for what is not a vulnerability.
        informational: Option<Text<'a>> => Category,
        /// Other ids of the same flaw.
        aliases: Vec<Text<'a>>,
        /// The ids that a distribution's record derives from.
        upstream: Vec<Text<'a>>,
        /// Ids related in any other way.
        related: Vec<Text<'a>>,
        /// The weaknesses, as CWE ids.
        cwe_ids: Vec<Text<'a>> => Category,
        /// The scores and severity labels.
        ratings: Vec<Rating<'a>>,
        /// The references.
        links: Vec<Link<'a>>,
        /// The CPE matches.
        cpes: Vec<Cpe<'a>>,
        /// Changes with the description.
        description_print: Option<i64>,
        /// Changes with the package entries.
        affected_print: i64,
        /// Changes with the references.
        links_print: i64,
        /// Changes with the CPE matches.
        cpes_print: i64,
    }
}

row! {
    #[derive(Debug, Default, PartialEq)]
    pub struct Rating<'a> {
        /// Who gave the rating, where the record says: `nvd@nist.gov`, or a CNA.
        provider: Option<Text<'a>> => Category,
        /// `2.0`, `3.0`, `3.1` or `4.0`. NULL for a label with no score.
        cvss_version: Option<&'static str> => Category,
        /// The CVSS vector.
        cvss_vector: Option<Text<'a>> => Category,
        /// The CVSS score, from 0 to 10: the source's own number, else computed from the vector.
        cvss_score: Option<f64> => Category,
        /// `critical`, `high`, `medium`, `low` or `none`.
        severity: &'static str => Category,
    }
}

row! {
    #[derive(Debug, Default)]
    pub struct Link<'a> {
        /// The address.
        url: Text<'a>,
        /// What the source calls it, such as `FIX` or `Vendor Advisory`.
        tags: Option<Text<'a>> => Category,
    }
}

row! {
    #[derive(Debug, Default)]
    pub struct Cpe<'a> {
        /// The CPE 2.3 match string.
        criteria: Text<'a> => Prefixed,
        /// False for a platform that the vulnerable product only runs on.
        is_vulnerable: bool,
        /// The first affected version.
        version_start_including: Option<Text<'a>>,
        /// The version after which the product is affected.
        version_start_excluding: Option<Text<'a>>,
        /// The last affected version.
        version_end_including: Option<Text<'a>>,
        /// The version before which the product is affected.
        version_end_excluding: Option<Text<'a>>,
    }
}

row! {
    #[derive(Debug, Default)]
    pub struct Affected<'a> {
        /// The `version` of the record.
        version: i64 => Serial,
        /// A fingerprint of the ecosystem, without its release, and the normalised name.
        package_key: Option<i64> => SharedKey,
        /// Whether the record is neither withdrawn nor rejected.
        is_live: bool,
        /// The OSV name of the ecosystem, with any release, such as `PyPI` or `Debian:12`.
        ecosystem: Option<Text<'a>> => Category,
        /// The package's name as the record spells it.
        package_name: Option<Text<'a>>,
        /// The package URL, where the record gives one.
        purl: Option<Text<'a>> => Prefixed,
        /// The affected ranges, as a JSON array.
        ranges: String => Document,
        /// Affected versions that the record lists one by one.
        versions: String => Document,
    }
}

row! {
    pub struct SetAside<'a> {
        /// This parse of this revision.
        version: i64 => Serial,
        /// The version of the parsers that refused the record.
        parser_version: i64 => Serial,
        /// The record's source; `unknown` if the text shows none.
        source: &'a str,
        /// The record's own id. NULL if it could not be read.
        source_id: Option<&'a str>,
        /// When the source last modified the record. NULL if it could not be read.
        modified_at: Option<Time>,
        /// The SHA-256 of the revision's bytes.
        digest: Digest => Random,
        /// Why it could not be parsed.
        error: &'a str,
    }
}

row! {
    pub struct Canonical<'a> {
        /// This state of this advisory.
        version: i64 => Serial,
        /// The version of the parsers and rules that computed the row.
        parser_version: i64 => Serial,
        /// The vulnerability's CVE id; without one, its smallest GHSA id, else its smallest id.
        canonical_id: &'a str => Key,
        /// `active`, `disputed`, `withdrawn` or `rejected`. One live record keeps an advisory live.
        status: &'a str => Category,
        /// Its other ids, sorted.
        aliases: Vec<&'a str>,
        /// The sources that hold a record of it, sorted.
        sources: Vec<&'a str> => Category,
        /// A one-line title.
        summary: Option<&'a str>,
        /// The source of the summary.
        summary_source: Option<&'a str> => Category,
        /// The `version` of the record that gave the summary.
        summary_record: Option<i64>,
        /// The source of the description.
        description_source: Option<&'a str> => Category,
        /// The `version` of the record that gave the description.
        description_record: Option<i64>,
        /// `critical`, `high`, `medium`, `low` or `none`: from the CVSS score, else a source's label.
        severity: Option<&'a str> => Category,
        /// The source of the severity.
        severity_source: Option<&'a str> => Category,
        /// The `version` of the record that gave the severity and any score.
        severity_record: Option<i64>,
        /// The chosen CVSS score, from 0 to 10. NULL if no record has one.
        cvss_score: Option<f64> => Category,
        /// The vector of the chosen score.
        cvss_vector: Option<&'a str> => Category,
        /// The CVSS version of the chosen score.
        cvss_version: Option<&'a str> => Category,
        /// The source of the chosen score.
        cvss_source: Option<&'a str> => Category,
        /// Who gave the chosen score, where the record says: `nvd@nist.gov`, or a CNA.
        cvss_provider: Option<&'a str> => Category,
        /// The weaknesses, as sorted CWE ids.
        cwe_ids: Vec<&'a str> => Category,
        /// When it was first published.
        published_at: Option<Time>,
        /// When any of its records was last modified.
        latest_modified_at: Time,
        /// Whether its CVE is rejected while another record lives.
        has_conflict: bool,
        /// Whether the newest CISA KEV catalog lists it.
        is_kev: bool,
        /// Whether it reports a malicious package.
        is_malware: bool,
        /// GitHub's kind of advisory: `reviewed`, `unreviewed` or `malware`.
        github_type: Option<&'a str> => Category,
        /// Changes with the description.
        description_print: Option<i64>,
        /// Changes with the package entries.
        affected_print: i64,
        /// Changes with the references.
        links_print: i64,
        /// Changes with the CPE matches.
        cpes_print: i64,
        /// Changes with anything that the row was computed from.
        inputs_print: i64 => Random,
    }
}

row! {
    #[derive(Clone, Copy)]
    pub struct Member<'a> {
        /// The `version` of the advisory.
        version: i64 => Serial,
        /// The advisory.
        canonical_id: &'a str => Key,
        /// The `version` of the record.
        record_version: i64 => Serial,
        /// The record's source.
        source: &'a str => Category,
        /// The record's own id.
        source_id: &'a str => Key,
        /// Whether the record belongs to other advisories too.
        is_bundle: bool,
    }
}

row! {
    pub struct Change<'a> {
        /// The advisory.
        canonical_id: &'a str => Key,
        /// When the lake learned of the change.
        changed_at: Time => Serial,
        /// `created`, `updated`, `withdrawn`, `rejected`, `reinstated` or `superseded`.
        change_type: &'a str => Category,
        /// `upstream`, or `reprocess` when the evidence was parsed again.
        cause: &'a str => Category,
        /// The advisory's `version` before.
        old_version: Option<i64> => Serial,
        /// The advisory's `version` after.
        new_version: Option<i64> => Serial,
        /// The fields that differ; empty when created or superseded.
        changed_fields: Vec<&'a str> => Category,
        /// For `superseded`, the advisory that its records moved to.
        successor_id: Option<&'a str>,
    }
}

row! {
    #[derive(Clone, Debug)]
    pub struct SignalFile {
        /// Shared with the file's entries or scores.
        version: i64 => Serial,
        /// `kev` or `epss`.
        source: String,
        /// The date of its content, else the date in its name. NULL if it has neither.
        dated_at: Option<Time>,
        /// When it was fetched or imported.
        fetched_at: Time,
        /// The KEV catalog version or the EPSS model version.
        edition: Option<String>,
        /// How many CVEs it lists.
        entry_count: i64,
        /// The SHA-256 of its text. NULL for the union of several EPSS files of one day.
        digest: Option<Digest> => Random,
        /// The text of a KEV catalog. An EPSS file holds nothing but its scores.
        raw_text: Option<String>,
    }
}

row! {
    #[derive(Debug)]
    pub struct KevEntry {
        /// The `version` of the catalog.
        version: i64 => Serial,
        /// The exploited vulnerability.
        cve_id: String => Key,
        /// The vendor or project.
        vendor: Option<String>,
        /// The product.
        product: Option<String>,
        /// CISA's title for it.
        name: Option<String>,
        /// When CISA added it.
        date_added: Option<NaiveDate>,
        /// The deadline for US federal agencies.
        due_date: Option<NaiveDate>,
        /// What CISA requires.
        required_action: Option<String> => Category,
        /// Whether ransomware campaigns are known to use it.
        is_used_by_ransomware: bool,
    }
}

row! {
    #[derive(Debug)]
    pub struct EpssScore {
        /// The `version` of the file.
        version: i64 => Serial,
        /// The vulnerability.
        cve_id: String => Key,
        /// The probability of exploitation within 30 days, from 0 to 1, by the newest EPSS scores.
        epss_score: f64,
        /// The share of all CVEs that score the same or lower.
        epss_percentile: Option<f64>,
        /// The day that the score is for.
        score_date: Option<NaiveDate> => Category,
    }
}

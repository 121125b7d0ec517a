//! The stored tables of alerts.

use crate::digest::Digest;
use crate::json::Text;
use crate::lake::Role::{Derived, Evidence};
use crate::lake::{Table, VERSION};
use crate::row;
use crate::time::Time;

const AREA: &str = "alert";

pub static ALL: &[&Table] = &[
    &OBSERVATION,
    &OBSERVATION_RETRACTION,
    &FOLDED_REPEAT,
    &FOLDED_STATE,
    &FOLDED_TRANSITION,
    &FOLDED_ENDING,
    &FOLDED_NAME,
    &FOLD_RETRACTION,
];

/// Ends a row whose typed columns a newer parser has corrected. The row itself stays as evidence.
pub static OBSERVATION_RETRACTION: Table = Table::of_retractions(AREA, "observation_retraction");
pub static OBSERVATION: Table =
    Table::new::<Observation>(AREA, Evidence, "observation", "Everything that was seen of any alert.")
        .retracted_by(&OBSERVATION_RETRACTION)
        .unique_on(&[VERSION]);

pub static FOLD_RETRACTION: Table = Table::of_retractions(AREA, "fold_retraction");
pub static FOLDED_REPEAT: Table =
    Table::new::<Repeat>(AREA, Derived, "folded_repeat", "The rows of alert_repeat, as last stored.")
        .retracted_by(&FOLD_RETRACTION);
pub static FOLDED_STATE: Table =
    Table::new::<State>(AREA, Derived, "folded_state", "The rows of alert_state, as last stored.")
        .retracted_by(&FOLD_RETRACTION)
        .ordered_by(&["repository_id", "alert_number"]);
pub static FOLDED_TRANSITION: Table = Table::new::<Transition>(
    AREA,
    Derived,
    "folded_transition",
    "The rows of alert_transition, as last stored.",
)
.retracted_by(&FOLD_RETRACTION)
.ordered_by(&["repository_id", "alert_number"]);
pub static FOLDED_ENDING: Table =
    Table::new::<Ending>(AREA, Derived, "folded_ending", "The rows of alert_ending, as last stored.")
        .retracted_by(&FOLD_RETRACTION)
        .ordered_by(&["repository_id", "alert_number"]);
pub static FOLDED_NAME: Table =
    Table::new::<Name>(AREA, Derived, "folded_name", "The rows of alert_name, as last stored.")
        .retracted_by(&FOLD_RETRACTION);

row! {
    #[derive(Debug, Default)]
    pub struct Observation<'a> {
        /// This parse of this observation.
        version: i64 => Serial,
        /// The order of rows within their commit.
        position: i64 => Serial,
        /// For a corrected parse, the commit that added the observation; `position` is within that one.
        first_commit: Option<i64> => Serial,
        /// The version of the parser that read the body.
        parser_version: i64 => Serial,
        /// `webhook`, `api_200`, `api_404`, `api_410`, `list_absent`, `legacy_missing`, `access_error` or `write_conflict`; `unreadable` for an imported line that was set aside.
        kind: &'a str => Category,
        /// What it can do to its alert: `snapshot`, `withdrawal` or `absence`. NULL if nothing.
        effect: Option<&'a str> => Category,
        /// When it was observed.
        observed_at: Time => Key,
        /// GitHub's id of the repository, which outlasts renames and transfers.
        repository_id: Option<i64> => Serial,
        /// The alert's number in its repository.
        alert_number: Option<i64> => Serial,
        /// The repository as `owner/name`, as last observed.
        repository_name: Option<Text<'a>> => Category,
        /// Whether the repository is private. NULL if no observation has said.
        is_private: Option<bool>,
        /// The GitHub host and the id of the hook that sent the delivery.
        hook_scope: Option<Text<'a>> => Category,
        /// GitHub's id of the delivery, which a redelivery keeps.
        delivery_id: Option<Text<'a>>,
        /// The webhook's event, such as `dependabot_alert` or `ping`.
        event_name: Option<Text<'a>> => Category,
        /// The webhook's action, such as `created` or `withdrawn`.
        action_name: Option<Text<'a>> => Category,
        /// For `access_error` and `write_conflict`, what GitHub answered.
        detail: Option<Text<'a>>,
        /// Why the line or its body could not be parsed.
        error: Option<String> => Key,
        /// For an imported line or a fetched alert, a hash by which a repeat of it is known.
        digest: Option<&'a [u8]> => Random,
        /// The SHA-256 of the body.
        body_digest: Option<Digest> => Random,
        /// GitHub's state in the winning snapshot: `open`, `fixed`, `dismissed` or `auto_dismissed`.
        github_state: Option<Text<'a>> => Category,
        /// When GitHub created the alert.
        created_at: Option<Time>,
        /// When GitHub last changed the alert's state.
        updated_at: Option<Time>,
        /// When GitHub saw the fix.
        fixed_at: Option<Time>,
        /// When the alert was dismissed, by a person or a rule.
        dismissed_at: Option<Time>,
        /// When GitHub says it withdrew the alert. Only the webhook tells.
        withdrawn_at: Option<Time>,
        /// The login of whoever dismissed it.
        dismissed_by: Option<Text<'a>> => Category,
        /// Why it was dismissed, such as `tolerable_risk`.
        dismissed_reason: Option<Text<'a>> => Category,
        /// The comment on the dismissal.
        dismissed_comment: Option<Text<'a>>,
        /// The logins of the assignees.
        assignees: Option<Vec<Text<'a>>> => Category,
        /// GitHub's severity: `critical`, `high`, `medium` or `low`.
        severity: Option<Text<'a>> => Category,
        /// The advisory's GHSA id.
        ghsa_id: Option<Text<'a>> => Category,
        /// The advisory's CVE id.
        cve_id: Option<Text<'a>> => Category,
        /// The advisory's title.
        summary: Option<Text<'a>> => Category,
        /// GitHub's name of the ecosystem, such as `pip`.
        ecosystem: Option<Text<'a>> => Category,
        /// The vulnerable package.
        package_name: Option<Text<'a>> => Category,
        /// The manifest that declares the dependency.
        manifest_path: Option<Text<'a>> => Category,
        /// `runtime` or `development`.
        scope: Option<Text<'a>> => Category,
        /// `direct`, `transitive`, `unknown` or `inconclusive`.
        relationship: Option<Text<'a>> => Category,
        /// The first patched version.
        fixed_version: Option<Text<'a>> => Category,
        /// The alert's page on GitHub.
        html_url: Option<Text<'a>> => Prefixed,
        /// GitHub's own id of the alert, where a payload gave it.
        github_alert_id: Option<i64>,
        /// GitHub's GraphQL id of the alert, where a payload gave it.
        github_node_id: Option<Text<'a>>,
        /// The body as received: a REST alert or a webhook payload. NULL if it has none, or retention dropped it.
        raw_json: Option<&'a str> => Document,
        /// The body, where it is not UTF-8 or is nested too deeply for `raw_json`.
        raw_bytes: Option<&'a [u8]>,
    }
}

row! {
    pub struct Repeat<'a> {
        /// Shared by the repeats that were stored together.
        version: i64 => Serial,
        /// The `version` of the delivery.
        observation: i64 => Serial,
        /// `accepted` for the first delivery of an id; for a later one, `duplicate` if its payload is the same, else `quarantined`.
        disposition: &'a str => Category,
    }
}

row! {
    pub struct Name<'a> {
        /// Shared by the names that were stored together.
        version: i64 => Serial,
        /// GitHub's id of the repository, which outlasts renames and transfers.
        repository_id: Option<i64> => Serial,
        /// The repository as `owner/name`.
        repository_name: Option<&'a str> => Prefixed,
        /// When an alert was last observed under that name.
        named_at: Time,
    }
}

row! {
    pub struct Ending<'a> {
        /// Shared with the alert's state.
        version: i64 => Serial,
        /// GitHub's id of the repository, which outlasts renames and transfers.
        repository_id: i64 => Serial,
        /// The alert's number in its repository.
        alert_number: i64 => Serial,
        /// `fixed` or `dismissed`; `withdrawn` for every episode of a withdrawn alert.
        status: &'a str => Category,
        /// When the episode began.
        opened_at: Time,
        /// When it ended.
        closed_at: Time,
        /// GitHub's severity then.
        severity: Option<&'a str> => Category,
        /// The advisory's GHSA id.
        ghsa_id: Option<&'a str> => Category,
        /// The advisory's CVE id.
        cve_id: Option<&'a str> => Category,
        /// The advisory's title.
        summary: Option<&'a str> => Category,
        /// GitHub's name of the ecosystem, such as `pip`.
        ecosystem: Option<&'a str> => Category,
        /// The vulnerable package.
        package_name: Option<&'a str> => Category,
        /// The manifest that declares the dependency.
        manifest_path: Option<&'a str> => Category,
        /// The first patched version.
        fixed_version: Option<&'a str> => Category,
        /// The alert's page on GitHub.
        html_url: Option<&'a str> => Prefixed,
    }
}

row! {
    pub struct Transition<'a> {
        /// Shared with the alert's state.
        version: i64 => Serial,
        /// GitHub's id of the repository, which outlasts renames and transfers.
        repository_id: i64 => Serial,
        /// The alert's number in its repository.
        alert_number: i64 => Serial,
        /// The lifecycle before; NULL in an alert's first row.
        from_lifecycle: Option<&'a str> => Category,
        /// The lifecycle after.
        to_lifecycle: &'a str => Category,
        /// When the observation that caused it was made.
        observed_at: Time,
        /// When it happened by GitHub's own stamps, where the observation has one; else `observed_at`.
        happened_at: Time,
        /// How often the alert had been reopened by then.
        episode: i64 => Serial,
        /// The `version` of the observation that caused it.
        observation: i64,
        /// Rises in log order.
        log_order: i64,
    }
}

row! {
    pub struct State<'a> {
        /// Shared with the alert's transitions.
        version: i64 => Serial,
        /// GitHub's id of the repository, which outlasts renames and transfers.
        repository_id: i64 => Serial,
        /// The alert's number in its repository.
        alert_number: i64 => Serial,
        /// The repository as `owner/name`, as last observed.
        repository_name: Option<&'a str> => Category,
        /// `open`, `resolved`, `dismissed`, `withdrawn` or `missing`.
        lifecycle: &'a str => Category,
        /// The lifecycle if absences are left out; NULL for an alert known only to be absent.
        known_lifecycle: Option<&'a str> => Category,
        /// For a withdrawn alert, its lifecycle just before; NULL if it had never been seen.
        previous_lifecycle: Option<&'a str> => Category,
        /// For a missing alert, `missing_candidate` or `legacy_missing_unclassified`.
        missing_reason: Option<&'a str> => Category,
        /// For a missing alert, when it was first found absent since it was last seen.
        missing_since: Option<Time>,
        /// When the alert was first observed.
        first_observed_at: Time,
        /// When it was last observed. Snapshots after a withdrawal do not count.
        last_observed_at: Time,
        /// When its withdrawal was first observed, in log order.
        withdrawn_observed_at: Option<Time>,
        /// Whether its own endpoint answered 410.
        has_api_410: bool,
        /// Whether a `withdrawn` webhook was accepted.
        has_withdrawn_webhook: bool,
        /// How many `api_200` observations came after its withdrawal.
        late_snapshot_count: i64 => Serial,
        /// How often it has gone from resolved or dismissed back to open.
        episode: i64 => Serial,
        /// When it was last reopened.
        reopened_at: Option<Time>,
        /// The SHA-256 of the winning snapshot's body.
        snapshot_digest: Option<Digest> => Random,
        /// GitHub's state in the winning snapshot: `open`, `fixed`, `dismissed` or `auto_dismissed`.
        github_state: Option<&'a str> => Category,
        /// Whether the repository is private. NULL if no observation has said.
        is_private: Option<bool>,
        /// When GitHub created the alert.
        created_at: Option<Time>,
        /// When GitHub last changed the alert's state.
        updated_at: Option<Time>,
        /// When GitHub saw the fix.
        fixed_at: Option<Time>,
        /// When the alert was dismissed, by a person or a rule.
        dismissed_at: Option<Time>,
        /// When GitHub says it withdrew the alert. Only the webhook tells.
        withdrawn_at: Option<Time>,
        /// The login of whoever dismissed it.
        dismissed_by: Option<&'a str> => Category,
        /// Why it was dismissed, such as `tolerable_risk`.
        dismissed_reason: Option<&'a str> => Category,
        /// The comment on the dismissal.
        dismissed_comment: Option<&'a str>,
        /// The logins of the assignees.
        assignees: Option<Vec<&'a str>> => Category,
        /// GitHub's severity: `critical`, `high`, `medium` or `low`.
        severity: Option<&'a str> => Category,
        /// The advisory's GHSA id.
        ghsa_id: Option<&'a str> => Category,
        /// The advisory's CVE id.
        cve_id: Option<&'a str> => Category,
        /// The advisory's title.
        summary: Option<&'a str> => Category,
        /// GitHub's name of the ecosystem, such as `pip`.
        ecosystem: Option<&'a str> => Category,
        /// The vulnerable package.
        package_name: Option<&'a str> => Category,
        /// The manifest that declares the dependency.
        manifest_path: Option<&'a str> => Category,
        /// `runtime` or `development`.
        scope: Option<&'a str> => Category,
        /// `direct`, `transitive`, `unknown` or `inconclusive`.
        relationship: Option<&'a str> => Category,
        /// The first patched version.
        fixed_version: Option<&'a str> => Category,
        /// The alert's page on GitHub.
        html_url: Option<&'a str> => Prefixed,
        /// GitHub's own id of the alert, where a payload gave it.
        github_alert_id: Option<i64>,
        /// GitHub's GraphQL id of the alert, where a payload gave it.
        github_node_id: Option<&'a str>,
    }
}

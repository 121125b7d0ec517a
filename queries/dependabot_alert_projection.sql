-- dependabot_alert_projection: every alert that was ever observed, as it stands now.
-- Grain: one row per repository_id and alert_number.
--   is_closed: Whether it is resolved, dismissed or withdrawn. A missing alert is not closed.
--   canonical_id: Its advisory in `advisory_canonical`. NULL if the lake holds none for its CVE or GHSA id.
select
    repository_id,
    alert_number,
    repository_name,
    lifecycle,
    lifecycle in ('resolved', 'dismissed', 'withdrawn') as is_closed,
    github_state,
    alert_state.severity,
    ghsa_id,
    cve_id,
    coalesce(canonical.canonical_id, ghsa_advisory.canonical_id) as canonical_id,
    ecosystem,
    package_name,
    manifest_path,
    dismissed_reason,
    dismissed_comment,
    assignees,
    missing_reason,
    first_observed_at,
    last_observed_at,
    alert_state.summary,
    created_at,
    updated_at,
    fixed_at,
    dismissed_at,
    dismissed_by,
    scope,
    relationship,
    fixed_version,
    html_url,
    episode,
    reopened_at
from alert_state
left join stored.canonical on alert_state.cve_id = canonical.canonical_id
left join ghsa_advisory on alert_state.ghsa_id = ghsa_advisory.source_id

-- finding: each vulnerability that a tracked project has or had, by package version.
-- Grain: one row per project, package version and canonical_id.
--   version: The package's version.
--   status: `open`, `suppressed`, `fixed` (the project moved on) or `withdrawn` (no live record covers the version any more).
--   finding_id: Names the finding for good, whatever its advisory comes to be called.
--   severity: The advisory's: `critical`, `high`, `medium`, `low` or `none`. NULL if it is unscored.
select
    finding_state.project,
    finding_state.purl,
    finding_state.ecosystem,
    finding_state.package_name,
    finding_state.package_version as version,
    finding_state.canonical_id,
    case when finding_state.suppressed_until <= now() then 'open' else finding_state.status end as status,
    canonical.severity,
    finding_state.fixed_version,
    canonical.cvss_score,
    canonical.is_kev,
    epss_score.epss_score,
    canonical.is_malware,
    canonical.summary,
    canonical.aliases,
    finding_state.source_ids,
    finding_state.suppressed_by,
    finding_state.suppressed_reason,
    finding_state.suppressed_until,
    to_hex(finding_state.finding_id) as finding_id,
    finding_state.first_seen_at,
    finding_state.opened_at,
    finding_state.closed_at,
    finding_state.closed_reason
from stored.finding_state
left join stored.canonical on finding_state.canonical_id = canonical.canonical_id
left join stored.epss_score on finding_state.canonical_id = epss_score.cve_id

-- finding_change: each change of a finding's status, with the expiries that no commit has passed over yet.
-- Grain: one row per change.
select
    finding_id, project, purl, ecosystem, package_name, package_version, canonical_id,
    from_status, to_status, reason, changed_at, opened_at, lake_commit
from stored.finding_transition
union all
select
    finding_id, project, purl, ecosystem, package_name, package_version, canonical_id,
    'suppressed' as from_status, 'open' as to_status, 'expired' as reason, suppressed_until as changed_at, opened_at,
    null as lake_commit
from stored.finding_state
where suppressed_until <= now()

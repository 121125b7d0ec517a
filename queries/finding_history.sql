-- finding_history: each change of a finding's status, the first being from NULL.
-- Grain: one row per change.
--   finding_id: The finding.
--   version: The package's version.
--   lake_commit: The commit that made the change. NULL for an expiry that no commit has passed over yet.
select
    to_hex(finding_id) as finding_id,
    project,
    purl,
    ecosystem,
    package_name,
    package_version as version,
    canonical_id,
    from_status,
    to_status,
    reason,
    changed_at,
    lake_commit
from finding_change

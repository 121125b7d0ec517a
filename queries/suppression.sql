-- suppression: the VEX statements and ignore entries that are stored now: who said what, why, and until when.
-- Grain: one row per statement, vulnerability id and package.
--   version: The version that it is limited to.
select
    project,
    vulnerability_id,
    ecosystem,
    package_name,
    package_version as version,
    status,
    is_suppressing,
    author,
    reason,
    stated_at,
    expires_at,
    file_name
from stored.vex_rule

-- suppression: the VEX statements and ignore entries that are stored now: who said what, why, and until when.
-- Grain: one row per statement, vulnerability id and package.
--   project: The project that the statement is for. NULL for all projects.
--   stated_reason: The reason that the statement gives.
--   version: The version that it is limited to.
select
    nullif(project, '') as project,
    vulnerability_id,
    ecosystem,
    package_name,
    package_version as version,
    status,
    is_suppressing,
    author,
    reason as stated_reason,
    stated_at,
    expires_at,
    file_name
from stored.vex_rule

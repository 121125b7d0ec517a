-- time_to_resolve: how long each fix took. What was dismissed, suppressed or withdrawn is no fix.
-- Grain: one row per episode of an alert or finding that ended in a fix.
--   resolved_at: When it was fixed.
--   days_to_resolve: Days from `opened_at` to `resolved_at`.
--   is_within_sla: Whether it was fixed by `due_at`.
select
    repository_name,
    project,
    team,
    canonical_id,
    package_name,
    severity,
    opened_at,
    due_at,
    closed_at as resolved_at,
    (to_unixtime(closed_at) - to_unixtime(opened_at)) / 86400.0 as days_to_resolve,
    closed_at <= due_at as is_within_sla,
    is_kev,
    seen_by,
    repository_id,
    alert_number,
    finding_id
from exposure_episode
where not is_open and status = 'fixed'

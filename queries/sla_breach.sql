-- sla_breach: what passed its due date, whether it is still open or was closed late. Nothing withdrawn is a breach.
-- Grain: one row per late episode of an alert or finding.
--   status: `open` or `missing`; else how it closed: `fixed`, `dismissed`, `suppressed`, or `removed` with its project.
--   days_late: Days from `due_at` until it closed, or until now.
select
    repository_name,
    project,
    team,
    canonical_id,
    package_name,
    severity,
    status,
    opened_at,
    due_at,
    closed_at,
    (to_unixtime(coalesce(closed_at, now())) - to_unixtime(due_at)) / 86400.0 as days_late,
    is_kev,
    seen_by,
    repository_id,
    alert_number,
    finding_id
from exposure_episode
where status <> 'withdrawn' and coalesce(closed_at, now()) > due_at

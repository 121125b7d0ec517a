-- exposure: what is open now, from alerts and findings alike, with its team and due date. Archived repositories are left out.
-- Grain: one row per open or missing alert, and one per open finding that no such alert saw.
--   is_missing: Whether the alert vanished while open, with no proof that it was withdrawn.
--   is_overdue: Whether `due_at` has passed.
select
    repository_name,
    project,
    team,
    canonical_id,
    package_name,
    severity,
    opened_at,
    due_at,
    due_at < now() as is_overdue,
    is_kev,
    epss_score,
    fixed_version,
    seen_by,
    status = 'missing' as is_missing,
    ecosystem,
    exposure_episode.version,
    manifest_path,
    summary,
    sla_days,
    repository_id,
    alert_number,
    finding_id,
    html_url
from exposure_episode
left join stored.epss_score on exposure_episode.canonical_id = epss_score.cve_id
where is_open

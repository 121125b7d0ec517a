-- report_exposure: what the report's team has open.
-- Grain: as `exposure`.
select
    coalesce(repository_name, project) as repository_name,
    team,
    canonical_id,
    summary,
    ecosystem,
    package_name,
    fixed_version,
    html_url,
    coalesce(band, 'unrated') as severity,
    coalesce(band_rank, 5) as band_rank,
    is_kev,
    epss_score,
    opened_at,
    is_overdue,
    (to_unixtime(due_at) - to_unixtime(now())) / 86400.0 as days_left
from exposure
cross join report_scope
left join report_severity on exposure.severity = report_severity.severity
where team = coalesce(only_team, team)

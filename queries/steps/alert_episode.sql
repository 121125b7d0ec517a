-- alert_episode: each stretch for which an alert was open. Going missing does not end one.
-- `is_open` is a constant in each half, so a query that filters on it folds the log only once.
-- Grain: one row per alert and episode.
select
    true as is_open,
    repository_id,
    alert_number,
    case when lifecycle = 'missing' then 'missing' else 'open' end as status,
    coalesce(reopened_at, created_at, first_observed_at) as opened_at,
    arrow_cast(null, 'Timestamp(Microsecond, Some("UTC"))') as closed_at,
    severity,
    ghsa_id,
    cve_id,
    summary,
    ecosystem,
    package_name,
    manifest_path,
    fixed_version,
    html_url
from alert_state
where coalesce(known_lifecycle, 'open') = 'open'
union all
select false as is_open, * from alert_ending

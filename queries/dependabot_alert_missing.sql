-- dependabot_alert_missing: the alerts that vanished with no proof of withdrawal, and how long each has waited for one.
-- Grain: one row per missing alert.
--   waited_days: Whole days since `missing_since`.
select
    repository_id,
    alert_number,
    repository_name,
    missing_reason,
    missing_since,
    cast(floor((to_unixtime(now()) - to_unixtime(missing_since)) / 86400) as bigint) as waited_days,
    last_observed_at,
    known_lifecycle,
    severity,
    package_name,
    html_url
from alert_state
where lifecycle = 'missing'

-- report_missing: the missing candidates that have waited more than a week to be explained.
-- Grain: one row per alert; the 5 that have waited longest.
select report_asset.repository_name, alert_number, html_url, package_name, waited_days, count(*) over () as total_count
from dependabot_alert_missing as missing
inner join report_asset on missing.repository_id = report_asset.repository_id and report_asset.project is null
where missing_reason = 'missing_candidate' and missing_since < now() - interval '7 days'
order by missing_since, repository_name, alert_number
limit 5

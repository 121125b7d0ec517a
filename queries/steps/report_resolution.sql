-- report_resolution: how many days the fixes of the period took.
-- Grain: one row per severity.
select
    coalesce(band, 'unrated') as severity,
    count(*) as fixed_count,
    median(cast(days_to_resolve as double)) as median,
    percentile_cont(0.9) within group (order by cast(days_to_resolve as double)) as slowest_tenth,
    avg(cast(is_within_sla as int)) as on_time
from time_to_resolve
cross join report_scope
left join report_severity on time_to_resolve.severity = report_severity.severity
where team = coalesce(only_team, team) and cast(resolved_at as date) between first_day and last_day
group by band, band_rank
order by band_rank

-- report_outcome: how exposures ended on each day of the period. A suppressed finding counts as dismissed.
-- Grain: one row per day on which one ended.
select
    cast(closed_at as date) as day,
    count(*) filter (where status = 'fixed') as fixed_count,
    count(*) filter (where status in ('dismissed', 'suppressed')) as dismissed_count,
    count(*) filter (where status = 'withdrawn') as withdrawn_count
from exposure_episode
cross join report_scope
where not is_open and team = coalesce(only_team, team) and cast(closed_at as date) between first_day and last_day
group by day
order by day

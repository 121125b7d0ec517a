-- report_day: how much was open, and how much past due, at the end of each day of the period.
-- Grain: one row per day on which something was open.
with open_days as (
    select
        day,
        sum(case when band = 'critical' then open_count else 0 end) as critical,
        sum(case when band = 'high' then open_count else 0 end) as high,
        sum(case when band = 'medium' then open_count else 0 end) as medium,
        sum(case when band = 'low' then open_count else 0 end) as low,
        sum(case when band is null then open_count else 0 end) as unrated
    from exposure_daily
    cross join report_scope
    left join report_severity on exposure_daily.severity = report_severity.severity
    where team = coalesce(only_team, team) and day between first_day and last_day and open_count > 0
    group by day
),

-- A breach moves the count on the day it begins and on the day it ends.
moves as (
    select greatest(cast(case when change = 1 then due_at else closed_at end as date), first_day) as day, sum(change) as change
    from sla_breach
    cross join report_scope
    cross join (values (1), (-1)) as edges (change)
    where team = coalesce(only_team, team) and (change = 1 or closed_at is not null)
    group by day
),

days as (
    select
        open_days.*,
        coalesce(sum(change) over (order by coalesce(open_days.day, moves.day)), 0) as overdue_count
    from open_days
    full join moves on open_days.day = moves.day
)

select * from days where day is not null order by day

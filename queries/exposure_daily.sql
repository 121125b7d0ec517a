-- exposure_daily: how much was open at the end of each day (UTC), by today's teams. Today's counts are those of `exposure`.
-- Grain: one row per team, severity and day, from that pair's first exposure until today.
--   day: The day.
--   team: The team that owns it now, by the owners sheet; else `unowned`.
--   severity: As in `exposure`.
--   open_count: How many were open at the end of the day.
with days_open as (
    select
        repository_id,
        ecosystem,
        package_name,
        canonical_id,
        team,
        severity,
        is_alert,
        -- Days since 1970. A stamp before 2015 is a placeholder, and must not bring centuries of rows.
        least(greatest(to_unixtime(counted_from) / 86400, 16436), to_unixtime(now()) / 86400) as first_day,
        case when is_open then 2147483647 else least(to_unixtime(closed_at), to_unixtime(now())) / 86400 end as end_day
    from exposure_sighting
),

spans as (
    select
        *,
        coalesce(min(case when is_alert then first_day end) over same, end_day) as alerts_first_day,
        coalesce(max(case when is_alert then end_day end) over same, end_day) as alerts_end_day
    from days_open
    window same as (partition by repository_id, ecosystem, package_name, canonical_id)
),

-- Each episode moves a count at its ends only, so the work grows with episodes plus days, not their product.
-- A finding is taken out again for the days on which alerts stand for it.
counted_spans as (
    select
        team,
        severity,
        first_day,
        end_day,
        case when is_alert then end_day else least(greatest(alerts_first_day, first_day), end_day) end as paused_day,
        case when is_alert then end_day else least(greatest(alerts_end_day, first_day), end_day) end as resumed_day
    from spans
    where first_day < end_day
),

shapes as (
    select team, severity, first_day, paused_day, resumed_day, end_day, count(*) as episodes
    from counted_spans
    group by team, severity, first_day, paused_day, resumed_day, end_day
),

edges as (
    select
        team,
        severity,
        unnest([first_day, paused_day, resumed_day, end_day]) as day,
        unnest([episodes, -episodes, episodes, -episodes]) as change
    from shapes
),

moves as (
    select team, severity, day, sum(change) as change from edges group by team, severity, day
),

levels as (
    select
        team,
        severity,
        day,
        sum(change) over by_day as open_count,
        lead(day, 1, 2147483647) over by_day as next_day
    from moves
    window by_day as (partition by team, severity order by day)
),

days as (
    select team, severity, open_count, unnest(range(day, least(next_day, to_unixtime(now()) / 86400 + 1))) as day
    from levels
)

select cast(cast(day as int) as date) as day, team, severity, open_count
from days

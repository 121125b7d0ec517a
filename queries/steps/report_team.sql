-- report_team: what each team has open, and how much of it is late.
-- Grain: one row per team; the 25 with most past due.
select
    team,
    count(*) filter (where severity = 'critical') as critical,
    count(*) filter (where severity = 'high') as high,
    count(*) filter (where severity = 'medium') as medium,
    count(*) filter (where severity = 'low') as low,
    count(*) filter (where severity = 'unrated') as unrated,
    count(*) filter (where is_kev) as kev_count,
    count(*) filter (where is_overdue) as overdue_count,
    min(days_left) filter (where is_overdue) as longest_overdue,
    count(*) over () as total_count
from report_exposure
group by team
order by overdue_count desc, critical + high + medium + low + unrated desc, team
limit 25

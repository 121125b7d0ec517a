-- report_total: the headline counts of what is open.
-- Grain: one row.
select
    count(*) as open_count,
    count(*) filter (where is_kev) as kev_count,
    count(*) filter (where is_overdue) as overdue_count,
    count(*) filter (where not is_overdue and round(days_left) <= 7) as due_soon_count,
    count(*) filter (where opened_at > now() - interval '7 days') as new_count,
    count(*) filter (where team = 'unowned') as unowned_count
from report_exposure

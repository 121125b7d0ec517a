-- ticket_tally: each alert's tickets, and how many of them would be wrong under each lifecycle.
-- A view joins this to its own reading of the alerts, and so needs no second one.
-- Grain: one row per alert that has a ticket.
select
    repository_id,
    alert_number,
    concat_ws(
        ', ',
        min(case when target_system = 'jira' then ticket_id end),
        min(case when target_system = 'github' then ticket_id end)
    ) as ticket_id,
    count(case when ticket_state <> 'open' then 1 end) as not_open_count,
    count(case when ticket_state <> 'fixed' then 1 end) as not_fixed_count,
    count(case when ticket_state <> 'dismissed' then 1 end) as not_dismissed_count,
    count(case when ticket_state <> 'upstream_withdrawn' then 1 end) as not_withdrawn_count
from stored.ticket
where ticket.ticket_id is not null
group by repository_id, alert_number

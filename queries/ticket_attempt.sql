-- ticket_attempt: every intent, outcome and changed read-back that was recorded of a ticket.
-- Grain: one row per record; `lake_commit` gives their order.
select
    repository_id,
    alert_number,
    target_system,
    episode,
    desired_resolution,
    status,
    recorded_at,
    lease_until,
    place,
    ticket_id,
    ticket_state,
    tracker_resolution,
    error,
    lake_commit
from versions.ticket

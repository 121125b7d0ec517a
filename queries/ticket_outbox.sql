-- ticket_outbox: what each alert wants of each tracker, and what it wanted at earlier attempts. It follows the
-- config of the last `vulnlake tickets` run, and is empty before the first.
-- Grain: one row per repository_id, alert_number, target_system, episode and desired_resolution.
--   status: `pending`, `in_progress`, `unconfirmed`, `failed`, `done`, `diverged` (the ticket differs, and is left alone) or `superseded` (no longer wanted, and never reached).
--   is_current: Whether this is what the alert wants now.
--   error: Why the last attempt failed or is unconfirmed.
--   recorded_at: When the last attempt was recorded.
with attempted as (
    select
        repository_id,
        alert_number,
        target_system,
        episode,
        desired_resolution,
        max(ticket_id) as ticket_id,
        case when bool_or(status = 'done') then 'done' else 'superseded' end as status,
        max(recorded_at) as recorded_at
    from versions.ticket
    where ticket.status <> 'linked' and ticket.ticket_id is not null
    group by repository_id, alert_number, target_system, episode, desired_resolution
),

wanted as (
    select
        repository_id, alert_number, target_system, episode, desired_resolution, ticket_id, status,
        true as is_current, ticket_state, tracker_resolution, error, recorded_at
    from ticket_want
    union all
    select
        repository_id, alert_number, target_system, episode, desired_resolution, ticket_id, status,
        false as is_current, null as ticket_state, null as tracker_resolution, null as error, recorded_at
    from attempted
),

compared as (
    select
        *,
        bool_or(is_current)
            over (partition by repository_id, alert_number, target_system, episode, desired_resolution) as is_still_wanted
    from wanted
)

select * exclude (is_still_wanted)
from compared
where is_current or not is_still_wanted

-- ticket_want: what each alert wants of each tracker now, and how far that has come.
-- Grain: one row per alert and tracker, where the alert has a ticket, may have one, or should get one.
with known_exploited as (
    select cve_id as id from stored.kev_entry
    union
    select unnest(aliases) as id from stored.canonical where is_kev
),

-- An absence is left out of `known_lifecycle`, so going missing changes no ticket.
alerts as (
    select
        repository_id,
        alert_number,
        repository_name,
        episode,
        case known_lifecycle
            when 'resolved' then 'fixed'
            when 'withdrawn' then 'upstream_withdrawn'
            else known_lifecycle
        end as desired_resolution,
        lifecycle = 'open' as is_open,
        severity,
        known_exploited.id is not null as is_kev,
        coalesce(reopened_at, created_at, first_observed_at) as opened_at
    from known_exploited
    right join alert_state on known_exploited.id = coalesce(cve_id, ghsa_id)
),

wants as (
    select
        repository_id,
        alert_number,
        repository_name,
        target_system,
        episode,
        desired_resolution,
        is_enabled
            and is_open
            and (is_kev or kev <> 'only')
            and (severities is null or array_has(severities, severity) or (is_kev and kev = 'always'))
            and (opened_since is null or opened_at >= opened_since)
            and case when repository_pattern is null then true else lower(repository_name) ~ repository_pattern end
            as is_chosen
    from ticket_policy
    cross join alerts
    where desired_resolution is not null
)

select
    wants.repository_id,
    wants.alert_number,
    wants.repository_name,
    wants.target_system,
    wants.episode,
    wants.desired_resolution,
    ticket.ticket_id,
    case
        when ticket.status = 'leased' and ticket.lease_until > now() then 'in_progress'
        when ticket.status in ('leased', 'unconfirmed') then 'unconfirmed'
        when ticket.ticket_state = 'deleted' then 'diverged'
        when ticket.status is null or ticket.status = 'linked' then 'pending'
        when ticket.episode <> wants.episode or ticket.desired_resolution <> wants.desired_resolution then 'pending'
        when ticket.status = 'failed' then 'failed'
        when ticket.ticket_state <> wants.desired_resolution then 'diverged'
        else 'done'
    end as status,
    ticket.ticket_state,
    ticket.tracker_resolution,
    ticket.error,
    ticket.recorded_at,
    coalesce(wants.is_chosen, false) as is_chosen
from stored.ticket
right join wants
    on ticket.repository_id = wants.repository_id
    and ticket.alert_number = wants.alert_number
    and ticket.target_system = wants.target_system
where wants.is_chosen or ticket.ticket_id is not null or ticket.status in ('leased', 'unconfirmed')

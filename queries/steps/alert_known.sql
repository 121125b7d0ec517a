-- alert_known: what `sync dependabot` must know of an alert to tell news from a repeat.
-- Grain: one row per alert that any observation names; 0 stands for a number or id that could not be read.
with observations as (
    select
        coalesce(repository_id, 0) as repository_id,
        coalesce(alert_number, 0) as alert_number,
        kind,
        -- One dated in the future would otherwise be the last for ever, and make every reply news.
        (effect = 'snapshot' or kind = 'api_200') and observed_at <= now() + interval '5 minutes' as is_body,
        observed_at,
        digest
    from stored.observation
    where alert_number is not null or kind = 'api_200'
),

last_observations as (
    select
        repository_id,
        alert_number,
        last_value(digest order by observed_at) filter (where is_body) as fingerprint,
        max(observed_at) filter (where is_body) as seen_at,
        max(observed_at) filter (where kind = 'access_error') as refused_at
    from observations
    group by repository_id, alert_number
)

select
    last_observations.repository_id,
    last_observations.alert_number,
    repository_name,
    lifecycle is not null as is_tracked,
    coalesce(lifecycle = 'withdrawn', false) as is_withdrawn,
    coalesce(has_api_410, false) as has_api_410,
    missing_since,
    case when known_lifecycle in ('resolved', 'dismissed') then coalesce(fixed_at, dismissed_at, updated_at) end as closed_at,
    encode(fingerprint, 'hex') as fingerprint,
    seen_at,
    refused_at
from last_observations
left join alert_state
    on last_observations.repository_id = alert_state.repository_id
    and last_observations.alert_number = alert_state.alert_number

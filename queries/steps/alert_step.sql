-- alert_step: each alert's lifecycle after each of its observations, computed over the log so far.
-- Every rule of the lifecycle is here; the last row of an alert is its state now.
-- Grain: one row per observation that counts.
with events as (
    select
        *,
        -- The first withdrawal in log order is final.
        bool_or(effect = 'withdrawal') over so_far as is_withdrawn
    from alert_event
    window so_far as (partition by repository_id, alert_number order by log_order rows unbounded preceding)
),

snapshots as (
    select
        *,
        effect = 'snapshot' and is_withdrawn as is_late,
        max(case when effect = 'snapshot' and not is_withdrawn then observed_at end) over so_far as last_seen_at,
        -- A struct compares field by field, so this is the snapshot with the greatest
        -- (updated_at, observed_at, log order), with what the next steps need of it.
        max(named_struct(
            'is_snapshot', effect = 'snapshot' and not is_withdrawn,
            'updated_at', coalesce(cast(updated_at as bigint), 0),
            'observed_at', observed_at,
            'log_order', log_order,
            'version', version,
            'is_fixed', github_state = 'fixed',
            'is_dismissed', github_state in ('dismissed', 'auto_dismissed'),
            'closed_at', coalesce(fixed_at, dismissed_at, updated_at)
        )) over so_far as best
    from events
    window so_far as (partition by repository_id, alert_number order by log_order rows unbounded preceding)
),

absences as (
    select
        * exclude (best),
        case when best['is_snapshot'] then best['version'] end as snapshot,
        case
            when is_withdrawn then 'withdrawn'
            when not best['is_snapshot'] then null
            when best['is_fixed'] then 'resolved'
            when best['is_dismissed'] then 'dismissed'
            else 'open'
        end as known_lifecycle,
        case when best['is_snapshot'] and (best['is_fixed'] or best['is_dismissed']) then best['closed_at'] end as closed_at,
        -- The earliest absences that were observed later than every snapshot.
        least_above(case when effect = 'absence' then observed_at end, last_seen_at) over so_far as absent_at,
        least_above(case when kind = 'legacy_missing' then observed_at end, last_seen_at) over so_far as legacy_at
    from snapshots
    window so_far as (partition by repository_id, alert_number order by log_order rows unbounded preceding)
),

archives as (
    select
        *,
        -- GitHub archives an alert two years after it closed, so an absence from then on says nothing.
        -- Calendar arithmetic is slow, so it is done only where an absence is at least 730 days on.
        case
            when cast(coalesce(legacy_at, absent_at) as bigint) - cast(closed_at as bigint) >= 730 * 86400 * 1000000
            then closed_at + interval '2 years'
        end as archived_at
    from absences
),

reasons as (
    select
        *,
        case
            when is_withdrawn or absent_at is null or absent_at >= archived_at then null
            when legacy_at is null or legacy_at >= archived_at then 'missing_candidate'
            else 'legacy_missing_unclassified'
        end as missing_reason
    from archives
),

lifecycles as (
    select *, case when missing_reason is null then known_lifecycle else 'missing' end as lifecycle
    from reasons
),

changes as (
    select
        *,
        lag(lifecycle) over so_far as lifecycle_before,
        -- Coming back from `missing` is no reopening, unless the alert had closed.
        known_lifecycle = 'open' and lag(known_lifecycle) over so_far in ('resolved', 'dismissed') as is_reopening
    from lifecycles
    window so_far as (partition by repository_id, alert_number order by log_order rows unbounded preceding)
)

select
    repository_id,
    alert_number,
    log_order,
    version,
    kind,
    effect,
    observed_at,
    coalesce(withdrawn_at, fixed_at, dismissed_at, updated_at, observed_at) as happened_at,
    repository_name,
    is_private,
    is_late,
    snapshot,
    lifecycle,
    lifecycle_before,
    known_lifecycle,
    missing_reason,
    absent_at,
    is_reopening
from changes

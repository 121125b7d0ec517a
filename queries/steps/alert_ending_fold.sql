-- alert_ending_fold: each stretch for which an alert was open, and that has ended. Going missing does not end one.
-- Grain: one row per ended episode of each alert that has to be folded.
with transitions as (
    select
        repository_id,
        alert_number,
        episode,
        to_lifecycle,
        happened_at,
        log_order,
        observation,
        lag(observation) over (partition by repository_id, alert_number order by log_order) as observation_before
    from alert_transition_fold
    where to_lifecycle <> 'missing'
),

endings as (
    select
        *,
        count(case when to_lifecycle <> 'open' then 1 end) over so_far as ending_count,
        first_value(happened_at) over so_far as began_at,
        bool_or(to_lifecycle = 'withdrawn') over (partition by repository_id, alert_number) as is_withdrawn
    from transitions
    window so_far as (partition by repository_id, alert_number, episode order by log_order rows unbounded preceding)
),

-- A withdrawal says little of its alert, so the snapshot before it is read.
first_endings as (
    select *, case when to_lifecycle = 'withdrawn' then observation_before else observation end as snapshot
    from endings
    where to_lifecycle <> 'open' and ending_count = 1
)

select
    first_endings.repository_id,
    first_endings.alert_number,
    case when is_withdrawn then 'withdrawn' when to_lifecycle = 'resolved' then 'fixed' else 'dismissed' end as status,
    least(case when episode > 0 then began_at else coalesce(created_at, began_at) end, happened_at) as opened_at,
    happened_at as closed_at,
    severity,
    ghsa_id,
    cve_id,
    summary,
    ecosystem,
    package_name,
    manifest_path,
    fixed_version,
    html_url
from first_endings
inner join alert_body on first_endings.snapshot = alert_body.version

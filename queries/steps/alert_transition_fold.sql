-- alert_transition_fold: the steps at which an alert's lifecycle changed.
-- Grain: one row per transition of each alert that has to be folded.
with steps as (
    select *, count(case when is_reopening then 1 end) over so_far as episode
    from alert_step
    window so_far as (partition by repository_id, alert_number order by log_order rows unbounded preceding)
)

select
    repository_id,
    alert_number,
    lifecycle_before as from_lifecycle,
    lifecycle as to_lifecycle,
    observed_at,
    happened_at,
    episode,
    version as observation,
    log_order
from steps
where lifecycle is distinct from lifecycle_before

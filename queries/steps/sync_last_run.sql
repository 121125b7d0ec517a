-- sync_last_run: the attempts of each source's latest run.
-- Grain: one row per attempt.
with last_runs as (
    select source, max(run_started_at) as run_started_at
    from stored.sync_attempt
    group by source
)

select sync_attempt.source, sync_attempt.run_started_at, parts, status, error, quota_remaining, finished_at
from last_runs
inner join stored.sync_attempt
    on last_runs.source = sync_attempt.source and last_runs.run_started_at = sync_attempt.run_started_at

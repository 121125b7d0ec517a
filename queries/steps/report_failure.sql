-- report_failure: the windows that failed in each source's latest run.
-- Grain: one row per attempt; the last 5.
select sync_window.source, part, cast(finished_at as date) as day, error, count(*) over () as total_count
from sync_window
inner join (select distinct source, run_started_at from sync_last_run) as last_runs
    on sync_window.source = last_runs.source and sync_window.run_started_at = last_runs.run_started_at
where status = 'failed'
order by finished_at desc
limit 5

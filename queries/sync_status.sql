-- sync_status: how fresh each source is, and how its latest run went.
-- Grain: one row per source that has been synced.
--   source: `nvd`, `ghsa`, `osv`, `cvelist`, `kev`, `epss`, `nvd_history`, `dependabot` or `sbom`.
--   last_successful_window_end: The watermark. NULL until a first load is complete.
--   age_seconds: The time since the watermark.
--   last_run_at: When the latest run began.
--   failed_window_count: How many attempts of that run failed. The next run repeats them.
--   last_error: The error of the first of them.
--   held_record_count: How many records that do not parse keep the watermark from moving.
--   quota_remaining: How many requests the service allowed at the end of that run, if it says.
with runs as (
    select
        source,
        max(run_started_at) as last_run_at,
        count(*) filter (where status = 'failed') as failed_window_count,
        first_value(error order by finished_at) filter (where status = 'failed') as last_error,
        first_value(quota_remaining order by finished_at desc) as quota_remaining
    from sync_last_run
    group by source
),

marks as (
    select
        source,
        case when count(last_successful_window_end) = count(*) then min(last_successful_window_end) end as watermark,
        sum(held_record_count) as held_record_count
    from sync_part
    group by source
)

select
    runs.source,
    watermark as last_successful_window_end,
    to_unixtime(now()) - to_unixtime(watermark) as age_seconds,
    last_run_at,
    failed_window_count,
    last_error,
    held_record_count,
    quota_remaining
from runs
inner join marks on runs.source = marks.source

-- sync_window: every attempt to fetch some of a source. The next run repeats only what did not succeed.
-- Grain: one row per attempt.
select
    source,
    window_start,
    window_end,
    status,
    error,
    part,
    kind,
    stored_count,
    quota_remaining,
    started_at,
    finished_at,
    run_started_at,
    lake_commit
from stored.sync_attempt

-- commit_log: every commit. `--as-of` takes its number or its time.
-- Grain: one row per commit.
-- Not published.
--   lake_commit: The commit's number, as the `lake_commit` of other tables gives it.
select lake_commit, committed_at, job, counts, added_row_count, hash
from stored.log_entry

-- source_summary: how much the lake holds from each source, and how recent it is.
-- Grain: one row per source.
--   source: `nvd`, `ghsa`, `osv`, `cvelist`, `kev` or `epss`.
--   record_count: The current records, KEV entries or EPSS scores.
--   newest_at: The newest modification time, or the date of the current KEV or EPSS file.
--   last_stored_at: When something current was last fetched or imported.
select source, count(*) as record_count, max(modified_at) as newest_at, max(fetched_at) as last_stored_at
from stored.record
group by source
union all
select source, entry_count as record_count, dated_at as newest_at, fetched_at as last_stored_at
from stored.signal_file

-- parse_error: the records that were set aside. A later good revision of the record clears its row.
-- Grain: one row per revision that does not parse.
--   raw_hash: The revision's `raw_hash` in `advisory_source_record`.
select source, source_id, encode(digest, 'hex') as raw_hash, error, lake_commit
from stored.set_aside

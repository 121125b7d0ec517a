-- schema_drift: fields that upstream has added or retyped, as `sync` has met them. It examines up to
-- 1,000 of each commit's new revisions for each source.
-- Grain: one row per source, field and type found.
--   first_seen_at: When it was first met.
--   last_seen_at: When it was last met.
select
    source,
    field,
    expected_type,
    found_type,
    sum(record_count) as record_count,
    min(example_id) as example_id,
    min(seen_at) as first_seen_at,
    max(seen_at) as last_seen_at
from stored.sync_drift
group by source, field, expected_type, found_type

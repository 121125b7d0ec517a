-- advisory_change: each change to an advisory's content. A new stamp, format or EPSS score is none.
-- Grain: one row per commit and advisory that it changed.
--   old_hash: The advisory's `normalized_hash` before; NULL when created.
--   new_hash: The advisory's `normalized_hash` after; NULL when superseded.
select
    canonical_id,
    changed_at,
    change_type,
    cause,
    old.normalized_hash as old_hash,
    new.normalized_hash as new_hash,
    changed_fields,
    successor_id,
    lake_commit
from stored.change
left join advisory_state as old on change.old_version = old.version
left join advisory_state as new on change.new_version = new.version

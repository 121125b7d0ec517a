-- nvd_change_history: NVD's own log of the changes to each CVE, kept by `sync nvd --nvd-history`.
-- Grain: one row per change, even if two runs at once both stored it.
select
    cve_id,
    change_id,
    event_name,
    source_identifier,
    created_at,
    min(raw_json) as raw_json,
    min(fetched_at) as fetched_at
from stored.nvd_change
group by cve_id, change_id, event_name, source_identifier, created_at

-- advisory_status: whether an advisory still stands. One live record is enough to keep it live.
-- Grain: one row per advisory.
with status_flags as (
    select
        advisory,
        bool_or(status = 'active') as has_active_record,
        bool_or(status = 'disputed') as has_disputed_record,
        bool_or(status = 'rejected') as has_rejected_record,
        max(modified_at) as latest_modified_at
    from touched_record
    group by advisory
)

select
    advisory,
    case
        when has_disputed_record then 'disputed'
        when has_active_record then 'active'
        when has_rejected_record then 'rejected'
        else 'withdrawn'
    end as status,
    -- Only the record of a CVE can be rejected.
    has_rejected_record and (has_active_record or has_disputed_record) as has_conflict,
    latest_modified_at
from status_flags

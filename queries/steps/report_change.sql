-- report_change: the advisory changes of the last seven days that matter most to the team.
-- Grain: one row per change; the first 8.
with open_counts as (
    select canonical_id, count(*) as open_count from report_exposure group by canonical_id
),

changes as (
    select advisory_change.canonical_id, change_type, changed_fields, summary, band, is_kev, open_count
    from advisory_change
    left join stored.canonical on advisory_change.canonical_id = canonical.canonical_id
    left join open_counts on advisory_change.canonical_id = open_counts.canonical_id
    left join report_severity on canonical.severity = report_severity.severity
    where changed_at > now() - interval '7 days'
    order by open_count is null, is_kev desc nulls last, band_rank, changed_at desc, advisory_change.canonical_id desc
    limit 8
)

select
    canonical_id,
    summary,
    coalesce(band, 'unrated') as severity,
    coalesce(is_kev, false) as is_kev,
    change_type,
    replace(array_to_string(changed_fields, ', '), '_', ' ') as changed_fields,
    coalesce(open_count, 0) as open_count
from changes

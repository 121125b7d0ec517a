-- advisory_voice: the records that an advisory's fields may come from: its live ones, if it has any.
-- Grain: one row per advisory and record.
with records as (
    select *, bool_or(status in ('active', 'disputed')) over (partition by advisory) as has_live_record
    from touched_record
)

select
    advisory,
    version as record,
    source,
    source_id,
    is_bundle,
    -- "GitHub" is a GHSA id, from GitHub's own API before OSV's copy.
    case when source = 'ghsa' then 0 when starts_with(source_id, 'GHSA-') then 1 end as github_rank,
    published_at,
    summary,
    github_type,
    is_malware,
    cwe_ids,
    ratings,
    description_print,
    affected_print,
    links_print,
    cpes_print
from records
where status in ('active', 'disputed') or not has_live_record

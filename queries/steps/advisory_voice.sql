-- advisory_voice: the records that an advisory's fields may come from: its live ones, if it has any.
-- Grain: one row per advisory and record.
with live_advisories as (
    select advisory, bool_or(status in ('active', 'disputed')) as has_live_record
    from touched_record
    group by advisory
)

select
    touched_record.advisory,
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
from live_advisories
inner join touched_record on live_advisories.advisory = touched_record.advisory
where status in ('active', 'disputed') or not has_live_record

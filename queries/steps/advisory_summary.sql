-- advisory_summary: whose summary an advisory takes: GitHub, other OSV, the CVE List.
-- Grain: one row per advisory that has a summary.
with ranked_summaries as (
    select
        advisory,
        record,
        source,
        summary,
        row_number() over (
            partition by advisory
            order by is_bundle, github_rank nulls last, source <> 'osv', source_id
        ) as place
    from advisory_voice
    where summary is not null
)

select advisory, record as summary_record, source as summary_source, summary
from ranked_summaries
where place = 1

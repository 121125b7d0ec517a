-- advisory_description: whose description an advisory takes: NVD, the CVE List, GitHub, other OSV.
-- Grain: one row per advisory that has a description.
with ranked_descriptions as (
    select
        advisory,
        record,
        source,
        description_print,
        row_number() over (
            partition by advisory
            order by is_bundle, source <> 'nvd', source <> 'cvelist', github_rank nulls last, source_id
        ) as place
    from advisory_voice
    where description_print is not null
)

select advisory, record as description_record, source as description_source, description_print
from ranked_descriptions
where place = 1

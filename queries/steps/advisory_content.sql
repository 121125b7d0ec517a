-- advisory_content: the stored row of each advisory that a commit touches.
-- Grain: one row per advisory.
with totals as (
    select
        advisory,
        coalesce(min(published_at) filter (where not is_bundle), min(published_at)) as published_at,
        bool_or(is_malware) as is_malware,
        min(github_type) as github_type,
        sum(affected_print) as affected_print,
        sum(links_print) as links_print,
        sum(cpes_print) as cpes_print
    from advisory_voice
    group by advisory
),

weaknesses as (
    select advisory, is_bundle, unnest(cwe_ids) as cwe_id
    from advisory_voice
),

weakness_lists as (
    select
        advisory,
        array_sort(array_distinct(coalesce(array_agg(cwe_id) filter (where not is_bundle), array_agg(cwe_id)))) as cwe_ids
    from weaknesses
    group by advisory
)

select
    touched_advisory.*,
    advisory_status.* exclude (advisory),
    totals.* exclude (advisory),
    advisory_summary.* exclude (advisory),
    advisory_description.* exclude (advisory),
    advisory_rating.* exclude (advisory),
    coalesce(weakness_lists.cwe_ids, arrow_cast([], 'List(Utf8)')) as cwe_ids
from touched_advisory
inner join advisory_status on touched_advisory.version = advisory_status.advisory
inner join totals on touched_advisory.version = totals.advisory
left join advisory_summary on touched_advisory.version = advisory_summary.advisory
left join advisory_description on touched_advisory.version = advisory_description.advisory
left join advisory_rating on touched_advisory.version = advisory_rating.advisory
left join weakness_lists on touched_advisory.version = weakness_lists.advisory
order by touched_advisory.version

-- sync_coverage: the unbroken spans of modification time whose changes have all been fetched.
-- Grain: one row per span of a part of a source.
with spans as (
    select source, part, covered_from, max(covered_to) as covered_to
    from stored.sync_attempt
    where covered_to is not null
    group by source, part, covered_from
),

spans_with_reach as (
    select
        source,
        part,
        covered_from,
        covered_to,
        max(covered_to) over (
            partition by source, part order by covered_from nulls first rows between unbounded preceding and 1 preceding
        ) as reached_before
    from spans
),

-- Stretch 0 is the one that starts at the beginning of time.
spans_in_stretches as (
    select
        source,
        part,
        covered_from,
        covered_to,
        sum(case when covered_from is null or covered_from <= reached_before then 0 else 1 end) over (
            partition by source, part order by covered_from nulls first rows between unbounded preceding and current row
        ) as stretch
    from spans_with_reach
)

select source, part, case when stretch > 0 then min(covered_from) end as covered_from, max(covered_to) as covered_to
from spans_in_stretches
group by source, part, stretch

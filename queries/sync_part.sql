-- sync_part: the watermark of each OSV ecosystem, type of GitHub advisory, organisation and repository
-- that the source's latest run followed. Other sources have the one part `all`.
-- Grain: one row per source and part.
--   source: `nvd`, `ghsa`, `osv`, `cvelist`, `kev`, `epss`, `nvd_history`, `dependabot` or `sbom`.
--   part: The OSV ecosystem, the type of GitHub advisory, or the organisation or repository; `all` for other sources.
--   last_successful_window_end: Every change up to this time is stored and parsed. NULL until a first load is.
--   held_record_count: How many records that do not parse keep the watermark from moving.
with listed_parts as (
    select source, unnest(parts) as part
    from sync_last_run
),

followed_parts as (
    select distinct source, part
    from listed_parts
),

reaches as (
    select source, part, covered_to
    from sync_coverage
    where covered_from is null
),

holds as (
    select
        source,
        part,
        min(held_at) as held_at,
        bool_or(held_at is null) as is_held_from_start,
        count(distinct raw_hash) as record_count
    from sync_held_record
    group by source, part
)

select
    followed_parts.source,
    followed_parts.part,
    case
        when is_held_from_start then null
        when held_at < covered_to then held_at
        else covered_to
    end as last_successful_window_end,
    coalesce(record_count, 0) as held_record_count
from followed_parts
left join reaches on followed_parts.source = reaches.source and followed_parts.part = reaches.part
left join holds on followed_parts.source = holds.source and followed_parts.part = holds.part

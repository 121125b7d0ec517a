-- advisory_alias: the ids that each record names. Only the relation `alias` joins records.
-- Grain: one row per record, relation and id.
--   relation: `alias` (the same flaw), `upstream` (what it derives from) or `related`.
--   alias_type: The id's prefix, such as `CVE` or `GHSA`.
--   alias_value: The id.
with named_ids as (
    select source, source_id, 'alias' as relation, unnest(aliases) as alias_value from stored.record
    union all
    select source, source_id, 'upstream' as relation, unnest(upstream) as alias_value from stored.record
    union all
    select source, source_id, 'related' as relation, unnest(related) as alias_value from stored.record
)

select source, source_id, relation, split_part(alias_value, '-', 1) as alias_type, alias_value
from named_ids

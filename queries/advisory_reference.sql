-- advisory_reference: the links in each record.
-- Grain: one row per link.
with links as (
    select source, source_id, unnest(links) as link from stored.record
)

select source, source_id, link['url'] as url, string_to_array(coalesce(link['tags'], ''), ',') as tags
from links

-- finding_match: the source records behind each finding; for an ended one, those that matched last.
-- Grain: one row per finding and record.
--   finding_id: The finding.
--   source: The record's source.
--   source_id: The record's own id.
with matches as (
    select finding_id, project, purl, canonical_id, unnest(sources) as source, unnest(source_ids) as source_id
    from stored.finding_state
)

select to_hex(finding_id) as finding_id, project, purl, canonical_id, source, source_id
from matches

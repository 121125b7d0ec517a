-- advisory_member: which records make up each advisory. A record that names several CVEs is in each.
-- Grain: one row per advisory and record.
select canonical_id, source, source_id
from stored.member

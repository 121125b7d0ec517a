-- ghsa_advisory: the advisory of an alert that names no CVE which the lake holds.
-- Grain: one row per GHSA id.
select source_id, min(canonical_id) as canonical_id
from stored.member
where source_id >= 'GHSA-' and source_id < 'GHSA.'
group by source_id

-- advisory_weakness: the weaknesses that each record names.
-- Grain: one row per record and CWE.
--   cwe_id: The weakness, such as `CWE-79`.
select source, source_id, unnest(cwe_ids) as cwe_id
from stored.record

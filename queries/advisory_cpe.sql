-- advisory_cpe: the CPE matches of NVD and CVE List records, without the AND and OR around them.
-- Grain: one row per match.
with cpes as (
    select source, source_id, unnest(cpes) as cpe from stored.record
)

select
    source,
    source_id,
    cpe['criteria'] as criteria,
    cpe['is_vulnerable'] as is_vulnerable,
    cpe['version_start_including'] as version_start_including,
    cpe['version_start_excluding'] as version_start_excluding,
    cpe['version_end_including'] as version_end_including,
    cpe['version_end_excluding'] as version_end_excluding
from cpes

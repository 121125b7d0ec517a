-- advisory_severity: every CVSS score and severity label in each record.
-- Grain: one row per score or label.
with ratings as (
    select source, source_id, unnest(ratings) as rating from stored.record
)

select
    source,
    source_id,
    rating['provider'] as provider,
    rating['cvss_version'] as cvss_version,
    rating['cvss_vector'] as cvss_vector,
    rating['cvss_score'] as cvss_score,
    rating['severity'] as severity
from ratings

-- advisory_record: the current revision of each record, parsed.
-- Grain: one row per source and source_id.
--   raw_hash: The revision's `raw_hash` in `advisory_source_record`.
select
    record.source,
    record.source_id,
    status,
    published_at,
    record.modified_at,
    withdrawn_at,
    summary,
    description,
    github_type,
    is_malware,
    informational,
    encode(digest, 'hex') as raw_hash
from stored.record
left join stored.revision on record.revision = revision.version

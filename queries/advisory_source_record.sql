-- advisory_source_record: the evidence: every revision of every advisory record, as received.
-- Grain: one row per stored revision.
-- Not published.
--   raw_hash: The SHA-256 of the record's bytes, in hex.
select
    source,
    source_id,
    modified_at,
    encode(digest, 'hex') as raw_hash,
    raw_json,
    fetched_at,
    produced_at,
    raw_bytes,
    lake_commit,
    position
from stored.revision

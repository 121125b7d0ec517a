-- parse_error: what was kept as evidence but could not be parsed. A later good revision of a record clears its row.
-- Grain: one row per revision or observation that does not parse.
--   source: The record's source; `dependabot` for an observation; `unknown` if the text shows none.
--   source_id: The record's own id, or a delivery's id. NULL if it could not be read.
--   raw_hash: Its `raw_hash` in `advisory_source_record`, or `payload_sha256` in `alert_observation`.
select source, source_id, encode(digest, 'hex') as raw_hash, error, lake_commit
from stored.set_aside
union all
select 'dependabot' as source, delivery_id as source_id, encode(body_digest, 'hex') as raw_hash, error, lake_commit
from stored.observation
where error is not null

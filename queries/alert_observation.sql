-- alert_observation: the evidence for alerts: every delivery, reply and absence, as it was observed.
-- Grain: one row per observation.
-- Not published.
--   repository_name: The repository as `owner/name`, as this observation named it.
--   payload_sha256: The SHA-256 of the body, in hex. It stays when retention drops the body.
select
    kind,
    observed_at,
    repository_id,
    alert_number,
    hook_scope,
    delivery_id,
    raw_json,
    repository_name,
    encode(body_digest, 'hex') as payload_sha256,
    detail,
    raw_bytes,
    lake_commit,
    position
from versions.observation
where first_commit is null

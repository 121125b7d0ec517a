-- webhook_inbox: every signed delivery, and whether it counts.
-- Grain: one row per delivery received.
--   payload_sha256: The SHA-256 of the payload, in hex.
--   received_at: When the delivery was received.
select
    hook_scope,
    delivery_id,
    event_name,
    action_name,
    encode(body_digest, 'hex') as payload_sha256,
    observed_at as received_at,
    coalesce(disposition, 'accepted') as disposition,
    repository_id,
    alert_number,
    coalesce(first_commit, lake_commit) as lake_commit,
    position
from stored.observation
left join alert_repeat on observation.version = alert_repeat.observation
where kind = 'webhook'

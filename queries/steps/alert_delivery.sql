-- alert_delivery: the webhook deliveries, as the inbox rule needs them. A fold in parts narrows it to one part.
-- Grain: one row per delivery.
select version, lake_commit, hook_scope, delivery_id, body_digest, coalesce(first_commit, lake_commit) as log_commit, position
from stored.observation
where kind = 'webhook'

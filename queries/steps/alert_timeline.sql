-- alert_timeline: every observation of an alert, counted or not, with what it did.
-- Grain: one row per observation.
select
    observation.repository_id,
    observation.alert_number,
    coalesce(first_commit, lake_commit) as lake_commit,
    position,
    observation.observed_at,
    observation.kind,
    action_name,
    github_state,
    delivery_id,
    encode(body_digest, 'hex') as payload_sha256,
    coalesce(detail, error) as detail,
    disposition,
    is_late,
    lifecycle_before,
    lifecycle
from stored.observation
left join alert_repeat on observation.version = alert_repeat.observation
left join alert_step on observation.version = alert_step.version

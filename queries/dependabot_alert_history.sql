-- dependabot_alert_history: each change of an alert's lifecycle. Sort by `log_order`.
-- Grain: one row per transition.
--   lake_commit: The commit that added the observation that caused it.
--   position: That observation's `position` in `alert_observation`.
select
    repository_id,
    alert_number,
    from_lifecycle,
    to_lifecycle,
    observed_at,
    happened_at,
    episode,
    log_order,
    log_order / 4294967296 as lake_commit,
    log_order % 4294967296 as position
from alert_transition

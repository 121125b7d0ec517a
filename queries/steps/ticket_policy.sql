-- ticket_policy: which alerts get tickets. `vulnlake tickets` stores it from the config.
-- Grain: one row per tracker; none before the first run.
select target_system, is_enabled, severities, kev, repository_pattern, opened_since
from stored.ticket_policy

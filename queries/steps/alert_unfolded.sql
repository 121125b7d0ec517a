-- alert_unfolded: the alerts with observations that the stored alert tables do not reflect yet.
-- Grain: one row per such observation.
select repository_id, alert_number
from stored.observation
where lake_commit > $folded_through and effect is not null

-- alert_ending: the stored rows of alerts with no newer observation, and a fresh fold of the rest.
-- Grain: one row per ended episode of an alert.
select folded.* exclude (version, lake_commit)
from stored.folded_ending as folded
left anti join alert_unfolded
    on folded.repository_id = alert_unfolded.repository_id and folded.alert_number = alert_unfolded.alert_number
where $folded_through > 0
union all
select * from alert_ending_fold

-- alert_transition: the stored rows of alerts with no newer observation, and a fresh fold of the rest.
-- Grain: one row per transition.
select folded.* exclude (version, lake_commit)
from stored.folded_transition as folded
left anti join alert_unfolded
    on folded.repository_id = alert_unfolded.repository_id and folded.alert_number = alert_unfolded.alert_number
where $folded_through > 0
union all
select * from alert_transition_fold

-- alert_name_fold: the names under which the observations that are not folded yet know each repository.
-- Grain: one row per repository_id and name.
select repository_id, repository_name, max(observed_at) as named_at
from stored.observation
-- A redelivery would bring an old name back.
left anti join alert_repeat on observation.version = alert_repeat.observation
where effect is not null and lake_commit > $folded_through
group by repository_id, repository_name

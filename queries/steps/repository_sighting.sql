-- repository_sighting: the last observation of each repository that `sync dependabot` has met.
-- Grain: one row per repository.
select *
from stored.repository_observation
qualify row_number() over (partition by repository_id order by observed_at desc, lake_commit desc) = 1

-- repository_state: each repository that `sync dependabot` has met, as last observed.
-- Grain: one row per repository.
--   is_readable: Whether its alerts could be read when last tried. If not, having no alerts means nothing.
--   last_walk_at: When the last finished walk that read its alerts began. NULL if none has.
with walks as (
    select part as target, max(covered_to) as started_at, max(finished_at) as finished_at
    from stored.sync_attempt
    where source = 'dependabot' and covered_to is not null
    group by part
)

select
    repository_id,
    repository_name,
    is_archived,
    is_private,
    unreadable_reason is null as is_readable,
    unreadable_reason,
    case
        when unreadable_reason is null and walks.finished_at >= observed_at then walks.started_at
        else last_walk_at
    end as last_walk_at,
    sightings.target,
    observed_at
from repository_sighting as sightings
left join walks on sightings.target = walks.target

-- repository: every repository that a sync has recorded or an alert or project names, with its team and how well it is watched.
-- Grain: one row per repository_id.
--   repository_id: GitHub's id of the repository, which outlasts renames and transfers.
--   coverage: `covered` if its alerts are readable and a walk has read them all; else `archived`, `unreadable` or `not_walked`.
--   is_private: Whether it is private. NULL if no sync has said.
--   last_walk_at: When the last finished walk that read its alerts began. NULL if none has.
--   is_readable: Whether its alerts could be read when last tried. NULL if no sync has tried.
--   sbom_added_at: When an SBOM of one of its tracked projects last changed.
--   sbom_age_days: Whole days since `sbom_added_at`.
with sboms as (
    select repository_id, max(updated_at) as sbom_added_at
    from stored.project
    where status = 'tracked'
    group by repository_id
)

select
    asset_team.repository_id,
    asset_team.repository_name,
    asset_team.team,
    case
        when asset_team.is_archived then 'archived'
        when not is_readable then 'unreadable'
        when last_walk_at is null then 'not_walked'
        else 'covered'
    end as coverage,
    asset_team.is_archived,
    is_private,
    is_readable,
    unreadable_reason,
    last_walk_at,
    sbom_added_at,
    (to_unixtime(now()) - to_unixtime(sbom_added_at)) / 86400 as sbom_age_days,
    owner_pattern
from asset_team
left join repository_state on asset_team.repository_id = repository_state.repository_id
left join sboms on asset_team.repository_id = sboms.repository_id
where asset_team.project is null

-- repository_known: every repository that a sync has recorded, or that an alert or a project names.
-- Grain: one row per repository_id.
--   repository_name: The repository as `owner/name`, as last observed.
--   is_archived: Whether it is archived. False if no sync has recorded it.
with names as (
    select repository_id, repository_name, is_archived, 1 as precedence, null as named_at from repository_sighting
    union all
    select repository_id, repository_name, false as is_archived, 2 as precedence, named_at from alert_name
    union all
    select repository_id, repository_name, false as is_archived, 3 as precedence, updated_at as named_at
    from stored.project
    where repository_id is not null
),

ranked_names as (
    select
        *,
        row_number() over (
            partition by repository_id order by repository_name is null, precedence, named_at desc, repository_name
        ) as rank
    from names
)

select repository_id, repository_name, coalesce(is_archived, false) as is_archived
from ranked_names
where rank = 1

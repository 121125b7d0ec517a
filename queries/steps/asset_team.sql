-- asset_team: the team of each repository and project, by the most specific row of the owners sheet.
-- A project takes the better of its own row and its repository's; on a tie, its own.
-- Grain: one row per repository, where `project` is NULL, and one per project.
--   team: The team that owns it, by the owners sheet; else `unowned`.
--   owner_pattern: The row of `owner` that gives the team.
with assets as (
    select repository_id, repository_name, is_archived, null as project, lower(repository_name) as name
    from repository_known
    union all
    select repository_id, repository_name, false as is_archived, project, lower(project) as name
    from stored.project
),

rules as (
    select
        line,
        pattern,
        team,
        specificity,
        split_part(pattern, '*', 1) as prefix,
        replace(replace(replace(replace(pattern, '\', '\\'), '%', '\%'), '_', '\_'), '*', '%') as like_pattern
    from stored.owner_row
),

-- Joining on the text before the first `*` spares trying every row on every name.
prefix_lengths as (
    select distinct length
    from (select character_length(prefix) as length from rules union all select 0 as length)
),

prefixes as (
    select assets.*, length from prefix_lengths cross join assets
),

candidates as (
    select
        prefixes.*,
        coalesce(rules.specificity, -1) as specificity,
        rules.team,
        rules.pattern,
        row_number() over (
            partition by repository_id, project order by rules.specificity desc nulls last, rules.line
        ) as rank
    from prefixes
    left join rules on left(name, length) = rules.prefix and name like rules.like_pattern
    where length = 0 or rules.line is not null
),

own_rows as (
    select
        *,
        first_value(named_struct(
            'is_known', project is null,
            'name', repository_name,
            'is_archived', is_archived,
            'specificity', specificity,
            'team', team,
            'pattern', pattern
        )) over (partition by repository_id order by project nulls first) as repository
    from candidates
    where rank = 1
),

choices as (
    select *, repository['is_known'] and repository['specificity'] > specificity as is_inherited
    from own_rows
)

select
    repository_id,
    project,
    case when repository['is_known'] then repository['name'] else repository_name end as repository_name,
    repository['is_archived'] as is_archived,
    coalesce(case when is_inherited then repository['team'] else team end, 'unowned') as team,
    case when is_inherited then repository['pattern'] else pattern end as owner_pattern
from choices

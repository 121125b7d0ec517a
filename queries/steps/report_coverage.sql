-- report_coverage: how many of the team's repositories are watched, and how.
-- Grain: one row.
with repositories as (
    select
        count(*) filter (where not is_archived) as active_count,
        count(*) filter (where coverage = 'covered') as covered_count,
        count(*) filter (where coverage not in ('covered', 'archived')) as gap_count,
        count(sbom_added_at) filter (where not is_archived) as sbom_count,
        count(*) filter (where not is_archived and team = 'unowned') as unowned_count,
        count(*) filter (where is_archived) as archived_count
    from repository
    cross join report_scope
    where team = coalesce(only_team, team)
),

projects as (
    select count(*) as project_count
    from inventory_project
    inner join report_asset on inventory_project.project = report_asset.project
    where status = 'tracked'
)

select * from repositories cross join projects

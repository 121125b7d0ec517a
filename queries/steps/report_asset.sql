-- report_asset: the repositories and projects of the report's team, but for archived ones.
-- Grain: one row per repository, where `project` is NULL, and one per project.
select repository_id, project, repository_name
from asset_team
cross join report_scope
where team = coalesce(only_team, team) and is_archived is not true

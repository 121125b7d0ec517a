-- inventory_project: the projects that are tracked, and those that were removed.
-- Grain: one row per project.
select project, status, repository_id, repository_name, component_count, unchecked_count, first_added_at, updated_at, raw_hash
from stored.project

-- inventory_vex: every VEX document and ignore list that was stored, and every end of one.
-- Grain: one row per file given or ended.
--   project: The project that it was given for. NULL for all projects.
--   raw_text: The file as text. NULL if it is not UTF-8, or was ended.
select nullif(project, '') as project, file_name, received_at, added_by, try_cast(raw_bytes as text) as raw_text, raw_bytes, lake_commit
from stored.vex_file

-- owner: the owners sheet that was imported last.
-- Grain: one row per row of the sheet.
select owner_row.line, owner_row.pattern, owner_row.team, owner_row.detail, owner_file.file_name, owner_file.imported_at
from stored.owner_row
inner join stored.owner_file on owner_row.version = owner_file.version
